#pragma once

#include "transform/vector_forms/flat_body.hpp"

namespace levada::transform {

/// A variable that only ever takes a candidate that beats it, as in `best = max(best, x)` or
/// `if x < best: best = x; where = i`. So it ignores NaN, and is never replaced if it is NaN.
struct Record {
  struct Challenge {
    ir::Value candidate;
    ir::Value comparison;
    std::vector<ir::Value> guards;  ///< What else must be true.
  };
  ir::Container best;
  bool is_largest = false;
  bool keeps_first = false;  ///< Of equal candidates.
  std::vector<Challenge> challenges = {};
  /// The other variables that change exactly when it does, and what they become. Nothing else in
  /// the loop depends on any of them.
  std::map<ir::Container, ir::Value> followers = {};
};

std::optional<Record> as_record(const FlatBody& flat, ir::Container best);

/// A quick test that every loop with a record passes.
bool may_keep_record(const ir::Loop& loop);

}  // namespace levada::transform
