#include "transform/idioms/matrix_form.hpp"

#include <algorithm>
#include <ranges>

#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform::idioms {
namespace {

using namespace ir;
using sym::Facts;

/// The multiple of `outer` that some subscript adds to the index of a loop whose length varies.
Expr shift_of(const Loop& loop, Symbol outer, const Factors& product) {
  Expr shift = 0;
  if (!(loop.end - loop.begin).uses(outer)) return shift;
  for_each_value(apply(Op::Multiply, {product.left, product.right}), [&](const Value& part) {
    if (!part.as<Load>()) return;
    for (const Expr& subscript : part.as<Load>()->source.subscripts) {
      if (slope_of(subscript, loop.index) == 1)
        shift = Expr(outer) * slope_of(subscript, outer).value_or(0);
    }
  });
  return shift;
}

bool uses_any(const Value& value, const Axes& axes) {
  return std::ranges::any_of(axes, [&](const Axis& axis) { return uses(value, axis.symbol); });
}

bool bounds_use(const Loop& loop, const std::set<Symbol>& symbols) {
  return uses_any(loop.begin, symbols) || uses_any(loop.end, symbols);
}

bool is_ragged(const Axes& axes, Symbol outer) {
  return std::ranges::any_of(
      axes, [&](const Axis& axis) { return axis.begin.uses(outer) || axis.end.uses(outer); });
}

/// The least and the greatest value of a linear `bound`, for `first <= index < last`.
std::pair<Expr, Expr> extremes(Expr bound, Symbol index, Expr first, Expr last) {
  const Expr at_first = substitute(bound, {{index, first}});
  const Expr at_last = substitute(bound, {{index, last - 1}});
  return slope_of(bound, index) < 0 ? std::pair(at_last, at_first) : std::pair(at_first, at_last);
}

/// Changes the ranges of two loops round a triangle, so that `inner` can be the outer one.
bool turn_triangle(Loop& outer, Loop& inner, Facts facts) {
  const auto begin_slope = slope_of(inner.begin, outer.index);
  const auto end_slope = slope_of(inner.end, outer.index);
  const bool ends_on_diagonal = begin_slope == 0 && end_slope == 1;
  if (!ends_on_diagonal && !(begin_slope == 1 && end_slope == 0)) return false;
  Expr& moving = ends_on_diagonal ? inner.end : inner.begin;
  const Expr diagonal = Expr(inner.index) - (moving - outer.index) + 1;
  moving = substitute(moving, {{outer.index, ends_on_diagonal ? outer.end - 1 : outer.begin}});
  facts.declare_index(inner.index, inner.begin, inner.end);
  if (ends_on_diagonal) {
    outer.begin = facts.simplify(sym::max(outer.begin, diagonal));
  } else {
    outer.end = facts.simplify(sym::min(outer.end, diagonal));
  }
  return true;
}

}  // namespace

std::optional<MatrixForm> as_matrix_form(const Sum& sum, Names& names) {
  std::vector<NodePtr> loops = sum.around;
  loops.insert(loops.end(), sum.loops.begin(), sum.loops.end());
  const Symbol outer = loops.front()->as_loop()->index;
  std::set<Symbol> inner = analysis::symbols_defined_in(loops.front());
  inner.erase(outer);

  Axes axes;
  sym::Substitution renaming;
  for (const NodePtr& node : loops) {
    const Loop& loop = *node->as_loop();
    if (bounds_use(loop, inner)) return std::nullopt;
    const Expr shift = shift_of(loop, outer, sum.products.front());
    const Axis& axis =
        axes.emplace_back(Axis{node, names.symbol(), shift, loop.begin + shift, loop.end + shift});
    const auto begin_slope = slope_of(axis.begin, outer);
    const auto end_slope = slope_of(axis.end, outer);
    if (!begin_slope || !end_slope || (begin_slope != 0 && end_slope != 0)) return std::nullopt;
    renaming.emplace(loop.index, axis.symbol - substitute(shift, {{outer, axes.front().symbol}}));
  }

  MatrixForm form{sum, {}, {}, {}, {}};
  for (const Factors& written : sum.products) {
    Factors& product = form.products.emplace_back(
        Factors{substitute(written.left, renaming), substitute(written.right, renaming)});
    if (!uses(product.left, axes.front().symbol)) std::swap(product.left, product.right);
  }
  for (const Axis& axis : axes) {
    const bool is_row = uses(form.products.front().left, axis.symbol);
    if (!is_row && !uses(form.products.front().right, axis.symbol)) return std::nullopt;
    (sum.runs_over(axis.loop) ? form.depth : is_row ? form.rows : form.columns).push_back(axis);
  }
  const auto is_mixed = [&](const Factors& product) {
    return uses_any(product.left, form.columns) || uses_any(product.right, form.rows);
  };
  if (form.rows.empty() || form.rows.front().loop != loops.front() || form.columns.empty() ||
      std::ranges::any_of(form.products, is_mixed) || is_ragged(form.rows, outer))
    return std::nullopt;
  form.has_ragged_columns = is_ragged(form.columns, outer);
  form.has_ragged_depth = is_ragged(form.depth, outer);
  if ((form.has_ragged_columns && form.columns.size() > 1) ||
      (form.has_ragged_depth && form.depth.size() > 1))
    return std::nullopt;
  return form;
}

MatrixForm panel_of(MatrixForm form, Expr first, Expr last) {
  const Symbol outer = form.rows.front().loop->as_loop()->index;
  form.rows.front().begin = first;
  form.rows.front().end = last;
  Axis& column = form.columns.front();
  column.begin = extremes(column.begin, outer, first, last).first;
  column.end = extremes(column.end, outer, first, last).second;
  Axis& depth = form.depth.front();
  depth.begin = extremes(depth.begin, outer, first, last).second;
  depth.end = extremes(depth.end, outer, first, last).first;
  return form;
}

std::optional<NodePtr> with_terms_innermost(const Sum& sum, const Facts& facts, Names& names) {
  struct Level {
    Loop range;
    bool is_parallel;
  };
  std::vector<Level> kept;
  std::vector<Level> summed;
  for (const NodePtr& loop : sum.loops) {
    const bool is_summed = sum.runs_over(loop);
    (is_summed ? summed : kept).push_back({*loop->as_loop(), !is_summed && !loop->as<For>()});
  }
  const auto follows_terms = [&](const Level& level) {
    return bounds_use(level.range, {summed.front().range.index});
  };
  std::set<Symbol> inner = analysis::symbols_defined_in(sum.loops.front());
  const auto triangle = std::ranges::find_if(kept, follows_terms);
  const bool is_turned = triangle != kept.end();
  if (is_turned) {
    if (!turn_triangle(summed.front().range, triangle->range, facts)) return std::nullopt;
    std::rotate(kept.begin(), triangle, triangle + 1);
  }
  kept.insert(kept.end(), summed.begin(), summed.end());
  for (const Level& level : kept) {
    if (bounds_use(level.range, inner)) return std::nullopt;
    inner.erase(level.range.index);
  }

  NodePtr nest = NodeMaker(names, *sum.store).block(Store{sum.target(), sum.term, Op::Add});
  for (const Level& level : kept | std::views::reverse) {
    // A map that has moved outside another is parallel only if its index tells the sums apart.
    const bool tells_apart =
        std::ranges::count(sum.target().subscripts, Expr(level.range.index)) != 0;
    const bool is_parallel = level.is_parallel && (!is_turned || tells_apart);
    nest = loop_around({nest}, level.range, is_parallel, *sum.loops.front(), names);
  }
  return nest;
}

}  // namespace levada::transform::idioms
