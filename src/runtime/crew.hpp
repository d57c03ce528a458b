#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/openmp.hpp"
#include "runtime/team_watchers.hpp"

namespace levada::runtime {

/// Keeps the team in one parallel region while the calling thread runs sequential code, and hands
/// it jobs through a single cache line. That costs a third to a seventh of a region for each job.
///
/// Nobody spins for long. Whoever tires of waiting ends the region, and from then on the OpenMP
/// library's own policy decides how threads wait. `Job` has `void run(long thread, long size)`.
template <class Job>
class Crew {
 public:
  /// With `threads` at 0, the library chooses how many.
  explicit Crew(const OpenMp& library, unsigned threads = 0) : library_(library) {
    library_.start([](void* crew) { static_cast<Crew*>(crew)->serve(); }, this, threads);
    size_ = library_.team_size();
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { end_region(); }

  /// Runs `job` on every thread, or returns false if the region has ended.
  bool run(const Job& job) {
    if (has_ended_) return false;
    mailbox_.job = job;
    if (!mailbox_.state.compare_exchange_strong(posted_, posted_ + kNextJob)) return false;
    posted_ += kNextJob;
    job.run(0, size_);
    expected_ += size_ - 1;
    if (!soon([&] { return finished_.load(std::memory_order_acquire) == expected_; })) end_region();
    return true;
  }

 private:
  static constexpr std::uint64_t kEnded = 1;
  static constexpr std::uint64_t kNextJob = 2;
  static constexpr int kMostSpins = 2000;  // Some tens of microseconds.

  static bool soon(const auto& is_true) {
    for (int spin = 0; spin < kMostSpins; ++spin) {
      if (is_true()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    return false;
  }

  // A job that was posted before the end still runs.
  void serve() {
    const long thread = library_.thread_number();
    const long size = library_.team_size();
    watchers_.greet(static_cast<int>(thread));
    for (std::uint64_t served = 0;; served += kNextJob) {
      std::uint64_t state = served;
      if (!soon([&] { return (state = mailbox_.state.load(std::memory_order_acquire)) != served; }))
        state = mailbox_.state.fetch_or(kEnded);
      if ((state & ~kEnded) == served) return;
      mailbox_.job.run(thread, size);
      finished_.fetch_add(1, std::memory_order_release);
    }
  }

  void end_region() {
    if (has_ended_) return;
    has_ended_ = true;
    mailbox_.state.fetch_or(kEnded);
    library_.end();
  }

  struct alignas(128) Mailbox {
    std::atomic<std::uint64_t> state = 0;
    Job job = {};
  };

  Mailbox mailbox_;
  alignas(128) std::atomic<long> finished_ = 0;
  alignas(128) const OpenMp& library_;
  TeamWatchers watchers_;
  long size_;
  long expected_ = 0;
  std::uint64_t posted_ = 0;
  bool has_ended_ = false;
};

}  // namespace levada::runtime
