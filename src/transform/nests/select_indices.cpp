#include <algorithm>
#include <map>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/nests.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::size_t kMaxIndexSize = 60;

/// What integer variables hold. They are registers, so only a store to that name changes one.
using Contents = std::map<Container, Expr>;

/// As `as_test`, and for an equality whose one side is the least or the most that the other can be.
std::optional<Expr> as_test_given(const Value& condition, const Facts& facts) {
  if (const auto test = as_test(condition)) return test;
  if (const auto* negation = as_tasklet(condition, Op::Not)) {
    const auto opposite = as_test_given(negation->operands[0], facts);
    return opposite ? std::optional(-1 - *opposite) : std::nullopt;
  }
  const auto* tasklet = condition.as<Tasklet>();
  if (!tasklet || (tasklet->op != Op::Equal && tasklet->op != Op::NotEqual)) return std::nullopt;
  const auto left = as_expr(tasklet->operands[0]);
  const auto right = as_expr(tasklet->operands[1]);
  if (!left || !right) return std::nullopt;
  for (const Expr& gap : {*left - *right, *right - *left}) {
    if (facts.proves_nonnegative(gap)) return tasklet->op == Op::Equal ? -gap : gap - 1;
  }
  return std::nullopt;
}

/// Follows the variables that one sequence defines. The branches stay, as dead code.
class Selector {
 public:
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    const auto* let = node->as<Let>();
    const auto* read = let ? let->value.as<Load>() : nullptr;
    if (read && chosen_.contains(read->source.container) &&
        contents_.contains(read->source.container))
      return with_kind(*node, Block{Let{let->symbol, index(contents_.at(read->source.container))}});
    const auto* made = node->as<Allocate>();
    if (made && made->placement == Placement::Register && made->container.dtype == DType::Int64)
      variables_.insert(made->container);
    if (variables_.empty()) return node;

    if (auto known = after(node, contents_, facts)) {
      contents_ = std::move(*known);
    } else {
      for (Container written : analysis::effects_of(node).writes) contents_.erase(written);
    }
    return node;
  }

 private:
  /// Nothing unless `node` only stores indices to the variables, under tests of indices.
  std::optional<Contents> after(const NodePtr& node, Contents contents, const Facts& facts) {
    if (const auto* choice = node->as<IfElse>()) return after_choice(*choice, contents, facts);
    if (node->as<Sequence>()) {
      std::optional<Contents> known = std::move(contents);
      for (const NodePtr& child : nodes_of(node)) {
        if (known) known = after(child, *known, facts);
      }
      return known;
    }
    const auto* store = node->as<Store>();
    const auto value = store && !store->combine ? as_expr(store->value) : std::nullopt;
    if (!value || !variables_.contains(store->target.container)) return std::nullopt;
    contents.insert_or_assign(store->target.container, *value);
    return contents;
  }

  std::optional<Contents> after_choice(const IfElse& choice, const Contents& before,
                                       const Facts& facts) try {
    const auto then = after(choice.then, before, facts);
    const auto otherwise = then ? after(choice.otherwise, before, facts) : std::nullopt;
    const auto test = otherwise ? as_test_given(choice.condition, facts) : std::nullopt;
    if (!test || !facts.fits(*test)) return std::nullopt;
    Contents merged;
    for (const auto& [variable, first] : *then) {
      const auto second = otherwise->find(variable);
      if (second == otherwise->end()) continue;
      const bool differs = first != second->second;
      const Expr both = differs ? sym::select(*test, first, second->second) : first;
      if (differs && (both.size() > kMaxIndexSize || !facts.fits(both))) continue;
      merged.emplace(variable, both);
      if (differs) chosen_.insert(variable);
    }
    return merged;
  } catch (const sym::Overflow&) {
    return std::nullopt;
  }

  std::set<Container> variables_;
  std::set<Container> chosen_;
  Contents contents_;
};

NodePtr visit(const NodePtr& node, const Facts& facts, bool is_in_loop) {
  if (!any_node(node, [](const Node& inner) { return inner.as<IfElse>(); })) return node;
  Selector selector;
  is_in_loop |= node->as_loop() != nullptr;
  return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
    const NodePtr result = visit(child, inside, is_in_loop);
    return is_in_loop && node->as<Sequence>() ? selector.visit(result, inside) : result;
  });
}

}  // namespace

NodePtr select_indices(const Function& function, Names& names) {
  Function result = function;
  result.body = visit(function.body, entry_facts(function), false);
  if (result.body == function.body) return function.body;
  result.body = simplify(result, names);
  return remove_dead_code(result, names);
}

}  // namespace levada::transform
