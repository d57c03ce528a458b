#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/program.hpp"

// How a program is called without the front end that wrote it.
namespace levada::driver {

/// A parameter of the entry function, but for the extents and strides that follow an array.
struct Argument {
  std::string name;
  ir::DType dtype;
  std::optional<std::size_t> rank;  ///< None for a scalar.
  ir::Role role;
};

/// Throws `Refusal` if the parameters are not laid out as a front end's are, or one is a handle.
std::vector<Argument> arguments_of(const ir::Program& program);

/// Throws `Refusal` if the program returns something, and has no forms to put that together.
void require_forms(const ir::Program& program);

/// For each of the entry's arrays, whether a run may write it.
std::vector<bool> arrays_written(const ir::Program& program);

/// The pairs of arrays, counted among the entry's arrays, that must share no memory.
std::vector<std::pair<std::size_t, std::size_t>> arrays_apart(const ir::Program& program);

/// The first precondition that is false for these literals, one for each scalar parameter. It is
/// worded with the parameters' names and values. None if folding finds no such one.
std::optional<std::string> unmet_precondition(const ir::Program& program,
                                              const std::vector<ir::Value>& scalars);

struct Precondition {
  std::string words;
  /// The names and the positions of the parameters that it is about.
  std::vector<std::pair<std::string, std::size_t>> parameters;
};
std::vector<Precondition> preconditions_of(const ir::Program& program);

}  // namespace levada::driver
