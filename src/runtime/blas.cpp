#include "runtime/blas.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "runtime/blas_turn.hpp"
#include "runtime/fork.hpp"
#include "runtime/symbols.hpp"

namespace levada::runtime {
namespace {

std::mutex hold_mutex;
[[maybe_unused]] const bool fork_safe = hold_across_fork<hold_mutex>();

struct Hold {
  int holders;
  int threads_before;
};
// By the library's setter. Never destroyed, since a daemon thread may still be in a call at exit.
auto& holds = *new std::map<void (*)(int), Hold>;

std::atomic<int> callers;
std::atomic<int> most_callers = std::numeric_limits<int>::max();
[[maybe_unused]] const int forgets_callers = pthread_atfork(nullptr, nullptr, [] { callers = 0; });

/// OpenBLAS has two buffers for each thread that it was built for, and at least 50. Its own threads
/// keep one each. A build without threads names no number.
void limit_callers(const char* configuration) {
  constexpr int kFewestBuffers = 50;
  const char* setting = std::strstr(configuration, "MAX_THREADS=");
  const int threads = setting != nullptr ? std::atoi(std::strchr(setting, '=') + 1) : 1;
  const std::lock_guard lock(hold_mutex);
  most_callers = std::min(most_callers.load(), std::max(threads, kFewestBuffers - threads));
}

bool find_controls(void* library, const std::string& getter, const std::string& setter,
                   Blas& blas) {
  return find_function(library, getter.c_str(), blas.get_threads) &&
         find_function(library, setter.c_str(), blas.set_threads);
}

}  // namespace

void find_thread_controls(Blas& blas, void* function) {
  // NumPy and SciPy each bundle an OpenBLAS, so a search of the whole process may find the other.
  void* library = library_of(function);
  if (library == nullptr) return;
  for (const std::string prefix : {"scipy_openblas_", "openblas_"}) {
    for (const std::string suffix : {"", "64_", "_64"}) {
      int (*threading)() = nullptr;
      if (!find_function(library, (prefix + "get_parallel" + suffix).c_str(), threading)) continue;
      if (const char* (*describe)() = nullptr;
          find_function(library, (prefix + "get_config" + suffix).c_str(), describe))
        limit_callers(describe());
      // A build on OpenMP already keeps to one thread inside a parallel loop, and its setter would
      // shrink our own pool.
      constexpr int kOwnThreads = 1;
      if (threading() == kOwnThreads) {
        find_controls(library, prefix + "get_num_threads" + suffix,
                      prefix + "set_num_threads" + suffix, blas);
      }
      return;
    }
  }
  find_controls(library, "MKL_Get_Max_Threads", "MKL_Set_Num_Threads", blas);
}

SingleThreadedBlas::SingleThreadedBlas(const Blas& blas) : blas_(blas) {
  if (blas_.set_threads == nullptr) return;
  const std::lock_guard lock(hold_mutex);
  Hold& hold = holds[blas_.set_threads];
  if (hold.holders++ > 0) return;
  hold.threads_before = blas_.get_threads();
  if (hold.threads_before != 1) blas_.set_threads(1);
}

SingleThreadedBlas::~SingleThreadedBlas() {
  if (blas_.set_threads == nullptr) return;
  const std::lock_guard lock(hold_mutex);
  Hold& hold = holds[blas_.set_threads];
  if (--hold.holders == 0 && hold.threads_before != 1) blas_.set_threads(hold.threads_before);
}

BlasTurn::BlasTurn() {
  while (true) {
    int seen = callers;
    if (seen >= most_callers) {
      callers.wait(seen);
    } else if (callers.compare_exchange_weak(seen, seen + 1)) {
      return;
    }
  }
}

BlasTurn::~BlasTurn() {
  --callers;
  callers.notify_all();
}

}  // namespace levada::runtime
