#pragma once

#include <string>
#include <string_view>

#include "ir/program.hpp"

// The stored form of a program, which docs/ir.md describes.
namespace levada::ir {

std::string to_json(const Program& program);
/// Throws `Refusal` for text that is malformed, of a newer version or past a limit, and for a
/// program that the verifier rejects.
Program from_json(std::string_view text);

}  // namespace levada::ir
