#include "runtime/native/stack.hpp"

#include <pthread.h>

#include <cstddef>
#include <cstdint>

namespace levada::runtime::native {
namespace {

/// Some times what the optimizer and the overlap test put there.
constexpr std::size_t kRoom = 256 << 10;

struct Stack {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;
};

thread_local Stack own;

Stack find_stack() {
  pthread_attr_t attributes;
  // Without /proc, the first thread's is not known. It is seldom small.
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {0, UINTPTR_MAX};
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  const auto low = reinterpret_cast<std::uintptr_t>(lowest);
  return {low, low + size};
}

}  // namespace

bool has_room_on_stack() {
  if (own.high == 0) own = find_stack();
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return own.low + kRoom < here && here < own.high;
}

}  // namespace levada::runtime::native
