#pragma once

#include "runtime/counters/unavailable.hpp"

namespace levada::runtime::counters {

/// Counts one event for the thread that made it. Any thread may read it, even once that has ended.
class ThreadCounter {
 public:
  ThreadCounter() = default;
  ThreadCounter(const ThreadCounter&) = delete;
  ThreadCounter& operator=(const ThreadCounter&) = delete;
  virtual ~ThreadCounter() = default;

  /// The count so far. Throws `Unavailable` if some of it was missed.
  virtual double read() = 0;
};

}  // namespace levada::runtime::counters
