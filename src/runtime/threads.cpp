#include "runtime/threads.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <new>
#include <utility>

#include "runtime/crew.hpp"
#include "runtime/host.hpp"
#include "runtime/openmp.hpp"
#include "runtime/stalls.hpp"
#include "runtime/team_watchers.hpp"
#include "runtime/thread_limit.hpp"

namespace levada::runtime {
namespace {

thread_local bool in_parallel_loop = false;
thread_local int widest_team = 1;
thread_local Stalls stalls;
thread_local int thread_limit = std::numeric_limits<int>::max();

/// So many loops in a row are taken for the steps of a time loop.
constexpr int kLoopsBeforeHolding = 3;

class Progress;

/// All that a thread needs to run its part, unless it fails or takes chunks as it gets free.
struct Loop {
  const levada_runtime* runtime;
  levada_body* body;
  void* captured;
  long begin;
  unsigned long iterations;
  int chunks;
  bool is_even;  ///< Each thread takes a fixed run of chunks, the same part of any range.
  Progress* progress;

  long start_of(unsigned long chunk) const {
    return static_cast<long>(begin + chunk * (iterations / chunks) +
                             std::min(chunk, iterations % chunks));
  }
  int run_chunk(long chunk, levada_cell* failure) const {
    return body(runtime, captured, start_of(chunk), start_of(chunk + 1), chunk, failure);
  }
  long first_of(long thread, long size) const { return (chunks * thread + size - 1) / size; }
  void run(long thread, long size) const;
};

/// What the threads of one loop tell each other.
class Progress {
 public:
  explicit Progress(levada_cell* failure) : failure_(failure) {}

  /// Chunks are handed out in order, so all those before a failed one do run.
  void take_chunks(const Loop& loop, long thread, long size) {
    for (long chunk = thread;
         chunk < loop.chunks && chunk < first_failed_.load(std::memory_order_relaxed);
         chunk = size + handed_out_.fetch_add(1, std::memory_order_relaxed)) {
      succeeds(loop, chunk);
    }
  }

  bool succeeds(const Loop& loop, long chunk) {
    levada_cell values[LEVADA_MAX_FAILURE_VALUES];
    const int status = loop.run_chunk(chunk, values);
    if (status != 0) record_failure(chunk, status, values);
    return status == 0;
  }

  int status() const { return status_; }

 private:
  void record_failure(long chunk, int status, const levada_cell* values) {
    const std::lock_guard lock(failure_mutex_);
    if (chunk > first_failed_) return;
    first_failed_ = chunk;
    status_ = status;
    if (status <= LEVADA_FIRST_FAILURE) std::copy_n(values, LEVADA_MAX_FAILURE_VALUES, failure_);
  }

