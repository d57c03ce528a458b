#include "runtime/threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>

#include "runtime/openmp.hpp"

namespace levada::runtime {
namespace {

thread_local bool in_parallel_loop = false;

struct Loop {
  const levada_runtime* runtime;
  levada_body* body;
  void* captured;
  long begin;
  unsigned long iterations;
  long chunks;

  long start_of(unsigned long chunk) const {
    return static_cast<long>(begin + chunk * (iterations / chunks) +
                             std::min(chunk, iterations % chunks));
  }
  int run(long chunk, levada_cell* failure) const {
    return body(runtime, captured, start_of(chunk), start_of(chunk + 1), chunk, failure);
  }
};

class Team {
 public:
  Team(const Loop& loop, int threads, levada_cell* failure)
      : loop_(loop),
        failure_(failure),
        share_count_(std::min({loop.chunks, long{threads}, kMostShares})) {
    for (long share = 0; share < share_count_; ++share) shares_[share].next = first_of(share);
  }

  int run() {
    // Always the whole team: libgomp ends the threads that a smaller one leaves out.
    library_.parallel([](void* team) { static_cast<Team*>(team)->work(); }, this, 0, 0);
    return status_;
  }

 private:
  static constexpr long kMostShares = 64;

  /// A run of neighboring chunks. Only those in use are ever written.
  struct alignas(64) Share {
    long next;
  };

  long first_of(long share) const { return loop_.chunks * share / share_count_; }

  // A thread starts on the part of the range that it has in every loop, whose data is likely to be
  // in its cache, and then helps the others.
  void work() {
    in_parallel_loop = true;
    const long thread = library_.thread_number();
    if (loop_.chunks <= library_.team_size()) {
      if (thread < loop_.chunks) run_chunk(thread);
    } else {
      for (long n = 0; n < share_count_; ++n) run_share((thread + n) % share_count_);
    }
    in_parallel_loop = false;
  }

  void run_share(long share) {
    const std::atomic_ref next(shares_[share].next);
    const long end = first_of(share + 1);
    while (next.load(std::memory_order_relaxed) < end) {
      const long chunk = next.fetch_add(1, std::memory_order_relaxed);
      if (chunk >= end || !run_chunk(chunk)) return;
    }
  }

  /// Only the chunks after a failed one are left out.
  bool run_chunk(long chunk) {
    if (chunk > first_failed_.load(std::memory_order_relaxed)) return false;
    levada_cell values[LEVADA_MAX_FAILURE_VALUES];
    if (const int status = loop_.run(chunk, values)) record_failure(chunk, status, values);
    return true;
  }

  void record_failure(long chunk, int status, const levada_cell* values) {
    const std::lock_guard lock(failure_mutex_);
    if (chunk > first_failed_) return;
    first_failed_ = chunk;
    status_ = status;
    if (status <= LEVADA_FIRST_FAILURE) std::copy_n(values, LEVADA_MAX_FAILURE_VALUES, failure_);
  }

  const Loop loop_;
  const OpenMp& library_ = *openmp();
  std::atomic<long> first_failed_ = std::numeric_limits<long>::max();
  levada_cell* failure_;
  int status_ = 0;
  std::mutex failure_mutex_;
  const long share_count_;
  std::array<Share, kMostShares> shares_;
};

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
  return library != nullptr ? library->max_threads() : 1;
}

int parallel_for(const levada_runtime* runtime, levada_body* body, void* captured, long begin,
                 long end, long chunks, levada_cell* failure) noexcept {
  const unsigned long iterations = end > begin ? static_cast<unsigned long>(end) - begin : 0;
  const int threads = chunks != 1 && iterations > 1 ? thread_count() : 1;
  if (chunks == 0) chunks = static_cast<long>(std::min<unsigned long>(threads, iterations));
  const Loop loop{runtime, body, captured, begin, iterations, chunks};
  if (threads > 1) return Team(loop, threads, failure).run();
  for (long chunk = 0; chunk < chunks; ++chunk) {
    if (const int status = loop.run(chunk, failure)) return status;
  }
  return 0;
}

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
