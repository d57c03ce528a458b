#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/value.hpp"

namespace levada::ir {

/// What a walk has found for each node of a graph, by address. The nodes must outlive the map.
/// Most graphs are tiny, so the first few entries are searched in a row rather than hashed.
template <class Result>
class ValueMap {
 public:
  /// Valid until the next `insert`.
  const Result* find(const Value& value) const {
    for (const auto& [node, result] : first_) {
      if (node == value.get()) return &result;
    }
    const auto found = rest_.find(value.get());
    return found == rest_.end() ? nullptr : &found->second;
  }

  void insert(const Value& value, Result result) {
    if (first_.size() == kInRow) {
      rest_.emplace(value.get(), std::move(result));
    } else {
      first_.reserve(kInRow);
      first_.emplace_back(value.get(), std::move(result));
    }
  }

  /// The result for `value`, from `compute()` the first time. `compute` may use the map.
  template <class Compute>
  Result memoize(const Value& value, Compute&& compute) {
    if (const Result* known = find(value)) return *known;
    Result result = compute();
    insert(value, result);
    return result;
  }

 private:
  static constexpr std::size_t kInRow = 16;
  std::vector<std::pair<const ValueNode*, Result>> first_;
  std::unordered_map<const ValueNode*, Result> rest_;
};

class ValueSet {
 public:
  /// Whether `value` is new to the set.
  bool insert(const Value& value) {
    if (members_.find(value) != nullptr) return false;
    members_.insert(value, {});
    return true;
  }

 private:
  ValueMap<std::monostate> members_;
};

}  // namespace levada::ir
