#pragma once

#include <vector>

#include "codegen/printer.hpp"
#include "runtime/profile/sites.hpp"

namespace levada::regions {

/// Prints a program as `codegen::print_program` does. With `sites`, the code also times and counts
/// each region, and `sites` describes those.
codegen::CSource print_program(const ir::Program& program, const codegen::Target& target,
                               std::vector<runtime::profile::Site>* sites);

}  // namespace levada::regions
