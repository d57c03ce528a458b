#include "transform/lanes/tallies.hpp"

#include <algorithm>
#include <map>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// Each combination of the other conditions on an update is tried.
constexpr std::size_t kMostGuards = 5;

/// Recognizes a record by what the code does to the registers, not by how it is spelled.
class RecordFinder {
 public:
  explicit RecordFinder(std::set<Container> registers) : registers_(std::move(registers)) {}

  std::optional<Extreme> find(const std::vector<NodePtr>& blocks) {
    if (!std::ranges::all_of(blocks, [&](const NodePtr& block) { return note(block); }) ||
        !record_ || guards_.size() > kMostGuards)
      return std::nullopt;
    for (unsigned guards = 0; guards < 1U << guards_.size(); ++guards) {
      const auto beaten = outcome(true, guards);
      if (!keeps_all(outcome(false, guards)) || !(keeps_all(beaten) || replaces_all(beaten)))
        return std::nullopt;
    }
    return record_;
  }

 private:
  using Outcome = std::map<Container, Value>;
  struct Contest {
    Value test;
    Value challenger;
  };

  bool is_dependent(const Value& value) const {
    bool found = false;
    for_each_symbol(value, [&](Symbol symbol) { found |= dependent_.contains(symbol); });
    return found;
  }

  std::optional<Container> register_in(const Value& value) const {
    const auto symbol = as_symbol(value);
    return symbol && old_.contains(*symbol) ? std::optional(old_.at(*symbol)) : std::nullopt;
  }

  void note_part(const Value& value) {
    const bool is_guard = value.as<Use>() && value.dtype() == DType::Bool && !is_dependent(value);
    if (is_guard && std::ranges::count(guards_, value) == 0) guards_.push_back(value);
    const Tasklet* test = as_tasklet(value, Op::Less);
    if (!test || record_) return;
    for (const int side : {0, 1}) {
      const auto holder = register_in(test->operands[side]);
      if (!holder || is_dependent(test->operands[1 - side])) continue;
      record_ = {*holder, side == 0, registers_};
      contest_ = {value, test->operands[1 - side]};
    }
  }

  /// False if the block lets the registers bear on other memory.
  bool note(const NodePtr& block) {
    analysis::Effects effects = analysis::effects_of(block);
    effects.reads.merge(effects.writes);
    const auto is_register = [&](Container container) { return registers_.contains(container); };
    if (std::ranges::none_of(effects.reads, is_register) &&
        std::ranges::none_of(analysis::symbols_used_in(block),
                             [&](Symbol symbol) { return dependent_.contains(symbol); }))
      return true;
    const auto* let = block->as<Let>();
    const auto* store = block->as<Store>();
    if (!std::ranges::all_of(effects.reads, is_register) || !(let || (store && !store->combine)))
      return false;
    if (let) dependent_.insert(let->symbol);
    if (const auto* read = let ? let->value.as<Load>() : nullptr) {
      old_.emplace(let->symbol, read->source.container);
      return true;
    }
    for_each_value(let ? let->value : store->value, [&](const Value& part) { note_part(part); });
    updates_.push_back(block);
    return true;
  }

  /// What the registers come to hold, given the answer to the contest and those to the guards.
  Outcome outcome(bool is_beaten, unsigned guards) const {
    std::map<Symbol, Value> known;
    const auto settle = [&](const Value& value) {
      if (value == contest_->test) return boolean(is_beaten);
      const auto guard = std::ranges::find(guards_, value);
      if (guard != guards_.end()) return boolean((guards >> (guard - guards_.begin()) & 1U) != 0);
      const auto symbol = as_symbol(value);
      return symbol && known.contains(*symbol) ? known.at(*symbol) : value;
    };
    Outcome result;
    for (const NodePtr& block : updates_) {
      if (const auto* let = block->as<Let>()) {
        known.emplace(let->symbol, rewrite(let->value, {.value = settle}));
      } else {
        const Store& store = *block->as<Store>();
        result.emplace(store.target.container, rewrite(store.value, {.value = settle}));
      }
    }
    return result;
  }

  bool keeps_all(const Outcome& outcome) const {
    return std::ranges::all_of(
        outcome, [&](const auto& entry) { return register_in(entry.second) == entry.first; });
  }

  bool replaces_all(const Outcome& outcome) const {
    return outcome.contains(record_->value) && outcome.at(record_->value) == contest_->challenger &&
           std::ranges::none_of(outcome,
                                [&](const auto& entry) { return is_dependent(entry.second); });
  }

  std::set<Container> registers_;
  std::map<Symbol, Container> old_;  ///< The symbols for what the registers held at first.
  std::set<Symbol> dependent_;
  std::vector<NodePtr> updates_;
  std::vector<Value> guards_;
  std::optional<Extreme> record_;
  std::optional<Contest> contest_;
};

}  // namespace

std::optional<Tallies> find_tallies(const NodePtr& body, const std::set<Container>& carried,
                                    bool may_reorder, const Straighten& straighten) {
  // A flag that is only ever set may be an accumulator, or else a part of the record.
  for (const bool flags_accumulate : {true, false}) {
    Tallies tallies{body, {}, std::nullopt};
    std::set<Container> others;
    for (const Container variable : carried) {
      const auto sum = flags_accumulate || variable.dtype != DType::Bool
                           ? as_accumulation(tallies.body, variable)
                           : std::nullopt;
      if (sum && (may_reorder || !depends_on_order(sum->combiner, variable.dtype))) {
        tallies.body = sum->body;
        tallies.accumulators.push_back({variable, sum->combiner});
      } else {
        others.insert(variable);
      }
    }
    if (others.empty()) return tallies;
    tallies.record = RecordFinder(others).find(straighten(tallies.body));
    if (tallies.record) return tallies;
  }
  return std::nullopt;
}

}  // namespace levada::transform
