#include "analysis/aliasing.hpp"
#include "ir/walk.hpp"
#include "transform/matrix_vector/matrix_vector.hpp"
#include "transform/matrix_vector/sums.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::int64_t kMostColumns = 4;

std::optional<ColumnSum> as_narrow_sum(const Node& node) {
  const auto sum = as_column_sum(node);
  if (!sum || (node.as_loop()->end - node.as_loop()->begin).as_constant()) return std::nullopt;
  const std::int64_t width = sum->width().as_constant().value_or(0);
  return width >= 1 && width <= kMostColumns ? sum : std::nullopt;
}

NodePtr in_registers(const NodePtr& node, const ColumnSum& sum, Names& names) {
  const NodeMaker make(names, *node);
  const Op combiner = *sum.store->combine;
  const DType dtype = sum.store->target.container.dtype;
  std::vector<NodePtr> nodes;
  std::vector<NodePtr> terms;
  std::vector<NodePtr> updates;
  std::vector<Accumulator> accumulators;
  for (std::int64_t column = 0; column < *sum.width().as_constant(); ++column) {
    const Memlet total{names.container(dtype), {}};
    accumulators.push_back({total.container, combiner});
    nodes.push_back(make.block(Allocate{total.container, {}, Placement::Register}));
    nodes.push_back(make.block(Store{total, identity(combiner, dtype), std::nullopt}));
    std::ranges::move(instantiate(nodes_of(sum.columns->body),
                                  {{sum.columns->index, sum.columns->begin + column}}, names),
                      std::back_inserter(terms));
    const Store update = *terms.back()->as<Store>();
    terms.back() = make.block(Store{total, update.value, combiner});
    updates.push_back(make.block(Store{update.target, load(total), combiner}));
  }
  Loop rows = *node->as_loop();
  rows.body = make.sequence(std::move(terms));
  nodes.push_back(with_kind(*node, Reduce{rows, std::move(accumulators), {}}));
  std::ranges::move(updates, std::back_inserter(nodes));
  // Without a row, the targets need not be in bounds.
  return make(IfElse{less(rows.begin, rows.end), make.sequence(std::move(nodes)), make.sequence()});
}

}  // namespace

NodePtr keep_narrow_sums_in_registers(const Function& function, Names& names,
                                      const Settings& settings) {
  if (!any_node(function.body, [](const Node& node) { return as_narrow_sum(node).has_value(); })) {
    return function.body;
  }
  const analysis::Aliasing aliasing(function);
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    const auto sum = as_narrow_sum(*node);
    if (!sum || reads_target(*sum, aliasing)) return ir::map_children(node, visit);
    settings.remark(*node, "each column reduced in a register");
    return in_registers(node, *sum, names);
  };
  return visit(function.body);
}

}  // namespace levada::transform
