#pragma once

#include <string>
#include <vector>

#include "codegen/printer.hpp"
#include "ir/program.hpp"

namespace levada::cpu {

codegen::Target target();

/// C for this machine. Every `Product` must have an implementation. If `sites` is given, the
/// code is for a profile, and that gets its regions.
codegen::CSource generate(const ir::Program& program,
                          std::vector<runtime::profile::Site>* sites = nullptr);

/// Whether the C library has vector versions of math functions.
bool has_vector_math();

/// What gcc or clang needs to turn that C into a shared library: flags that go before the source
/// file, and libraries that go after it.
std::vector<std::string> compiler_flags(bool is_clang);
std::vector<std::string> link_libraries();

/// Whether the math library has a vector version of the function `symbol`.
bool has_vector_version(const std::string& symbol, int arity, ir::DType dtype);

}  // namespace levada::cpu
