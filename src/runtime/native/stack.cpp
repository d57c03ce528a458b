#include "runtime/native/stack.hpp"

#include <cstddef>
#include <cstdint>

#include "runtime/stack.hpp"

namespace levada::runtime::native {
namespace {

/// Some times what the optimizer and the overlap test put there.
constexpr std::size_t kRoom = 256 << 10;

thread_local Stack own;

}  // namespace

bool has_room_on_stack() {
  // One that is not known is seldom small.
  if (own.high == 0) own = find_stack().value_or(Stack{0, UINTPTR_MAX});
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return own.low + kRoom < here && here < own.high;
}

}  // namespace levada::runtime::native
