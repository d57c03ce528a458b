#pragma once

#include <vector>

#include "codegen/printer.hpp"
#include "ir/program.hpp"

namespace levada::cpu {

codegen::Target target();

/// C for this machine. Every `Product` must have an implementation. If `sites` is given, the
/// code is for a profile, and that gets its regions.
codegen::CSource generate(const ir::Program& program,
                          std::vector<runtime::profile::Site>* sites = nullptr);

}  // namespace levada::cpu
