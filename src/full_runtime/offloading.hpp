#pragma once

#include "full_runtime/nest.hpp"

namespace levada::full_runtime {

/// Where the device is missing or fails, it warns, and the call has had no effect.
std::optional<int> run_offloaded(const Call& call);

}  // namespace levada::full_runtime
