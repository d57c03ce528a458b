#include "runtime/native/pool.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "machine/cpu.hpp"

namespace levada::runtime::native::pool {
namespace {

constexpr int kMostThreads = 1024;
constexpr std::size_t kStackBytes = 8 << 20;
constexpr int kSpinsBetweenYields = 128;

/// A count that threads wait on, first by spinning and then asleep.
class alignas(128) Counter {
 public:
  void advance() {
    value_.fetch_add(1);
    if (sleepers_.load() > 0) syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  unsigned value() const { return value_.load(); }

  /// Gives the first value that `is_wanted`.
  unsigned wait_for(const auto& is_wanted, int spins) {
    for (;;) {
      const unsigned seen = value_.load();
      if (is_wanted(seen)) return seen;
      if (spins > 0) {
        // The thread that is waited for may be waiting for this processor.
        if (--spins % kSpinsBetweenYields == 0) sched_yield();
        __builtin_ia32_pause();
        continue;
      }
      sleepers_.fetch_add(1);
      syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, seen, nullptr);
      sleepers_.fetch_sub(1);
    }
  }

  void reset() {
    value_ = 0;
    sleepers_ = 0;
  }

 private:
  std::atomic<unsigned> value_ = 0;
  std::atomic<int> sleepers_ = 0;
};

struct Job {
  void (*body)(void*);  ///< Null tells the workers to end.
  void* data;
};

/// One thread's part of each job. Whoever comes first takes it: its worker, or the caller.
struct alignas(128) Share {
  std::atomic<unsigned> last_taken;

  bool take(unsigned job_number) {
    unsigned before = job_number - 1;
    return last_taken.load() == before && last_taken.compare_exchange_strong(before, job_number);
  }
};

std::array<Share, kMostThreads> shares;
Counter started;
Counter finished;
Job job;
unsigned due;  ///< What `finished` comes to when the job is done.
int spins;
int team_size;  ///< Zero until the workers are made.
std::array<pthread_t, kMostThreads> workers;
thread_local int own_number = 0;

int usable_processors() {
  cpu_set_t usable;
  return sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable)
                                                           : machine::processor_count();
}

int spins_before_sleep() {
  constexpr int kUsual = 20'000;  // Some hundreds of microseconds.
  constexpr int kWhenCrowded = 100;
  const char* policy = std::getenv("OMP_WAIT_POLICY");
  if (policy != nullptr && strcasecmp(policy, "passive") == 0) return 0;
  return wanted_size() > usable_processors() ? kWhenCrowded : kUsual;
}

void* serve(void* number) {
  own_number = static_cast<int>(reinterpret_cast<long>(number));
  for (unsigned latest = 0;;) {
    latest = started.wait_for([&](unsigned seen) { return seen != latest; }, spins);
    if (!shares[own_number].take(latest)) continue;
    if (job.body == nullptr) return nullptr;
    job.body(job.data);
    finished.advance();
  }
}

/// As many as the system allows. The user's threads keep all signals that are sent to the process.
void make_workers() {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  spins = spins_before_sleep();
  for (team_size = 1; team_size < wanted_size(); ++team_size) {
    void* number = reinterpret_cast<void*>(long{team_size});
    if (pthread_create(&workers[team_size], &attributes, serve, number) != 0) break;
  }
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

long count_in(const char* variable, long otherwise) {
  const char* text = std::getenv(variable);
  const long count = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  return count > 0 ? count : otherwise;
}

std::atomic<int> known_size;

}  // namespace

int wanted_size() {
  if (const int known = known_size.load(std::memory_order_relaxed)) return known;
  const long asked = count_in("OMP_NUM_THREADS", usable_processors());
  return known_size = static_cast<int>(
             std::min<long>({asked, count_in("OMP_THREAD_LIMIT", asked), kMostThreads}));
}

void start(void (*body)(void*), void* data) {
  if (team_size == 0) make_workers();
  job = {body, data};
  due += team_size - 1;
  started.advance();
}

void stand_in() {
  for (int number = 1; number < team_size; ++number) {
    if (!shares[number].take(started.value())) continue;
    own_number = number;
    job.body(job.data);
    own_number = 0;
    --due;
  }
}

void end() {
  finished.wait_for([](unsigned seen) { return seen == due; }, spins);
}

int size() { return team_size; }

int thread_number() { return own_number; }

void stop() {
  if (team_size == 0) return;
  start(nullptr, nullptr);
  for (int number = 1; number < team_size; ++number) pthread_join(workers[number], nullptr);
  forget();
}

void forget() {
  for (int number = 1; number < team_size; ++number) shares[number].last_taken = 0;
  started.reset();
  finished.reset();
  due = 0;
  team_size = 0;
  known_size = 0;
}

}  // namespace levada::runtime::native::pool
