#pragma once

#include <optional>
#include <string>

#include "ir/program.hpp"

namespace levada::ir {

/// The first broken rule of scope, type, rank or control, with the offending node.
std::optional<std::string> find_fault(const Program& program);

}  // namespace levada::ir
