#pragma once

#include <string>
#include <vector>

#include "runtime/device/gpu.hpp"

namespace levada::runtime::device {

/// Strides count elements, and may have any sign.
struct Matrices {
  Place first;
  long batch_stride;
  long row_stride;
  long column_stride;
};

/// For each batch, result[m, n] = left[m, k] @ right[k, n].
struct Multiplication {
  int type;  ///< Of runtime/abi.h.
  bool accumulates;
  long batches, m, n, k;
  Matrices result, left, right;
};

/// Queues it, through the vendor's BLAS if that is there and takes these operands.
void multiply(Gpu& gpu, const BinaryStore& binaries, const Multiplication& product);

/// For benchmarks: whether `multiply` may use the vendor's BLAS.
std::atomic<bool>& uses_vendor_blas();

/// The texts of our own kernels for each type and size of tile, for checks without a device.
std::vector<std::string> product_kernels();

}  // namespace levada::runtime::device
