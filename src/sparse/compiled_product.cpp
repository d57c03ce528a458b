#include "sparse/compiled_product.hpp"

#include "sparse/host_product.hpp"

namespace levada::sparse {

int multiply_for_compiled_code(long count, const levada_matrix& result,
                               const levada_sparse_matrix& left, const levada_matrix& right,
                               bool uses_disk_cache) {
  static_assert(LEVADA_FLOAT32 == 0 && LEVADA_COMPLEX128 == 3);
  constexpr Type kTypes[] = {Type::Float32, Type::Float64, Type::Complex64, Type::Complex128};
  const Blocks matrix{kTypes[left.type], left.block_rows,  left.block_columns, left.height,
                      left.width,        left.index_bytes, left.starts,        left.columns,
                      left.values,       left.capacity};
  const Operands operands{.count = count,
                          .x = {right.data, right.row_stride, right.column_stride},
                          .y = {result.data, result.row_stride, result.column_stride},
                          .conjugates = left.conjugates != 0};
  return multiply_on_host(matrix, operands, uses_disk_cache) ? 0 : LEVADA_MALFORMED;
}

}  // namespace levada::sparse
