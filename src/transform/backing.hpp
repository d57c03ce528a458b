#pragma once

#include <map>

#include "ir/program.hpp"

namespace levada::transform {

/// The layouts of the containers that surely have memory behind them, so that their elements may be
/// touched where the program would not. A run-time array may be null on the paths that do not use
/// it.
std::map<ir::Container, ir::Layout> backed_layouts(const ir::Function& function);

}  // namespace levada::transform
