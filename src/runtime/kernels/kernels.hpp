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

/// The panels that a right factor can be packed into ahead of time. Sizes count elements.
struct PanelShape {
  long lanes;  ///< A panel's width is a multiple of this.
  long width;  ///< At most.
  long depth;  ///< At most.
  long rows;   ///< Of the result, taken at a time.

  [[gnu::always_inline]] bool describes(long n, long k, const levada_matrix& right) const {
    return right.column_stride == 1 && right.row_stride == n && n <= width && n % lanes == 0 &&
           k <= depth;
  }
};

/// See panels.hpp.
struct PanelRoutine {
  PanelShape shape;
  void (*multiply)(const Job&);
};

/// The code for one instruction set. Integers wrap, so one routine serves both signs.
struct Routines {
  int vector_bytes;
  void (*float32)(const Job&);
  void (*float64)(const Job&);
  void (*int32)(const Job&);
  void (*int64)(const Job&);
  PanelRoutine float32_by_panels;
  PanelRoutine float64_by_panels;
};

extern const Routines kPortable;
#if defined(__x86_64__)
extern const Routines kAvx2;
extern const Routines kAvx512;
#endif

}  // namespace levada::runtime::kernels
