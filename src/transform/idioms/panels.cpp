#include "transform/idioms/panels.hpp"

#include <algorithm>
#include <ranges>

#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform::idioms {
namespace {

using namespace ir;

/// The place of an iteration among those of `axes`, given the value that each axis has.
Expr position_in(const Axes& axes, const std::function<Expr(const Axis&)>& value_of) {
  Expr position = 0;
  for (const Axis& axis : axes) position = position * axis.extent() + value_of(axis) - axis.begin;
  return position;
}

std::optional<View> in_place(const Value& factor, const Axes& first, const Axes& second) {
  const auto* read = factor.as<Load>();
  // What has no subscripts may be a register, which has no address.
  if (!read || read->source.subscripts.empty() || first.size() != 1 || second.size() != 1)
    return std::nullopt;
  View view{{read->source.container, {}}, {{size_of(first), {}}, {size_of(second), {}}}};
  const Axis& down = first.front();
  const Axis& across = second.front();
  for (const Expr& subscript : read->source.subscripts) {
    const auto by_row = sym::as_linear(subscript, down.symbol);
    const auto by_column = sym::as_linear(subscript, across.symbol);
    // Windows that overlap would be packed by the library, which has no bound on their size.
    if (!by_row || !by_column || (subscript.uses(down.symbol) && subscript.uses(across.symbol)))
      return std::nullopt;
    view.axes[0].step.push_back(by_row->slope);
    view.axes[1].step.push_back(by_column->slope);
    view.origin.subscripts.push_back(
        substitute(subscript, {{down.symbol, down.begin}, {across.symbol, across.begin}}));
  }
  return view;
}

/// Whether one step of `axis` takes some load of `factor` to a neighboring element.
bool runs_along(const Value& factor, const Axis& axis, const Layouts& layouts) {
  bool is_found = false;
  for_each_value(factor, [&](const Value& part) {
    const auto* read = part.as<Load>();
    if (!read || !layouts.contains(read->source.container)) return;
    const std::vector<Expr>& strides = layouts.at(read->source.container).strides;
    for (std::size_t i = 0; i < strides.size(); ++i)
      is_found |= strides[i] == Expr(1) && read->source.subscripts[i].uses(axis.symbol);
  });
  return is_found;
}

/// A matrix that holds `factor`. If it needs packing, the nodes for that are appended.
View matrix_of(const Value& factor, const Axes& first, const Axes& second, const Layouts& layouts,
               const Node& origin, Names& names, std::vector<NodePtr>& nodes) {
  if (const auto view = in_place(factor, first, second)) return *view;
  const bool by_columns = runs_along(factor, first.back(), layouts);
  Axes order = by_columns ? second : first;
  std::ranges::copy(by_columns ? first : second, std::back_inserter(order));
  const std::vector<Expr> shape = {size_of(first), size_of(second)};
  const auto own = [](const Axis& axis) { return Expr(axis.symbol); };
  const Memlet element{names.container(factor.dtype()),
                       {position_in(first, own), position_in(second, own)}};
  const NodeMaker make(names, origin);
  const Layout layout = by_columns ? dense_layout(shape, {1, 0}) : dense_layout(shape);
  nodes.push_back(make.block(Allocate{element.container, layout}));
  nodes.push_back(nest_over(order, make.block(Store{element, factor, std::nullopt}), names));
  return View::whole(element.container, shape);
}

/// Whether the innermost of the loops that lead from one sum to another goes along a row.
bool is_read_by_rows(const MatrixForm& form) {
  const NodePtr& last_row = form.rows.back().loop;
  return any_node(last_row,
                  [&](const Node& node) { return &node == form.columns.back().loop.get(); });
}

/// Whether adding `total` to `start` may differ from adding its terms, beyond rounding. A product
/// starts at +0.0, and so loses a sum of negative zeros. A complex one turns infinities into NaN.
Value is_doubtful(const Value& start, const Value& total, bool may_be_negative_zero) {
  const DType dtype = total.dtype();
  if (is_complex(dtype)) {
    const auto in_part = [&](Op part) {
      return is_doubtful(apply(part, {start}), apply(part, {total}), may_be_negative_zero);
    };
    return apply(Op::NotEqual, {total, total}) || in_part(Op::Real) || in_part(Op::Imag);
  }
  if (!is_float(dtype) || !may_be_negative_zero) return boolean(false);
  const DType bits = dtype == DType::Float32 ? DType::UInt32 : DType::UInt64;
  return apply(Op::Equal, {bitcast(start, bits), bitcast(floating(-0.0, dtype), bits)}) &&
         apply(Op::Equal, {total, floating(0.0, dtype)});
}

/// The written loop of `axis`, for the values of its symbol from `begin` to just below `end`.
Loop part_of(const Axis& axis, Expr begin, Expr end) {
  return {axis.loop->as_loop()->index, begin - axis.shift, end - axis.shift, nullptr};
}

/// The loops of the sum, for the terms near the diagonal that the panel's product leaves out.
NodePtr remaining_terms(const MatrixForm& form, const MatrixForm& panel, const NodePtr& update,
                        Names& names) {
  const Axis& all = form.depth.front();
  const Axis& common = panel.depth.front();
  const Loop remainder = all.begin == common.begin
                             ? part_of(all, sym::max(common.end, all.begin), all.end)
                             : part_of(all, all.begin, sym::min(common.begin, all.end));
  NodePtr nest = update;
  for (const NodePtr& loop : form.sum.loops | std::views::reverse) {
    const bool is_summed = loop == all.loop;
    nest = loop_around({nest}, is_summed ? remainder : *loop->as_loop(),
                       !is_summed && !loop->as<For>(), *loop, names);
    if (is_summed && loop->as<Reduce>() && form.sum.target().subscripts.empty())
      nest =
          with_kind(*nest, Reduce{*nest->as_loop(), {{form.sum.target().container, Op::Add}}, {}});
  }
  return nest;
}

}  // namespace

