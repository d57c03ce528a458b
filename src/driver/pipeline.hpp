#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::driver {

/// Gives the normal form, which is the same for every target. Regions are cut from it, and recipes
/// start from it.
ir::Program normalize(ir::Program program, const transform::Settings& settings = {});

/// From the normal form, gives a program that the target can print.
ir::Program specialize(ir::Program program, const transform::Settings& settings = {});

/// Both, and so every pass.
ir::Program optimize(ir::Program program, const transform::Settings& settings = {});

}  // namespace levada::driver
