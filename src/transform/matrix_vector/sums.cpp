#include "transform/matrix_vector/sums.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// A dearer term is bound by its arithmetic.
constexpr int kMostTermCost = 12;

bool is_contiguous(const Memlet& element, Symbol index, const Layout& layout) {
  Expr stride = 0;
  for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis) {
    const auto linear = sym::as_linear(element.subscripts[axis], index);
    if (!linear) return false;
    stride = stride + linear->slope * layout.strides[axis];
  }
  return stride == Expr(1);
}

/// The store that ends `body`, if it combines and only `Let`s come before it.
const Store* lone_update(const NodePtr& body) {
  const std::vector<NodePtr>& blocks = nodes_of(body);
  const Store* store = blocks.empty() ? nullptr : blocks.back()->as<Store>();
  const auto is_let = [](const NodePtr& block) { return block->as<Let>() != nullptr; };
  const bool is_lone =
      store && store->combine && std::all_of(blocks.begin(), blocks.end() - 1, is_let);
  return is_lone ? store : nullptr;
}

}  // namespace

std::vector<Memlet> loads_in(const NodePtr& root) {
  std::vector<Memlet> loads;
  for_each_node(root, [&](const NodePtr& node) {
    for_each_value(*node, [&](const Value& value) {
      if (const auto* read = value.as<Load>()) loads.push_back(read->source);
    });
  });
  return loads;
}

std::optional<ColumnSum> as_column_sum(const Node& node) {
  const auto* rows = node.as<For>();
  if (!rows || nodes_of(rows->body).size() != 1) return std::nullopt;
  const auto* columns = nodes_of(rows->body).front()->as<Map>();
  const Store* store = columns ? lone_update(columns->body) : nullptr;
  if (!store || columns->begin.uses(rows->index) || columns->end.uses(rows->index) ||
      uses(store->target, rows->index) ||
      std::ranges::count(store->target.subscripts, Expr(columns->index)) != 1) {
    return std::nullopt;
  }
  for (const Symbol symbol : analysis::symbols_defined_in(columns->body)) {
    if (uses(store->target, symbol)) return std::nullopt;
  }
  return ColumnSum{columns, store};
}

bool reads_target(const ColumnSum& sum, const analysis::Aliasing& aliasing) {
  return std::ranges::any_of(loads_in(sum.columns->body), [&](const Memlet& element) {
    return aliasing.may_overlap(element.container, sum.store->target.container);
  });
}

std::vector<NodePtr> Dot::term(const Loop& rows, Expr row, Symbol column, Container target,
                               Names& names) const {
  std::vector<NodePtr> blocks =
      instantiate(nodes_of(loop().body), {{rows.index, row}, {loop().index, column}}, names);
  const Value value = blocks.back()->as<Store>()->value;
  blocks.back() = with_kind(*blocks.back(), Block{Store{{target, {}}, value, Op::Add}});
  return blocks;
}

std::optional<Dot> as_dot(const NodePtr& node, const Loop& rows,
                          const std::map<Container, Layout>& layouts) {
  const auto* reduce = node->as<Reduce>();
  const Store* store = reduce ? lone_update(reduce->body) : nullptr;
  if (!store ||
      reduce->accumulators != std::vector{Accumulator{store->target.container, Op::Add}} ||
      is_surely_short(*reduce)) {
    return std::nullopt;
  }
  if (analysis::cost_of(reduce->body) > kMostTermCost) return std::nullopt;

  const std::set<Container> defined = analysis::effects_of(rows.body).defined;
  bool has_matrix = false;
  bool has_vector = false;
  for (const Memlet& element : loads_in(reduce->body)) {
    const auto layout = layouts.find(element.container);
    if (defined.contains(element.container) || layout == layouts.end()) return std::nullopt;
    if (!uses(element, reduce->index)) continue;
    if (!is_contiguous(element, reduce->index, layout->second)) return std::nullopt;
    (uses(element, rows.index) ? has_matrix : has_vector) = true;
  }
  const std::set<Symbol> of_row = analysis::symbols_defined_in(rows.body);
  const std::set<Symbol> own = analysis::symbols_defined_in(node);
  const bool needs_row = std::ranges::any_of(analysis::symbols_used_in(node), [&](Symbol symbol) {
    return of_row.contains(symbol) && !own.contains(symbol);
  });
  if (!has_matrix || !has_vector || needs_row) return std::nullopt;
  return Dot{node, store->target.container};
}

NodePtr let_block_rows(Symbol symbol, std::int64_t elements, Expr row_length, const NodeMaker& make,
                       std::int64_t abreast) {
  const Expr groups = sym::min(sym::floor_div(elements / abreast, sym::max(row_length, 1)),
                               kMostRowsInBlock / abreast);
  return make.block(Let{symbol, apply(Op::Maximum, {index(abreast * groups), index(abreast)})});
}

}  // namespace levada::transform
