#pragma once

#include <pthread.h>

#include <mutex>

namespace levada::runtime {

/// Has `fork` wait for `mutex`, so that no child inherits it locked. Returns whether it could.
template <std::mutex& mutex>
bool hold_across_fork() {
  constexpr auto unlock = [] { mutex.unlock(); };
  return pthread_atfork([] { mutex.lock(); }, unlock, unlock) == 0;
}

}  // namespace levada::runtime
