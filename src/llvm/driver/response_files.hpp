#pragma once

#include <string>
#include <vector>

namespace levada::cc {

using Arguments = std::vector<std::string>;

/// Puts the words of each `@file` in its place, as clang does. One that is not a regular file
/// stays, since reading it would take it from clang.
Arguments expand_response_files(const Arguments& arguments);

}  // namespace levada::cc
