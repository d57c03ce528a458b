#pragma once

#include "ir/program.hpp"
#include "measure/capture/index.hpp"

namespace levada::capture {

/// Throws `Refusal` unless the program is unscheduled, takes the entry's inputs, and can return its
/// outputs. The preconditions are left to the compiled code.
void require_match(const Entry& entry, const ir::Program& program);

}  // namespace levada::capture
