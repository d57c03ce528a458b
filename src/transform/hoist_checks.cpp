#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/passes.hpp"
#include "transform/simplify.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// The guard keeps each integer that it computes with within this, so that it cannot overflow.
constexpr std::int64_t kModest = std::int64_t{1} << 31;

bool has_select(const Node& node) {
  bool found = false;
  for_each_expr(node, [&](Expr expr) {
    sym::for_each_atom(expr,
                       [&](const sym::Atom& atom) { found |= atom.kind == sym::AtomKind::Select; });
  });
  return found;
}

/// Checks, and the tests for a negative index or a broadcast extent.
int count_tests(const NodePtr& root) {
  int count = 0;
  for_each_node(
      root, [&](const NodePtr& node) { count += node->as<Check>() || has_select(*node) ? 1 : 0; });
  return count;
}

/// Gathers conditions, on what is known before a loop, under which its tests come out as usual.
class GuardFinder {
 public:
  GuardFinder(const NodePtr& loop, Facts facts)
      : inner_(analysis::symbols_defined_in(loop)), before_(std::move(facts)) {
    for_each_node(loop, [&](const NodePtr& node) {
      if (node->as<Check>() || node->as_loop())
        for_each_expr(*node, [&](Expr expr) { bound(expr); });
    });
    visit(loop, before_);
  }

  Value guard() const {
    Value all = boolean(true);
    for (const Value& range : ranges_) all = all && range;
    for (const Expr& condition : conditions_) all = all && less_equal(0, condition);
    return all;
  }

 private:
  void bound(Expr expr) {
    for (Symbol symbol : expr.symbols()) {
      if (inner_.contains(symbol) || before_.fits(symbol)) continue;
      ranges_.push_back(less_equal(-kModest, symbol) && less_equal(symbol, kModest));
      assume(before_, ranges_.back());
    }
  }

  void want(const Value& condition, const Facts& facts) {
    const auto* both = condition.as<Tasklet>();
    if (both && both->op == Op::And) {
      for (const Value& part : both->operands) want(part, facts);
      return;
    }
    const sym::Wager wager{[&](Symbol symbol) { return !inner_.contains(symbol); },
                           [](Expr) { return true; }};
    for (const Expr& found :
         sufficient_conditions(condition, facts, wager).value_or(std::vector<Expr>{})) {
      // It is computed before the loop, where less is known of its size than here.
      if (before_.fits(found) && std::ranges::count(conditions_, found) == 0) {
        conditions_.push_back(found);
      }
    }
  }

  void visit(const NodePtr& node, const Facts& facts) {
    if (const auto* check = node->as<Check>()) want(check->condition, facts);
    for_each_expr(*node, [&](Expr expr) {
      sym::for_each_atom(expr, [&](const sym::Atom& atom) {
        if (atom.kind == sym::AtomKind::Select) want(less_equal(0, atom.operands[0]), facts);
      });
    });
    map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      visit(child, inside);
      return child;
    });
  }

  std::set<Symbol> inner_;
  Facts before_;
  std::vector<Value> ranges_;
  std::vector<Expr> conditions_;
};

}  // namespace

NodePtr hoist_checks(const Function& function, Names& names, const Settings& settings) {
  const Rewrite visit = [&](const NodePtr& node, const Facts& facts) -> NodePtr {
    const int tests = count_tests(node);
    if (tests == 0) return node;
    if (const Loop* loop = node->as_loop()) {
      const NodeMaker make(names, *node);
      const Value guard = GuardFinder(node, facts).guard();
      Facts guarded = facts;
      assume(guarded, guard);
      const bool is_possible = !decide(guard, facts) && !guarded.proves_nonnegative(-1);
      const NodePtr fast = is_possible ? simplify_sequence(make.sequence({node}), guarded) : node;
      // A copy of a whole nest pays only if it is left without tests, and so may run in parallel.
      const int left = count_tests(fast);
      if (left == 0 || (left < tests && !analysis::effects_of(loop->body).has_loop)) {
        const NodePtr versions = make(IfElse{guard, fast, make.sequence({node})});
        settings.remark_on_keeping(*versions, "checks made once, before the loop");
        return versions;
      }
    }
    return map_children(node, facts, visit);
  };
  return visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
