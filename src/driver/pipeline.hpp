#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::driver {

/// Runs every pass, in order, and leaves a program that the target can print.
ir::Program optimize(ir::Program program, const transform::Settings& settings = {});

}  // namespace levada::driver
