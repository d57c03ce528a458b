#pragma once

#include <stdexcept>

namespace levada::runtime::counters {

/// Why a counter with a valid name cannot be read here. The message is written for the user.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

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
