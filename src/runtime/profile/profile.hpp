#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/counters/events.hpp"
#include "runtime/profile/sites.hpp"
#include "runtime/profile/work.hpp"

namespace levada::runtime::profile {

/// In seconds, on the clock of Python's `time.monotonic`.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The runs of a site that are held against the same ceilings.
struct Load {
  int threads;
  long size;  ///< The working set, rounded down to its two leading bits.
  double single_flops = 0;
  double double_flops = 0;
  double bytes = 0;
  double read_bytes = 0;
  long working_set = 0;  ///< The largest.
};

struct Span {
  long thread;  ///< The system's id, or 0 for the device.
  double start;
  double duration;
};

struct Count {
  double value = 0;  ///< For a mean, the sum.
  long reads = 0;
  std::string obstacle = {};
};

/// All the runs of one site. Its size does not grow with their number.
struct Tally {
  long calls = 0;
  long failed_calls = 0;
  double seconds = 0;
  double squares = 0;
  double least = 0;
  double most = 0;
  double doubtful_bytes = 0;
  std::vector<Load> loads;
  std::vector<Span> spans;    ///< Of the first runs.
  std::vector<Count> counts;  ///< One for each event.

  void add_time(double taken);
  void add_work(const Work& work, int threads);
};

/// Serves one call at a time, so its lock is only ever contended by `Profile::for_each_tally`.
struct Log {
  std::atomic<bool> is_claimed = true;
  std::mutex mutex;
  std::map<std::shared_ptr<const SiteTable>, std::vector<Tally>> tallies;
  Log* next = nullptr;
};

class Profile {
 public:
  explicit Profile(std::vector<counters::Event> events);
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// Differs from that of every other profile in this process.
  long serial() const { return serial_; }
  const std::vector<counters::Event>& events() const { return events_; }

  /// The caller gives it back by clearing `is_claimed`.
  Log& claim_log();
  /// Keeps the first spans of each site, and a bounded number in all.
  void add_span(Tally& tally, const Span& span);
  void add_count(Tally& tally, std::size_t event, double value, const std::string& obstacle) const;

  /// A site may come several times, from calls that ran side by side.
  void for_each_tally(
      const std::function<void(const SiteTable&, std::size_t site, const Tally&)>& visit);

 private:
  long serial_;
  std::vector<counters::Event> events_;
  std::atomic<Log*> logs_ = nullptr;
  std::atomic<long> spans_ = 0;
};

}  // namespace levada::runtime::profile
