#include "runtime/stack.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstddef>

namespace levada::runtime {
namespace {

// The address below which a call is refused. The reserve is for the frame that asks, and for the
// libraries that it calls. The cap makes endless recursion end under `ulimit -s unlimited`.
std::uintptr_t stack_limit(std::uintptr_t frame) {
  constexpr std::size_t kReserve = 512 << 10;
  constexpr std::size_t kMostUsed = 256 << 20;
  const std::optional<Stack> stack = find_stack();
  if (!stack) return frame - kReserve;
  const std::size_t size = stack->high - stack->low;
  return stack->high - std::min(size - std::min(kReserve, size / 2), kMostUsed);
}

// A key is quicker than `thread_local` here, for the reason given in buffers.cpp.
const pthread_key_t stack_limit_key = [] {
  pthread_key_t key;
  pthread_key_create(&key, nullptr);
  return key;
}();

}  // namespace

std::optional<Stack> find_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return std::nullopt;
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  const auto low = reinterpret_cast<std::uintptr_t>(lowest);
  return Stack{low, low + size};
}

int stack_is_low() noexcept {
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  auto limit = reinterpret_cast<std::uintptr_t>(pthread_getspecific(stack_limit_key));
  if (limit == 0) {
    limit = stack_limit(frame);
    pthread_setspecific(stack_limit_key, reinterpret_cast<void*>(limit));
  }
  return frame < limit;
}

}  // namespace levada::runtime
