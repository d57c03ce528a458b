#pragma once

#include <compare>
#include <string>
#include <vector>

#include "sparse/operands.hpp"

namespace levada::sparse {

/// All that a kernel for the CPU is specialized on. X is row-major.
struct HostKernel {
  Type type;
  int index_bytes;
  long height;
  long width;
  /// The columns go through whole tiles of `tile_columns`, which may be zero, and one more tile of
  /// `last_columns`.
  long tile_columns = 0;
  long last_columns = 0;
  long column_passes = 1;  ///< Roughly the number of those tiles.
  /// For a single column without gaps, vectors lie along the rows of a block.
  bool takes_dots = false;
  bool has_dense_rows = true;  ///< Whether the elements of Y's rows are neighbors.
  bool scales = false;         ///< Unless alpha is 1 and beta is 0.
  bool conjugates = false;

  auto operator<=>(const HostKernel&) const = default;
};

/// What the kernel's `levada_main` finds at the address in its first cell. The next two have the
/// range of block rows. It gives 1 if the matrix is malformed there, and else 0.
struct HostJob {
  const void* starts;
  const void* columns;
  const void* values;
  long capacity;
  long block_columns;
  long count;
  const void* x;
  long x_stride;
  void* y;
  long y_stride;
  long y_gap;
  double alpha[2];
  double beta[2];
};

/// `operands.x` must have a column stride of 1.
HostKernel host_kernel_for(const Blocks& matrix, const Operands& operands);
std::string source_of(const HostKernel& kernel);
/// Its tiles, in words.
std::string description_of(const HostKernel& kernel);

}  // namespace levada::sparse
