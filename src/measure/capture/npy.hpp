#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/dtype.hpp"

namespace levada::capture {

inline constexpr std::size_t kMostAxes = 64;
/// Of all that comes before the elements.
inline constexpr std::size_t kMostHeaderBytes = 1 << 14;

/// Of a .npy file of numbers, in C order and in little-endian bytes.
struct NpyHeader {
  ir::DType dtype;
  std::vector<std::int64_t> shape;
  std::size_t bytes;  ///< Its own, after which the elements start.
};

/// From the first bytes of a file. Throws `Refusal`, whose text goes on from the file's name.
NpyHeader parse_npy_header(std::string_view start);

}  // namespace levada::capture
