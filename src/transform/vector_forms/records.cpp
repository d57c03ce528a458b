#include "transform/vector_forms/records.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::size_t kMostChallenges = 4;
constexpr std::size_t kMostTests = 8;

void add_tests(const FlatBody& flat, const Value& condition, std::vector<Value>& tests) {
  const Tasklet* both = flat.tasklet(condition, Op::And);
  if (both && tests.size() <= kMostTests) {
    for (const Value& part : both->operands) add_tests(flat, part, tests);
  } else if (std::ranges::count(tests, condition) == 0) {
    tests.push_back(condition);
  }
}

/// Works out what symbols come to once some tests are decided.
class Supposition {
 public:
  explicit Supposition(const FlatBody& flat) : flat_(flat) {}

  void suppose(const Value& test, bool truth) {
    if (const Tasklet* opposite = flat_.tasklet(test, Op::Not))
      return suppose(opposite->operands[0], !truth);
    if (const auto symbol = as_symbol(test)) known_.insert_or_assign(*symbol, boolean(truth));
  }

  /// A literal, or a symbol.
  Value operator()(const Value& value) {
    const auto symbol = as_symbol(value);
    if (!symbol) return value;
    if (const auto found = known_.find(*symbol); found != known_.end()) return found->second;
    Value result = value;
    for (const Op op : {Op::Select, Op::And, Op::Or, Op::Not}) {
      const Tasklet* tasklet = flat_.tasklet(value, op);
      if (!tasklet) continue;
      std::vector<Value> operands;
      for (const Value& operand : tasklet->operands) operands.push_back((*this)(operand));
      if (const Value folded = apply(op, operands); !folded.as<Tasklet>()) result = folded;
    }
    return known_.emplace(*symbol, result).first->second;
  }

 private:
  const FlatBody& flat_;
  std::map<Symbol, Value> known_;
};

std::vector<Value> tests_of(const Record::Challenge& challenge) {
  std::vector<Value> tests = challenge.guards;
  tests.push_back(challenge.comparison);
  return tests;
}

/// Notes that `candidate` replaces `held` under `tests`, if one of them compares the two.
bool add_challenge(const FlatBody& flat, const Value& candidate, const Value& held,
                   const std::vector<Value>& tests, Record& record) {
  for (const Value& test : tests) {
    const Tasklet* strict = flat.tasklet(test, Op::Less);
    const Tasklet* comparison = strict ? strict : flat.tasklet(test, Op::LessEqual);
    if (!comparison) continue;
    const bool is_largest = comparison->operands == std::vector{held, candidate};
    if (!is_largest && comparison->operands != std::vector{candidate, held}) continue;
    if (!record.challenges.empty() &&
        (record.is_largest != is_largest || record.keeps_first != (strict != nullptr)))
      return false;
    record.is_largest = is_largest;
    record.keeps_first = strict != nullptr;
    record.challenges.push_back({candidate, test, tests});
    std::erase(record.challenges.back().guards, test);
    return true;
  }
  return false;
}

/// Whether nothing but challenges, all under `guards`, lead from `start` to `value`.
bool add_challenges(const FlatBody& flat, Value value, const Value& start,
                    const std::vector<Value>& guards, Record& record) {
  while (value != start) {
    const Tasklet* choice = flat.tasklet(value, Op::Select);
    if (!choice || record.challenges.size() == kMostChallenges) return false;
    std::vector<Value> tests = guards;
    add_tests(flat, choice->operands[0], tests);
    const Value& taken = choice->operands[1];
    value = choice->operands[2];
    if (tests.size() > kMostTests || (!add_challenge(flat, taken, value, tests, record) &&
                                      !add_challenges(flat, taken, value, tests, record)))
      return false;
  }
  return true;
}

/// Whether a variable stays as it is in whichever way the challenges from `next` on fail.
bool stays_if_unbeaten(const FlatBody::Carried& variable, const Record& record, std::size_t next,
                       Supposition given) {
  if (next == record.challenges.size()) return given(variable.after) == variable.before;
  return std::ranges::all_of(tests_of(record.challenges[next]), [&](const Value& test) {
    Supposition failed = given;
    failed.suppose(test, false);
    return stays_if_unbeaten(variable, record, next + 1, std::move(failed));
  });
}

/// The one value that a variable takes whenever a challenge succeeds.
std::optional<Value> prize_of(const FlatBody& flat, const FlatBody::Carried& variable,
                              const Record& record) {
  std::optional<Value> prize;
  for (const Record::Challenge& challenge : record.challenges) {
    Supposition won(flat);
    for (const Value& test : tests_of(challenge)) won.suppose(test, true);
    const Value value = won(variable.after);
    if (prize.value_or(value) != value) return std::nullopt;
    prize = value;
  }
  return stays_if_unbeaten(variable, record, 0, Supposition(flat)) ? prize : std::nullopt;
}

/// Whether what depends on the record goes nowhere but back into it.
bool is_self_contained(const FlatBody& flat, const Record& record) {
  std::set<Symbol> held{*as_symbol(flat.carried.at(record.best).before)};
  for (const auto& [follower, prize] : record.followers)
    held.insert(*as_symbol(flat.carried.at(follower).before));
  held = flat.downstream(std::move(held));
  std::vector<Value> apart;
  for (const Record::Challenge& challenge : record.challenges) {
    apart.push_back(challenge.candidate);
    apart.insert(apart.end(), challenge.guards.begin(), challenge.guards.end());
  }
  for (const auto& [container, variable] : flat.carried) {
    if (container == record.best) continue;
    const auto follower = record.followers.find(container);
    apart.push_back(follower == record.followers.end() ? variable.after : follower->second);
  }
  const auto is_held = [&](Symbol symbol) { return held.contains(symbol); };
  return std::ranges::none_of(apart, [&](const Value& value) { return uses_any(value, held); }) &&
         std::ranges::none_of(flat.nodes, [&](const NodePtr& node) {
           return !node->as<Let>() && std::ranges::any_of(analysis::symbols_used_in(node), is_held);
         });
}

}  // namespace

std::optional<Record> as_record(const FlatBody& flat, Container best) {
  if (!is_integer(best.dtype) && best.dtype != DType::Float32 && best.dtype != DType::Float64)
    return std::nullopt;
  const FlatBody::Carried& variable = flat.carried.at(best);
  Record record{best};
  if (!add_challenges(flat, variable.after, variable.before, {}, record) ||
      record.challenges.empty())
    return std::nullopt;
  const std::set<Symbol> compared = flat.downstream({*as_symbol(variable.before)});
  for (const auto& [container, other] : flat.carried) {
    if (container == best || !uses_any(other.after, compared)) continue;
    const auto prize = prize_of(flat, other, record);
    if (!prize) return std::nullopt;
    record.followers.emplace(container, *prize);
  }
  return is_self_contained(flat, record) ? std::optional(record) : std::nullopt;
}

bool may_keep_record(const Loop& loop) {
  const analysis::Effects effects = analysis::effects_of(loop.body);
  const auto assigns_outer = [&](const Node& node) {
    const auto* store = node.as<Store>();
    return store && !store->combine && store->target.subscripts.empty() &&
           effects.reads.contains(store->target.container) &&
           !effects.defined.contains(store->target.container);
  };
  const auto chooses = [](const Node& node) {
    bool found = node.as<IfElse>() != nullptr;
    for_each_value(node,
                   [&](const Value& part) { found |= as_tasklet(part, Op::Select) != nullptr; });
    return found;
  };
  return any_node(loop.body, assigns_outer) && any_node(loop.body, chooses);
}

}  // namespace levada::transform
