#pragma once

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

// On a busy machine, OpenMP's threads spin as they wait for one that has no processor, and each
// loop then takes a slice of the scheduler's time. Times here are in microseconds.

namespace levada::runtime {

inline constexpr long kLeastStall = 1000;
inline constexpr long kLongestRest = 200'000;

inline long microseconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
}

/// So long that stalls take a small part of the time.
constexpr long rest_after(long stall) { return std::min(16 * stall, kLongestRest); }

/// Whether the user asks for the whole team, however busy the machine is.
inline bool is_team_fixed() {
  const char* dynamic = std::getenv("OMP_DYNAMIC");
  return dynamic != nullptr && strcasecmp(dynamic, "false") == 0;
}

/// Tells when one thread had better run its short loops alone.
class Stalls {
 public:
  /// `busy` is the longest that any thread of the region worked, so uneven work is no stall.
  static bool is_stall(long duration, long busy) {
    return duration - busy >= std::max(kLeastStall, busy);
  }

  /// One alone means little, since making the threads may take as long.
  void note(long now, long lost) {
    const long rest = rest_after(lost);
    rest_end_ = latest_ != 0 && now - rest_end_ < rest ? now + rest : now;
    latest_ = lost;
  }

  bool is_resting(long now) const { return now < rest_end_; }
  /// The work from which threads repay another stall.
  long least_shared_work() const { return 2 * latest_; }

 private:
  long rest_end_ = 0;
  long latest_ = 0;
};

}  // namespace levada::runtime
