#pragma once

#include <string>

#include "ir/program.hpp"

// The text form is for people and tests. Nothing reads it back.
namespace levada::ir {

std::string to_string(const Value& value);
std::string to_string(const Memlet& memlet);
std::string to_string(const View& view);
std::string to_string(const NodePtr& node);
std::string to_string(const Program& program);

}  // namespace levada::ir
