#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"

// A picture of a program, in Graphviz's DOT language. docs/reports.md says how to read it.
namespace levada::ir {

/// The most shapes and boxes in a picture, since laying out more takes long.
inline constexpr std::size_t kMostShapes = 500;

/// A node of the entry function that stands out. The boxes around its copies have the DOT ids
/// `node<id>_0`, `node<id>_1` and so on.
struct Highlight {
  NodeId node;
  std::string caption;
};

/// What does not fit is summarized. Earlier highlights keep their detail the longest.
std::string to_dot(const Program& program, const std::vector<Highlight>& highlights = {});

}  // namespace levada::ir