  std::atomic<long> first_failed_ = std::numeric_limits<long>::max();
  levada_cell* failure_;
  int status_ = 0;
  std::mutex failure_mutex_;
  alignas(64) std::atomic<long> handed_out_ = 0;
};

void Loop::run(long thread, long size) const {
  in_parallel_loop = true;
  if (is_even) {
    const long end = first_of(thread + 1, size);
    for (long chunk = first_of(thread, size); chunk < end; ++chunk) {
      if (!progress->succeeds(*this, chunk)) break;
    }
  } else {
    progress->take_chunks(*this, thread, size);
  }
  in_parallel_loop = false;
}

}  // namespace

struct HeldTeam::Region : Crew<Loop> {
  using Crew::Crew;
};

namespace {

/// Zero asks for the library's own number.
unsigned team_to_ask_for(int threads) { return threads == thread_limit ? threads : 0; }

/// Not if the user has said how threads are to wait.
bool may_rest() {
  return !is_team_fixed() && std::getenv("OMP_WAIT_POLICY") == nullptr &&
         std::getenv("GOMP_SPINCOUNT") == nullptr;
}

/// Runs the chunks from `first` on. `start` is the time now.
void run_in_new_region(const Loop& loop, int threads, long first, long start) {
  struct Work {
    Loop loop;
    long first;
    TeamWatchers watchers;
    std::atomic<long> busiest;
  } shared{loop, first, {}, 0};
  shared.loop.is_even &= first == 0;
  const auto work = [](void* data) {
    const long begun = microseconds();
    const OpenMp& library = *openmp();
    Work& given = *static_cast<Work*>(data);
    const int thread = library.thread_number();
    given.watchers.greet(thread);
    given.loop.run(given.first + thread, given.first + library.team_size());

    // Short work is not worth the write to a shared line.
    const long busy = microseconds() - begun;
    if (busy < kLeastStall / 8) return;
    for (long known = 0; busy > known && !given.busiest.compare_exchange_weak(known, busy);) {
    }
  };
  // Always the whole team: libgomp ends the threads that a smaller one leaves out.
  openmp()->parallel(work, &shared, team_to_ask_for(threads), 0);

  const long end = microseconds();
  if (Stalls::is_stall(end - start, shared.busiest) && may_rest())
    stalls.note(end, end - start - shared.busiest);
}

/// Runs chunks on this thread, unless those that are left repay a stall. Gives the first of them.
long run_while_short(const Loop& loop) {
  // The time of this thread, since it may lose its processor too.
  const long start = microseconds(CLOCK_THREAD_CPUTIME_ID);
  const auto is_rest_long = [&](long done) {
    return std::has_single_bit<unsigned long>(done) &&
           (microseconds(CLOCK_THREAD_CPUTIME_ID) - start) * (loop.chunks - done) >
               stalls.least_shared_work() * done;
  };
  in_parallel_loop = true;
  long next = 0;
  while (next < loop.chunks && !is_rest_long(next))
    next = loop.progress->succeeds(loop, next) ? next + 1 : loop.chunks;
  in_parallel_loop = false;
  return next;
}

/// False if the team is not held, or no longer.
bool run_on_held(HeldTeam* team, const Loop& loop) {
  if (team == nullptr || team->region == nullptr) return false;
  if (team->region->run(loop)) return true;
  team->dismiss();
  return false;
}

/// False if this thread has run all of it alone.
bool run_on_team(HeldTeam* team, const Loop& loop, int threads) {
  if (run_on_held(team, loop)) return true;
  const long start = microseconds();
  if (stalls.is_resting(start)) {
    const long first = run_while_short(loop);
    if (first < loop.chunks) run_in_new_region(loop, threads, first, microseconds());
    return first < loop.chunks;
  }
  if (team != nullptr && team->loops < kLoopsBeforeHolding &&
      ++team->loops == kLoopsBeforeHolding) {
    team->region = new (std::nothrow) HeldTeam::Region(*openmp(), team_to_ask_for(threads));
    team->threads = threads;
  }
  if (!run_on_held(team, loop)) run_in_new_region(loop, threads, 0, start);
  return true;
}

/// Within its region, OpenMP tells the count for a nested one, as in OMP_NUM_THREADS=8,1.
int threads_for(HeldTeam* team) {
  const int threads = thread_count();
  if (team == nullptr || team->region == nullptr || threads == team->threads) return threads;
  team->dismiss();
  return thread_count();
}

}  // namespace

int thread_count() {
  const OpenMp* library = in_parallel_loop ? nullptr : openmp();
  if (library == nullptr) return 1;
  return std::min({library->max_threads(), library->thread_limit(), thread_limit});
}

void limit_threads(int most) noexcept {
  thread_limit = most > 0 ? most : std::numeric_limits<int>::max();
}

void HeldTeam::dismiss() {
  if (loops == 0 || in_parallel_loop) return;
  delete std::exchange(region, nullptr);
  loops = 0;
}

int parallel_for(const levada_runtime* runtime, levada_body* body, void* captured, long begin,
                 long end, long chunks, levada_cell* failure) noexcept {
  const unsigned long iterations = end > begin ? static_cast<unsigned long>(end) - begin : 0;
  HeldTeam* const team = runtime != nullptr ? &host_of(runtime).team : nullptr;
  const int threads = chunks != 1 && iterations > 1 ? threads_for(team) : 1;
  const bool is_even = chunks <= threads;
  if (chunks == 0) chunks = static_cast<long>(std::min<unsigned long>(threads, iterations));
  Loop loop{runtime, body,   captured, begin, iterations, static_cast<int>(std::abs(chunks)),
            is_even, nullptr};
  if (threads == 1) {
    for (long chunk = 0; chunk < loop.chunks; ++chunk) {
      if (const int status = loop.run_chunk(chunk, failure)) return status;
    }
    return 0;
  }
  Progress progress(failure);
  loop.progress = &progress;
  if (run_on_team(team, loop, threads)) widest_team = std::max(widest_team, threads);
  return progress.status();
}

bool is_in_parallel_loop() noexcept { return in_parallel_loop; }

int take_widest_team() noexcept { return std::exchange(widest_team, 1); }

}  // namespace levada::runtime
