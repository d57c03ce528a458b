#pragma once

#include <cstdint>
#include <optional>

namespace levada::runtime {

struct Stack {
  std::uintptr_t low;
  std::uintptr_t high;
};

/// That of this thread. Without /proc, the first thread's is not known.
std::optional<Stack> find_stack();

/// See `levada_runtime`.
int stack_is_low() noexcept;

}  // namespace levada::runtime
