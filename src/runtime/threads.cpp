#include "runtime/threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>
#include <new>
#include <utility>

#include "runtime/crew.hpp"
#include "runtime/host.hpp"
#include "runtime/openmp.hpp"
#include "runtime/team_watchers.hpp"
#include "runtime/thread_limit.hpp"

namespace levada::runtime {
namespace {

thread_local bool in_parallel_loop = false;
thread_local int widest_team = 1;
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

/// Zero asks for the library's own number.
unsigned team_to_ask_for(int threads) { return threads == thread_limit ? threads : 0; }

void run_in_new_region(const Loop& loop, int threads) {
  struct Work {
    Loop loop;
    TeamWatchers watchers;
  } shared{loop, {}};
  const auto work = [](void* data) {
    const OpenMp& library = *openmp();
    const Work& given = *static_cast<const Work*>(data);
    const int thread = library.thread_number();
    given.watchers.greet(thread);
    given.loop.run(thread, library.team_size());
  };
  // Always the whole team: libgomp ends the threads that a smaller one leaves out.
  openmp()->parallel(work, &shared, team_to_ask_for(threads), 0);
}

// The address below which a call is refused. The reserve is for the frame that asks, and for the
// libraries that it calls. The cap makes endless recursion end under `ulimit -s unlimited`.
void* stack_limit() {
  constexpr std::size_t kReserve = 512 << 10;
  constexpr std::size_t kMostUsed = 256 << 20;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
    return static_cast<char*>(__builtin_frame_address(0)) - kReserve;
  }
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  const std::size_t usable = std::min(size - std::min(kReserve, size / 2), kMostUsed);
  return static_cast<char*>(lowest) + (size - usable);
}

// A key is quicker than `thread_local` here, for the reason given in buffers.cpp.
const pthread_key_t stack_limit_key = [] {
  pthread_key_t key;
  pthread_key_create(&key, nullptr);
  return key;
}();

}  // namespace

int thread_count() {
  const OpenMp* library = in_parallel_loop ? nullptr : openmp();
  return library != nullptr ? std::min(library->max_threads(), thread_limit) : 1;
}

void limit_threads(int most) noexcept {
  thread_limit = most > 0 ? most : std::numeric_limits<int>::max();
}

struct HeldTeam::Region : Crew<Loop> {
  using Crew::Crew;
};

void HeldTeam::dismiss() {
  if (loops == 0 || in_parallel_loop) return;
  delete std::exchange(region, nullptr);
  loops = 0;
}

int parallel_for(const levada_runtime* runtime, levada_body* body, void* captured, long begin,
                 long end, long chunks, levada_cell* failure) noexcept {
  const unsigned long iterations = end > begin ? static_cast<unsigned long>(end) - begin : 0;
  const int threads = chunks != 1 && iterations > 1 ? thread_count() : 1;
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
  widest_team = std::max(widest_team, threads);
  Progress progress(failure);
  loop.progress = &progress;
  if (runtime != nullptr) {
    HeldTeam& team = host_of(runtime).team;
    if (team.loops < kLoopsBeforeHolding && ++team.loops == kLoopsBeforeHolding)
      team.region = new (std::nothrow) HeldTeam::Region(*openmp(), team_to_ask_for(threads));
    if (team.region != nullptr) {
      if (team.region->run(loop)) return progress.status();
      team.dismiss();
    }
  }
  run_in_new_region(loop, threads);
  return progress.status();
}

bool is_in_parallel_loop() noexcept { return in_parallel_loop; }

int take_widest_team() noexcept { return std::exchange(widest_team, 1); }

int stack_is_low() noexcept {
  void* limit = pthread_getspecific(stack_limit_key);
  if (limit == nullptr) {
    limit = stack_limit();
    pthread_setspecific(stack_limit_key, limit);
  }
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) <
         reinterpret_cast<std::uintptr_t>(limit);
}

}  // namespace levada::runtime
