#include "array/sparse_product.hpp"

#include "analysis/cost.hpp"
#include "array/creation.hpp"
#include "array/shape.hpp"
#include "support/error.hpp"

namespace levada::array {

View sparse_product(Builder& builder, const SparseMatrix& left, const View& right) {
  View blocks = left.blocks;
  for (View::Axis* side : {&blocks.axes[1], &blocks.axes[2]}) {
    const std::optional<std::int64_t> extent = builder.pin(side->extent);
    if (!extent) throw Refusal("the shape of a sparse matrix's blocks must be known at the call");
    if (*extent == 0) builder.fail(ir::malformed_matrix());
    side->extent = *extent;
  }
  const Expr height = blocks.axes[1].extent;
  const Expr width = blocks.axes[2].extent;
  const Expr block_rows = left.starts.axes[0].extent - 1;
  const Expr block_columns = sym::floor_div(left.stored_columns, width);
  builder.check(ir::less_equal(0, block_rows) && ir::less_equal(0, left.stored_columns) &&
                    ir::equal(block_rows * height, left.stored_rows) &&
                    ir::equal(sym::mod(left.stored_columns, width), 0),
                ir::malformed_matrix());

  View columns = left.columns;
  Expr& capacity = blocks.axes[0].extent;
  if (!same(builder, capacity, columns.axes[0].extent))
    capacity = sym::min(capacity, columns.axes[0].extent);
  columns.axes[0].extent = capacity;

  const Expr rows = left.transposes ? left.stored_columns : left.stored_rows;
  Shape shape = right.shape();
  // With a square matrix, a loop such as `x = A @ x` then carries no extent.
  if (!same(builder, shape[0], rows)) shape[0] = rows;
  const View result = empty(builder, shape, right.dtype());
  const auto as_matrix = [](const View& dense) {
    return dense.rank() == 1 ? with_unit_axis(dense, 1) : dense;
  };
  const ir::SparseProduct product{
      as_matrix(result), left.starts,   columns,         blocks,
      as_matrix(right),  block_columns, left.transposes, left.conjugates};
  // These bets only inform the optimizer. The first spares a scatter the question, at each entry,
  // whether one row of the result is worth threads.
  constexpr int kUsualColumns = 1024;
  builder.holds(left.transposes ? ir::less_equal(product.count(), kUsualColumns)
                                : analysis::is_worth_fusing(product));
  builder.emit(ir::Block{product});
  return result;
}

}  // namespace levada::array
