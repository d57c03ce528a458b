#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace levada::runtime::capture {

/// Elements in memory that someone else owns.
struct Strided {
  const std::byte* data;
  std::string_view dtype;  ///< NumPy's name.
  std::int64_t item_bytes;
  std::vector<std::int64_t> shape = {};
  std::vector<std::int64_t> strides = {};  ///< In bytes.
};

std::uint64_t npy_bytes(const Strided& array);

/// In C order, and version 1.0 of NumPy's format. Throws `SystemRefusal`.
void write_npy(const std::filesystem::path& path, const Strided& array);

}  // namespace levada::runtime::capture
