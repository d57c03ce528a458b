#include "lift/recurrences.hpp"

#include <algorithm>

#include "ir/walk.hpp"
#include "lift/wrapping.hpp"

namespace levada::lift {
namespace {

using namespace ir;

struct Solver {
  Symbol index;
  Expr begin;
  const Frame& before;
  const Scope& at_top;
  const Frame& body;
  const Writer& writer;
  const Sketch& sketch;
  std::vector<Held> held = body.held;
  sym::Substitution closed = {};

  bool solve(Variable& variable) {
    if (variable.is_index && solve_as_int(variable)) return true;
    if (const auto expr = variable.is_index ? closed_form(variable) : std::nullopt) {
      closed.emplace(*as_expr(variable.current)->as_symbol(), *expr);
      variable.formula = ir::index(*expr);
      return true;
    }
    const auto source = variable.stored_as ? source_of(variable) : std::nullopt;
    if (!source) return false;
    variable.formula = cast(load(*source), variable.current.dtype());
    if (!is_overwritten(*source))
      held.push_back({*source, cast(variable.current, *variable.stored_as)});
    return true;
  }

  /// A running `int` subscript has been wrapped to 32 bits for want of a known range. It has one
  /// once it is taken not to wrap.
  bool solve_as_int(Variable& variable) {
    const Symbol own = *as_expr(variable.current)->as_symbol();
    sym::Substitution unwrapped = closed;
    for (const NodePtr& node : body.nodes) {
      const auto* let = node->as<Let>();
      const auto source = let ? wrapped_in(let->value) : std::nullopt;
      if (source && substitute(*source, unwrapped).uses(own))
        unwrapped.emplace(let->symbol, substitute(*source, unwrapped));
    }
    const Expr step = substitute(*as_expr(variable.next), unwrapped) - own;
    if (unwrapped.size() == closed.size() || !is_fixed(step)) return false;
    const Expr formula = *as_expr(variable.initial) + step * (index - begin);
    for (auto& [symbol, expr] : unwrapped) {
      expr = substitute(expr, {{own, formula}});
      if (!closed.contains(symbol) &&
          (!is_fixed(substitute(expr, {{index, begin}})) || !confirm_fit(expr, 32, at_top)))
        return false;
    }
    closed = std::move(unwrapped);
    closed.emplace(own, formula);
    variable.formula = ir::index(formula);
    return true;
  }

  bool is_fixed(Expr expr) const { return writer.predates(ir::index(expr), body.first_name); }

  std::optional<Expr> closed_form(const Variable& variable) const {
    const Expr initial = *as_expr(variable.initial);
    const Expr next = substitute(*as_expr(variable.next), closed);
    const Expr step = next - *as_expr(variable.current);
    if (is_fixed(step)) return initial + step * (index - begin);
    const Expr first = substitute(next, {{index, begin - 1}});
    if (!is_fixed(first) || !before.scope.facts().proves_equal(first, initial)) return std::nullopt;
    return substitute(next, {{index, index - Expr(1)}});
  }

  std::optional<Memlet> source_of(const Variable& variable) const {
    const Value next = cast(variable.next, *variable.stored_as);
    for (const Held& known : held) {
      const Base* base = sketch.base_of(known.place.container);
      if (!base || base->kind == Base::Kind::Turn || known.value != next) continue;
      const Memlet place = substitute(known.place, closed);
      const Memlet first = substitute(place, {{index, begin - 1}});
      if (writer.predates(first, body.first_name) &&
          before.holds(first, cast(variable.initial, *variable.stored_as)))
        return substitute(place, {{index, index - Expr(1)}});
    }
    return std::nullopt;
  }

  bool is_overwritten(const Memlet& place) const {
    return std::ranges::any_of(body.nodes, [&](const NodePtr& root) {
      return any_node(root, [&](const Node& node) {
        const auto* store = node.as<Store>();
        return store && may_coincide(substitute(store->target, closed), place, before.scope);
      });
    });
  }
};

}  // namespace

sym::Substitution solve_recurrences(std::vector<Variable>& variables, Symbol index, Expr begin,
                                    const Frame& before, const Scope& at_top, const Frame& body,
                                    const Writer& writer, const Sketch& sketch) {
  Solver solver{index, begin, before, at_top, body, writer, sketch};
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (Variable& variable : variables)
      if (!variable.formula && solver.solve(variable)) has_changed = true;
  }
  return solver.closed;
}

}  // namespace levada::lift
