#include "python/signal_timer.hpp"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "python/gil.hpp"

namespace levada::python {
namespace {

/// While it lasts, new threads start with every signal blocked.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

class Timer {
 public:
  const volatile int& due() const { return due_; }

  void restart() {
    const std::scoped_lock lock(fork_mutex_, mutex_);
    if (!thread_.joinable()) {
      const BlockedSignals blocked;
      thread_ = std::thread([this] { run(); });
    }
    due_ = 0;
    changed_.notify_one();
  }

  /// Ends the thread, which the child would lack and which Python would warn of.
  void before_fork() {
    fork_mutex_.lock();
    if (!thread_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    thread_.join();
    stopping_ = false;
  }
  void after_fork() { fork_mutex_.unlock(); }

 private:
  void run() {
    // A check may wait 5 ms for a busy thread to give up the GIL.
    constexpr std::chrono::milliseconds kInterval(100);
    std::unique_lock lock(mutex_);
    do {
      changed_.wait(lock, [this] { return stopping_ || due_ == 0; });
      changed_.wait_for(lock, kInterval, [this] { return stopping_; });
      due_ = 1;
    } while (!stopping_);
  }

  alignas(64) volatile int due_ = 1;
  bool stopping_ = false;
  std::thread thread_;
  std::mutex fork_mutex_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

Timer& timer = *new Timer;  // Never destroyed, since its thread may outlive `main`.
pthread_t main_thread;

}  // namespace

void set_up_signal_timer() {
  main_thread = nanobind::cast<pthread_t>(
      nanobind::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork([] { timer.before_fork(); }, [] { timer.after_fork(); },
                 [] {
                   main_thread = pthread_self();
                   timer.after_fork();
                 });
}

const volatile int& signal_check_due() {
  static const volatile int never = 0;
  return pthread_equal(pthread_self(), main_thread) ? timer.due() : never;
}

void postpone_signal_check() { timer.restart(); }

void run_signal_handlers() {
  if (!pthread_equal(pthread_self(), main_thread)) return;
  const HeldGil gil;
  if (PyErr_CheckSignals() < 0) throw nanobind::python_error();
}

}  // namespace levada::python
