#pragma once

#include "full_runtime/nest.hpp"

namespace levada::full_runtime {

/// Follows LEVADA_CAPTURE until the process exits. Throws `Refusal` if it is malformed.
void start_capture();

/// Counts the call, and records it if it is one of the chosen.
std::optional<int> run_captured(const Call& call);

}  // namespace levada::full_runtime
