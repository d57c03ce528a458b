#pragma once

#include <optional>

namespace levada::machine {

/// The processor that a C compiler's options describe. It need not be this one.
struct Foreign {
  int vector_bytes;
  bool has_fma;
  bool has_vector_math;  ///< Whether libmvec may stand in for libm.
  bool is_this_machine;  ///< If not, its caches and its count of processors are typical ones.
};

/// Makes `cpu.hpp` and `capacities.hpp` speak of that processor on this thread, or with none, of
/// this machine again.
void plan_for(const std::optional<Foreign>& processor);
const std::optional<Foreign>& foreign();

}  // namespace levada::machine
