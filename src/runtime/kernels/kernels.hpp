#pragma once

#include "runtime/abi.h"

// Levada's own matrix product, for integers and for shapes that do not repay BLAS's packing. It
// keeps a tile of the result in vector registers, with the vectors along its rows.
namespace levada::runtime::kernels {

/// `result[m, n] (+)= left[m, k] @ right[k, n]`, with any strides and no extent of zero.
struct Job {
  long m;
  long n;
  long k;
  levada_matrix result;
  levada_matrix left;
  levada_matrix right;
  bool accumulates;
  /// `right` comes from memory and is used once, so few of its rows are read abreast.
  bool streams;
};

/// The code for one instruction set. Integers wrap, so one routine serves both signs.
struct Routines {
  int vector_bytes;
  void (*float32)(const Job&);
  void (*float64)(const Job&);
  void (*int32)(const Job&);
  void (*int64)(const Job&);
};

extern const Routines kPortable;
#if defined(__x86_64__)
extern const Routines kAvx2;
extern const Routines kAvx512;
#endif

}  // namespace levada::runtime::kernels
