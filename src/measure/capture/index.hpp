#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.hpp"
#include "machine/foreign.hpp"
#include "runtime/capture/format.hpp"

// A capture's index.json, which docs/capture-format.md describes.
namespace levada::capture {

using runtime::capture::kIndex;

/// Elements in a file, in C order.
struct Stored {
  std::string file;  ///< Relative, and never going up.
  std::vector<std::int64_t> shape;
  std::size_t header_bytes = 0;  ///< Known once the file has been checked.
};

struct Input {
  enum class Kind : std::uint8_t { Array, Scalar, Routine };
  Kind kind;
  std::string name;
  ir::DType dtype;
  std::vector<std::int64_t> shape = {};
  std::vector<std::int64_t> strides = {};  ///< In bytes.
  std::size_t buffer = 0;                  ///< A position in `Entry::buffers`.
  /// Of its first element, which is aligned if the buffer starts at a multiple of 16.
  std::int64_t offset = 0;
  std::int64_t value = 0;  ///< Of a scalar with no file.
  std::optional<Stored> stored = {};
};

struct Output {
  std::string name;
  ir::DType dtype;
  Stored stored;
  bool is_written = false;  ///< None of its elements is marked as unwritten.
};

struct Entry {
  std::string function;
  std::string scope;
  std::uint32_t node;
  std::int64_t call;
  std::string file;
  std::pair<std::uint32_t, std::uint32_t> lines;
  std::string target;
  bool reorder;
  std::int64_t bytes;
  std::string program;
  std::string program_digest;
  std::vector<Input> inputs = {};
  std::vector<std::int64_t> buffers = {};  ///< The bytes of each, which hold all its arrays.
  std::optional<std::string> raises = {};
  std::uint32_t raising_line = 0;  ///< Zero if it is not known.
  std::uint32_t form = 0;
  std::vector<Output> outputs = {};
  std::optional<machine::Foreign> processor = {};  ///< Of a loop nest of C or C++.
};

/// Checks all that needs no other file. Throws `Refusal`.
std::vector<Entry> parse_index(std::string_view text);

/// The bytes of the elements, which fit in 63 bits for any shape that an index gives.
std::int64_t bytes_of(ir::DType dtype, const std::vector<std::int64_t>& shape);

}  // namespace levada::capture
