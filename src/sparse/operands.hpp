#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>

namespace levada::sparse {

enum class Type : std::uint8_t { Float16, Float32, Float64, Complex64, Complex128 };

constexpr std::size_t bytes_of(Type type) {
  constexpr std::size_t kBytes[] = {2, 4, 8, 8, 16};
  return kBytes[static_cast<std::size_t>(type)];
}
constexpr bool is_complex(Type type) { return type >= Type::Complex64; }
/// That of the sums and of Y.
constexpr Type result_type(Type type) { return type == Type::Float16 ? Type::Float32 : type; }

/// A matrix in BSR form, of which CSR is the case with blocks of 1 x 1. Block row i has the entries
/// from `starts[i]` up to `starts[i + 1]`, in any order, and those in one block column add up.
struct Blocks {
  Type type;
  long block_rows;
  long block_columns;
  long height;  ///< Of a block.
  long width;
  int index_bytes;  ///< 4 or 8, for the signed integers of both arrays.
  const void* starts;
  const void* columns;
  const void* values;  ///< One block for each entry, row-major and without gaps.
  long capacity;       ///< How many entries `columns` and `values` both have room for.

  long rows() const { return block_rows * height; }
  long start(long block_row) const { return index_at(starts, block_row); }
  long column(long entry) const { return index_at(columns, entry); }

 private:
  long index_at(const void* indices, long n) const {
    return index_bytes == 4 ? static_cast<const std::int32_t*>(indices)[n]
                            : static_cast<const std::int64_t*>(indices)[n];
  }
};

/// Strides count elements, and may have any sign.
struct Dense {
  void* data;
  long row_stride;
  long column_stride;
};

/// `Y = beta Y + alpha A X`, or the same with A's conjugate. X has A's type, and overlaps no part
/// of Y. With `beta` zero Y is not read, and with `alpha` zero neither are A and X.
struct Operands {
  long count;  ///< The columns of X and of Y.
  Dense x;
  Dense y;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  bool conjugates = false;
  bool is_on_device = false;  ///< Whether X and Y are, and not in the host's memory.
};

}  // namespace levada::sparse
