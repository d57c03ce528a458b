#pragma once

#include <optional>
#include <string>

#include "ir/program.hpp"

// Whether a device would give a loop nest of C the results that C promises.
namespace levada::driver {

/// With `is_exact`, math functions must give the bits of libm's.
std::optional<std::string> obstacle_to_device(const ir::Program& nest, bool is_exact);

/// Those of the C program, which may see any of its memory.
bool calls_functions(const ir::Program& nest);

/// Not every device computes those as IEEE 754 says.
bool has_float32(const ir::Program& nest);

}  // namespace levada::driver