bool needs_packing(const Value& factor, const Axes& first, const Axes& second) {
  return !in_place(factor, first, second);
}

Expr size_of(const Axes& axes) {
  Expr size = 1;
  for (const Axis& axis : axes) size = size * sym::max(axis.extent(), 0);
  return size;
}

NodePtr nest_over(const Axes& axes, NodePtr block, Names& names) {
  for (const Axis& axis : axes | std::views::reverse)
    block = loop_around({block}, {axis.symbol, axis.begin, axis.end, nullptr}, true, *block, names);
  return block;
}

std::vector<NodePtr> compute_totals(const MatrixForm& panel, Container totals,
                                    const Layouts& layouts, Names& names) {
  const Node& origin = *panel.sum.store;
  const NodeMaker make(names, origin);
  const std::vector<Expr> shape = {size_of(panel.rows), size_of(panel.columns)};
  const Layout layout = is_read_by_rows(panel) ? dense_layout(shape) : dense_layout(shape, {1, 0});
  std::vector<NodePtr> nodes = {make.block(Allocate{totals, layout})};
  bool accumulates = false;
  for (const auto& [left, right] : panel.products) {
    nodes.push_back(make.block(Product{
        .result = View::whole(totals, shape),
        .left = matrix_of(left, panel.rows, panel.depth, layouts, origin, names, nodes),
        .right = matrix_of(right, panel.depth, panel.columns, layouts, origin, names, nodes),
        .accumulates = std::exchange(accumulates, true)}));
  }
  return nodes;
}

std::vector<NodePtr> add_totals(const MatrixForm& form, const MatrixForm& panel, Container totals,
                                bool may_be_negative_zero, Names& names) {
  const Sum& sum = form.sum;
  const NodeMaker make(names, *sum.store);
  const auto written = [](const Axis& axis) { return axis.loop->as_loop()->index + axis.shift; };
  const Value total =
      load({totals, {position_in(panel.rows, written), position_in(panel.columns, written)}});
  NodePtr nest =
      make.block(Store{sum.target(), sum.is_negated ? apply(Op::Negate, {total}) : total, Op::Add});

  const NodePtr update = make.block(Store{sum.target(), sum.term, Op::Add});
  const Value doubt = is_doubtful(load(sum.target()), total, may_be_negative_zero);
  if (as_boolean(doubt) != false) {
    NodePtr by_terms = update;
    for (const Axis& axis : panel.depth | std::views::reverse)
      by_terms =
          loop_around({by_terms}, part_of(axis, axis.begin, axis.end), false, *update, names);
    nest = make(IfElse{doubt, make.sequence({by_terms}), make.sequence({nest})});
  }
  for (const NodePtr& loop : sum.loops | std::views::reverse) {
    if (!sum.runs_over(loop))
      nest = loop_around({nest}, *loop->as_loop(), !loop->as<For>(), *loop, names);
  }
  if (!form.has_ragged_depth) return {nest};
  // Where a sum has no terms, its target may not even exist.
  const Value has_terms = less(0, panel.depth.front().extent());
  return {make(IfElse{has_terms, make.sequence({nest}), make.sequence()}),
          remaining_terms(form, panel, update, names)};
}

}  // namespace levada::transform::idioms
