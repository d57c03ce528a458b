#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/counters/events.hpp"

namespace levada::runtime::counters {

/// Running counts for the thread that makes it, together with the threads of that one's pool.
/// Only that thread may read them, and never within a parallel loop.
class HostCounters {
 public:
  explicit HostCounters(std::span<const Event> events);
  ~HostCounters();

  /// For each event, why it cannot be read, or nothing. A GPU's events never can.
  const std::vector<std::string>& obstacles() const;
  /// Sets a total for each event that has no obstacle. A counter that fails on the way gets an
  /// obstacle then, and its total is NaN from there on.
  void read(std::span<double> totals);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace levada::runtime::counters
