#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"
#include "transform/editing.hpp"

// What the passes on matrices and vectors share.
namespace levada::transform {

/// The rows that are read abreast: enough to keep memory busy, and few enough for the registers.
inline constexpr std::int64_t kRowsAbreast = 4;
inline constexpr std::int64_t kMostRowsInBlock = 64;

/// Every element that `root` loads, registers included.
std::vector<ir::Memlet> loads_in(const ir::NodePtr& root);

/// `for row: map column: target[column] += term`, or the same with another combiner.
struct ColumnSum {
  const ir::Loop* columns;
  const ir::Store* store;

  ir::Expr width() const { return columns->end - columns->begin; }
};
std::optional<ColumnSum> as_column_sum(const ir::Node& node);
bool reads_target(const ColumnSum& sum, const analysis::Aliasing& aliasing);

/// A `Reduce` in the body of a loop over rows.
struct Dot {
  ir::NodePtr node;
  ir::Container sum;

  const ir::Loop& loop() const { return *node->as_loop(); }
  /// The blocks that add the term of `row` and `column` to `target`.
  std::vector<ir::NodePtr> term(const ir::Loop& rows, ir::Expr row, ir::Symbol column,
                                ir::Container target, ir::Names& names) const;
};
/// `node`, if it sums cheap terms along a matrix's row and a vector, both contiguous. The terms use
/// nothing that the body of `rows` defines.
std::optional<Dot> as_dot(const ir::NodePtr& node, const ir::Loop& rows,
                          const std::map<ir::Container, ir::Layout>& layouts);

/// Defines `symbol` as the number of rows that hold about `elements`, in whole groups. It stays
/// opaque, so that the division is done once.
ir::NodePtr let_block_rows(ir::Symbol symbol, std::int64_t elements, ir::Expr row_length,
                           const NodeMaker& make, std::int64_t abreast = kRowsAbreast);

}  // namespace levada::transform
