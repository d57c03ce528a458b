#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.hpp"

// What a program needs before it can go into a library that has neither Python nor a compiler.
namespace levada::driver {

/// Of runtime/abi.h.
std::string_view abi_text();

/// A program that the CPU's printer takes. One that is not scheduled yet is optimized. The products
/// that would need BLAS or a compiler become loops: the complex ones, and the sparse ones.
ir::Program for_library(ir::Program program, bool reorder);

/// Has the same parameters, and returns the form whose number is that of the first precondition
/// that is false.
ir::Program precondition_finder(const ir::Program& program);

/// The calls of other libraries, each with its name.
std::vector<std::pair<std::string, ir::Location>> routine_calls(const ir::Program& program);

/// For each of the entry's arrays, where the entry itself first writes it.
std::vector<std::optional<ir::Location>> first_writes(const ir::Program& program);

}  // namespace levada::driver
