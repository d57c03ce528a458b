#pragma once

#include <map>
#include <optional>
#include <unordered_set>
#include <vector>

#include "ir/value.hpp"
#include "symbolic/facts.hpp"

namespace levada::ir {

/// The preconditions of a function being built, and the samples that suggest more of them.
///
/// A precondition is tested on entry, where only those before it hold. So each one made here must
/// be free of overflow by those alone, whatever else is known at the place that wants it.
class Bets {
 public:
  void add_sample(Symbol parameter, std::int64_t sample) { samples_[parameter] = sample; }
  void add_real_sample(Symbol parameter, const Value& literal) {
    reals_.emplace(parameter, literal);
  }
  /// Notes a `Let` that reads no memory.
  void define(Symbol symbol, const Value& value) { definitions_.emplace(symbol, value); }
  /// Adds a precondition, unless it is there already.
  void require(const Value& precondition);
  const std::vector<Value>& preconditions() const { return preconditions_; }

  /// Tries to make `condition` follow from `facts` and new preconditions that the samples meet.
  /// On failure it adds none.
  bool bet(const Value& condition, const sym::Facts& facts);
  /// Requires `condition` itself, if it is a short formula in sampled parameters that is true for
  /// the samples. This needs no algebra, and so serves for floats.
  bool bet_on_formula(const Value& condition);
  /// Requires an expression of sampled parameters to keep the value that it has for the samples.
  std::optional<std::int64_t> pin(Expr expr);

 private:
  std::optional<std::int64_t> sample_of(Expr expr) const;
  bool is_testable(Expr expr) const;
  bool is_sampled_equality(const Value& condition) const;

  /// `value` with the definitions written out, in at most `steps` steps.
  std::optional<Value> in_parameters(const Value& value, int& steps) const;
  Value at_samples(const Value& formula) const;

  std::map<Symbol, std::int64_t> samples_;
  std::map<Symbol, Value> reals_;
  std::map<Symbol, Value> definitions_;
  std::vector<Value> preconditions_;
  std::unordered_set<Value> required_;
  sym::Facts on_entry_;
};

}  // namespace levada::ir
