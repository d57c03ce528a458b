#include "runtime/native/team.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <climits>

#include "runtime/native/pool.hpp"
#include "runtime/openmp.hpp"
#include "runtime/stalls.hpp"

// Null unless the program has them.
extern "C" {
[[gnu::weak]] void GOMP_parallel_start(void (*body)(void*), void* data, unsigned threads);
[[gnu::weak]] void GOMP_parallel_end();
[[gnu::weak]] int omp_get_level();
[[gnu::weak]] int omp_get_max_threads();
[[gnu::weak]] int omp_get_num_threads();
[[gnu::weak]] int omp_get_thread_limit();
[[gnu::weak]] int omp_get_thread_num();
[[gnu::weak]] int omp_pause_resource_all(int kind);
[[gnu::weak]] int kmp_get_blocktime();
}

namespace levada::runtime::native {
namespace {

/// Rounding, flushing to zero, and the exceptions so far.
struct FloatState {
  static constexpr unsigned kRaised = 0x3f;
  static constexpr unsigned kMasks = 0x1f80;

  unsigned vector_unit;
  unsigned short x87;

  static FloatState of_thread() {
    FloatState state{__builtin_ia32_stmxcsr(), 0};
    asm volatile("fnstcw %0" : "=m"(state.x87));
    return state;
  }
  void adopt() const {
    __builtin_ia32_ldmxcsr(vector_unit);
    asm volatile("fldcw %0" : : "m"(x87));
  }
};

struct Region {
  void (*body)(void*);
  void* data;
  FloatState floats;
  std::atomic<unsigned> raised;
  long started_at;
};

std::atomic<bool> is_claimed;
/// Until then, all processors are taken to have other work: that of the user's threads, or of other
/// programs.
std::atomic<long> contested_until;
thread_local bool holds_claim = false;
Region region;
bool has_used_openmp;
bool is_forked;

bool has_openmp() {
  return GOMP_parallel_start && GOMP_parallel_end && omp_get_level && omp_get_max_threads &&
         omp_get_num_threads && omp_get_thread_num;
}

/// In a forked child, the library may count on threads that only the parent has.
bool uses_openmp() { return has_openmp() && !is_forked; }

int wanted_threads() {
  if (!has_openmp()) return pool::wanted_size();
  return std::min(omp_get_max_threads(), omp_get_thread_limit ? omp_get_thread_limit() : INT_MAX);
}

bool is_contested() {
  const long until = contested_until.load(std::memory_order_relaxed);
  if (until == 0) return false;
  if (microseconds() < until) return true;
  contested_until.store(0, std::memory_order_relaxed);
  return false;
}

bool claim() {
  if ((omp_get_level && omp_get_level() > 0) || wanted_threads() < 2 || is_contested())
    return false;
  if (!is_claimed.exchange(true, std::memory_order_acquire)) return true;
  contested_until.store(microseconds() + kLongestRest, std::memory_order_relaxed);
  return false;
}

/// The original loop is a good way out here, so one stall is enough for the threads to rest.
void note_wait(long worked, long waited) {
  if (waited < std::max(kLeastStall, 2 * worked) || is_team_fixed()) return;
  contested_until.store(microseconds() + rest_after(waited), std::memory_order_relaxed);
}

void work(void* /*unused*/) {
  const FloatState own = FloatState::of_thread();
  region.floats.adopt();
  region.body(region.data);
  const unsigned raised = __builtin_ia32_stmxcsr() & ~region.floats.vector_unit;
  if (raised != 0) region.raised.fetch_or(raised & FloatState::kRaised);
  own.adopt();
}

void start(void (*body)(void*), void* data, unsigned /*threads*/) {
  region.body = body;
  region.data = data;
  region.floats = FloatState::of_thread();
  region.started_at = microseconds();
  if (!uses_openmp()) return pool::start(work, nullptr);
  has_used_openmp = true;
  GOMP_parallel_start(work, nullptr, 0);
}

void end() {
#ifndef LEVADA_WATCHES_TEAM  // A watcher counts on each number's staying with one thread.
  if (!uses_openmp()) pool::stand_in();
#endif
  const long done_at = microseconds();
  uses_openmp() ? GOMP_parallel_end() : pool::end();
  note_wait(done_at - region.started_at, microseconds() - done_at);
  if (region.raised.load() != 0)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | region.raised.exchange(0));
}

constexpr OpenMp kTeam{
    .parallel =
        [](void (*body)(void*), void* data, unsigned threads, unsigned /*flags*/) {
          start(body, data, threads);
          body(data);
          end();
        },
    .start = start,
    .end = end,
    .max_threads = [] { return holds_claim && !is_contested() ? wanted_threads() : 1; },
    .thread_limit = [] { return INT_MAX; },
    .team_size = [] { return uses_openmp() ? omp_get_num_threads() : pool::size(); },
    .thread_number = [] { return uses_openmp() ? omp_get_thread_num() : pool::thread_number(); },
    .pause = nullptr};

// With workers that we made it start, libgomp would hang in the child's own regions. LLVM's library
// sees to that by itself.
void before_fork() {
  constexpr int kSoftPause = 1;
  if (has_used_openmp && omp_pause_resource_all && !kmp_get_blocktime)
    omp_pause_resource_all(kSoftPause);
}

void after_fork_in_child() {
  is_forked = true;
  is_claimed = false;
  contested_until = 0;
  pool::forget();
}

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(before_fork, nullptr, after_fork_in_child);

}  // namespace

TeamClaim::TeamClaim(bool is_wanted) : has_threads_(is_wanted && claim()) {
  if (has_threads_) holds_claim = true;
}

TeamClaim::~TeamClaim() {
  if (!has_threads_) return;
  holds_claim = false;
  is_claimed.store(false, std::memory_order_release);
}

bool retire_team() {
  if (is_claimed.exchange(true)) return false;
  pool::stop();
  return true;
}

bool traps_on_floats() {
  return (__builtin_ia32_stmxcsr() & FloatState::kMasks) != FloatState::kMasks;
}

}  // namespace levada::runtime::native

namespace levada::runtime {

const OpenMp* openmp() { return &native::kTeam; }

}  // namespace levada::runtime
