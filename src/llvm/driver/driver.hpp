#pragma once

#include "llvm/driver/response_files.hpp"

namespace levada::cc {

/// Runs `clang` with Levada's plugin and runtime, and without them if that fails. Gives the exit
/// status. `name` is for messages.
int drive(const char* name, const std::string& clang, const Arguments& arguments);

}  // namespace levada::cc
