#include <algorithm>
#include <map>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/vector_forms/vector_forms.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

// A counter starts within `kStart` and moves by at most `kStep`, so it needs 2^61 steps to
// overflow. That is a month at one step in each picosecond, and millennia in Python.
constexpr std::int64_t kStart = std::int64_t{1} << 62;
constexpr std::int64_t kStep = 2;

bool is_within(const Value& value, std::int64_t limit, const Facts& facts) {
  const sym::Interval range = interval(value, facts);
  return -limit <= range.low && range.high <= limit;
}

const Tasklet* overflow_test(const Node& node) {
  const auto* check = node.as<Check>();
  const Tasklet* negation = check ? as_tasklet(check->condition, Op::Not) : nullptr;
  if (!negation) return nullptr;
  const Tasklet* sum = as_tasklet(negation->operands[0], Op::AddOverflows);
  return sum ? sum : as_tasklet(negation->operands[0], Op::SubtractOverflows);
}

/// Finds the registers and symbols that hold counters. They share one series of numbers.
class Counters {
 public:
  explicit Counters(const Function& function) {
    visit(function.body, entry_facts(function));
    for (const auto& [name, users] : users_) {
      if (!defined_.contains(name)) wild_.push_back(name);
    }
    while (!wild_.empty()) {
      const Name name = wild_.back();
      wild_.pop_back();
      defined_.erase(name);
      if (auto users = users_.extract(name))
        std::ranges::move(users.mapped(), std::back_inserter(wild_));
    }
  }

  bool holds(const Value& value) const {
    const auto symbol = as_symbol(value);
    return symbol && defined_.contains(static_cast<Name>(*symbol));
  }

 private:
  using Name = std::uint32_t;

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    const auto* allocate = node->as<Allocate>();
    const auto* store = node->as<Store>();
    if (const auto* let = node->as<Let>(); let && let->value.dtype() == DType::Int64) {
      defined_.insert(static_cast<Name>(let->symbol));
      trace(let->value, static_cast<Name>(let->symbol), facts);
    } else if (allocate && allocate->placement == Placement::Register) {
      defined_.insert(allocate->container.id);
    } else if (store && !store->combine && store->target.subscripts.empty() &&
               store->value.dtype() == DType::Int64) {
      trace(store->value, store->target.container.id, facts);
    } else {
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (access.writes) wild_.push_back(access.container.id);
      });
    }
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

  /// Notes what must be a counter for `user` to be one.
  void trace(const Value& value, Name user, const Facts& facts) {
    if (is_within(value, kStart, facts)) return;
    if (const auto* read = value.as<Load>())
      return users_[read->source.container.id].push_back(user);
    if (const auto expr = as_expr(value)) {
      for (Symbol symbol : expr->symbols()) {
        if (is_within(index(*expr - symbol), kStep, facts))
          return users_[static_cast<Name>(symbol)].push_back(user);
      }
    }
    wild_.push_back(user);
  }

  std::set<Name> defined_;
  std::map<Name, std::vector<Name>> users_;
  std::vector<Name> wild_;
};

/// A sum that is an index expression cannot be seen as an update of the counter.
Value as_operation(const Value& value, const Counters& counters, const Facts& facts) {
  const auto expr = as_expr(value);
  if (!expr || expr->as_symbol()) return value;
  for (Symbol symbol : expr->symbols()) {
    const Value step = index(*expr - symbol);
    if (counters.holds(index(symbol)) && is_within(step, kStep, facts))
      return apply(Op::Add, {index(symbol), step});
  }
  return value;
}

}  // namespace

NodePtr trust_counters(const Function& function, Names& names) try {
  const auto has_test = [](const NodePtr& root) { return any_node(root, overflow_test); };
  if (!any_node(function.body,
                [&](const Node& node) { return node.as<For>() && has_test(node.as<For>()->body); }))
    return function.body;
  const Counters counters(function);
  const Rewrite visit = [&](const NodePtr& node, const Facts& facts) {
    if (const Tasklet* test = overflow_test(*node)) {
      const auto is_step = [&](int side) {
        return counters.holds(test->operands[side]) &&
               is_within(test->operands[1 - side], kStep, facts);
      };
      return is_step(0) || is_step(1) ? NodeMaker(names, *node).sequence() : node;
    }
    const auto* store = node->as<Store>();
    if (!store || store->combine || !store->target.subscripts.empty())
      return map_children(node, facts, visit);
    const Value sum = as_operation(store->value, counters, facts);
    return sum == store->value ? node
                               : with_kind(*node, Block{Store{store->target, sum, std::nullopt}});
  };
  return visit(function.body, entry_facts(function));
} catch (const sym::Overflow&) {
  return function.body;
}

}  // namespace levada::transform
