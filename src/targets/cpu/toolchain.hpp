#pragma once

#include <string>
#include <vector>

#include "ir/dtype.hpp"

// What generated code needs of the C compiler and the math library.
namespace levada::cpu {

/// Whether the math library has a vector version of the function `symbol`.
bool has_vector_version(const std::string& symbol, int arity, ir::DType dtype);
/// Whether the C library has vector versions of math functions.
bool has_vector_math();

/// What gcc or clang needs to turn generated C into a shared library: flags that go before the
/// source file, and libraries that go after it.
std::vector<std::string> compiler_flags(bool is_clang);
std::vector<std::string> link_libraries();

}  // namespace levada::cpu
