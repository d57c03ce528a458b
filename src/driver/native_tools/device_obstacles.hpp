#pragma once

#include <optional>
#include <string>

#include "ir/program.hpp"

// Whether a device would give a loop nest of C the results that C promises.
namespace levada::driver {

/// `machine::plan_for` says whether math functions must give the bits of libm's.
std::optional<std::string> obstacle_to_device(const ir::Program& nest);

/// Whether it computes with floats, and takes no liberty that would already change their last bits.
bool has_exact_floats(const ir::Program& nest, bool reorder);

/// Those of the C program, which may see any of its memory.
bool calls_functions(const ir::Program& nest);

/// Not every device computes those as IEEE 754 says.
bool has_float32(const ir::Program& nest);

}  // namespace levada::driver
