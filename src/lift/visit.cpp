#include "lift/visit.hpp"

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::lift {

using namespace ir;

namespace {

/// LLVM writes 0 for `8 * i` on a path where `i` is 0, and then merges the paths.
Expr without_idle_selects(Expr expr, const sym::Facts& facts) {
  Expr result = expr;
  for (const sym::Term& term : expr.terms()) {
    const sym::Atom& atom = term.factors.front();
    if (term.factors.size() != 1 || atom.kind != sym::AtomKind::Select) continue;
    for (const bool holds : {false, true}) {
      sym::Facts there = facts;
      there.assume_nonnegative(holds ? atom.operands[0] : -1 - atom.operands[0]);
      if (!there.proves_equal(atom.operands[1], atom.operands[2])) continue;
      result = result - to_expr(term) + term.coefficient * atom.operands[holds ? 2 : 1];
      break;
    }
  }
  return result;
}

}  // namespace

NodePtr map_children(const NodePtr& node, Scope scope,
                     const std::function<NodePtr(const NodePtr&, const Scope&)>& rewrite) {
  if (const Loop* loop = node->as_loop()) scope.enter_loop(loop->index, loop->begin, loop->end);
  return ir::map_children(node, [&](const NodePtr& child) {
    if (const auto* branch = node->as<IfElse>()) {
      Scope inside = scope;
      inside.assume(branch->condition, child == branch->then);
      return rewrite(child, inside);
    }
    NodePtr result = rewrite(child, scope);
    if (node->as<Sequence>()) scope.learn_from(*result);
    return result;
  });
}

NodePtr simplified(const NodePtr& node, const Scope& scope) {
  const Rewriter rewriter{.expr = [&](Expr expr) {
    return without_idle_selects(scope.facts().simplify(expr), scope.facts());
  }};
  return map_children(rewrite_operands(node, rewriter), scope, simplified);
}

std::vector<Access> accesses_in(const NodePtr& body, Sketch& sketch) {
  std::vector<Access> found;
  const std::function<void(const NodePtr&, const Scope&, bool)> visit = [&](const NodePtr& node,
                                                                            const Scope& scope,
                                                                            bool fills_box) {
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      if (sketch.base_of(access.container))
        found.push_back(
            {node->id, {access.container, *access.subscripts}, access.writes, scope, fills_box});
    });
    if (node->as<Block>()) return;
    if (const Loop* loop = node->as_loop()) {
      fills_box = fills_box && sketch.bets.is_invariant(loop->begin) &&
                  sketch.bets.is_invariant(loop->end) &&
                  scope.proves(loop->end - loop->begin - 1) &&
                  !analysis::effects_of(loop->body).may_jump_out;
    } else if (!node->as<Sequence>()) {
      fills_box = false;
    }
    map_children(node, scope, [&](const NodePtr& child, const Scope& inside) {
      visit(child, inside, fills_box);
      fills_box = fills_box && !analysis::effects_of(child).may_jump_out;
      return child;
    });
  };
  visit(body, Scope(sketch.bets), true);
  return found;
}

int depth_of(const NodePtr& node) {
  int deepest = 0;
  for_each_child(*node,
                 [&](const NodePtr& child) { deepest = std::max(deepest, depth_of(child)); });
  return deepest + (is_loop(*node) ? 1 : 0);
}

}  // namespace levada::lift
