#pragma once

#include <vector>

#include "driver/signature.hpp"
#include "measure/capture/index.hpp"

namespace levada::capture {

/// Throws `Refusal` unless the program is unscheduled, and returns flat tuples.
std::vector<driver::Argument> arguments_of_region(const ir::Program& program);

/// Throws `Refusal` unless a region with these arguments and forms takes the entry's inputs, and
/// can return its outputs. The preconditions are left to the compiled code.
void require_match(const Entry& entry, const std::vector<driver::Argument>& arguments,
                   const std::vector<ir::Form>& forms);

}  // namespace levada::capture
