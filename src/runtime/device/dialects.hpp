#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace levada::runtime::device {

enum class Dialect : std::uint8_t { Cuda, Hip, OpenCl };

/// As in a target's name, such as "cuda".
std::optional<Dialect> dialect_named(std::string_view name);
/// As in prose, such as "CUDA".
std::string_view title(Dialect dialect);

/// The threads that can exchange values and wait for each other without a barrier.
int warp_threads(Dialect dialect);

/// What a kernel is compiled for. One text serves them all.
struct Shape {
  int team = 1;  ///< The threads that run one iteration of the grid together. A power of two.
  int block = 256;
  long shared_scratch = 0;  ///< Bytes for each block, or zero if scratch is in global memory.
};

/// A whole source file: the dialect's spellings, and then `kernel`, which is written with them.
std::string source_for(Dialect dialect, Shape shape, std::string_view kernel);

/// The options that give arithmetic its meaning in the IR. They do not name an architecture.
std::vector<std::string> compiler_options(Dialect dialect);

}  // namespace levada::runtime::device
