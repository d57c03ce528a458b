#include "measure/capture/index.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "measure/capture/npy.hpp"

namespace levada::capture {
namespace {

using ir::DType;
using runtime::capture::kMostEntries;

// docs/replay.md lists these limits.
constexpr std::size_t kMostTextBytes = 4096;
/// A column of a large matrix spans far more than it holds, and the gaps are never touched.
constexpr std::int64_t kMostBytes = std::int64_t{1} << 40;
constexpr std::int64_t kMostAlignment = 16;

constexpr auto kScopes = std::to_array<std::string_view>({"region", "function"});

[[noreturn]] void fail_as_too_large(const Field& field) {
  field.fail(fmt::format("would take more than {} TiB of memory", kMostBytes >> 40));
}

const std::string& short_text(const Field& field) {
  if (field.text().size() > kMostTextBytes)
    field.fail(fmt::format("is longer than {} bytes", kMostTextBytes));
  return field.text();
}

const std::string& inner_path(const Field& field) {
  const std::string& text = short_text(field);
  if (text.empty() || text.find('\0') != std::string::npos) field.fail("must be a file's name");
  const std::filesystem::path path = text;
  if (path.is_absolute() || std::find(path.begin(), path.end(), "..") != path.end())
    field.fail(fmt::format("is {:?}, which leaves the folder", text));
  return text;
}

DType number_type(const Field& field) {
  const std::optional<DType> dtype = ir::dtype_named(field.text());
  return field.known(dtype == DType::Reference ? std::nullopt : dtype);
}

std::int64_t alignment_of(DType dtype) { return size_in_bytes(real_part(dtype)); }

std::vector<std::int64_t> per_axis(const Field& field, std::int64_t least) {
  std::vector<std::int64_t> numbers;
  field.for_each([&](const Field& number) {
    if (numbers.size() == kMostAxes) field.fail(fmt::format("has more than {} axes", kMostAxes));
    numbers.push_back(number.int64(least));
  });
  return numbers;
}

/// As in NumPy, an axis without elements does not excuse the size of the others.
std::vector<std::int64_t> read_shape(const Field& field, DType dtype) {
  std::vector<std::int64_t> shape = per_axis(field, 0);
  std::int64_t bytes = size_in_bytes(dtype);
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes))
      field.fail("counts more bytes than fit in 63 bits");
  }
  return shape;
}

bool is_empty(const Input& array) { return std::ranges::count(array.shape, 0) > 0; }

/// The place just after its last byte.
std::int64_t end_in_buffer(const Input& array, const Field& field) {
  if (is_empty(array)) return array.offset;
  const int item_bytes = size_in_bytes(array.dtype);
  __int128 begin = array.offset;
  __int128 end = begin + item_bytes;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] == 1) continue;
    if (array.strides[axis] % item_bytes != 0)
      field["strides"].fail(fmt::format("must be multiples of {}", item_bytes));
    const __int128 reach = __int128{array.shape[axis] - 1} * array.strides[axis];
    (reach < 0 ? begin : end) += reach;
    if (begin < 0) field.fail("has strides and an offset that reach before its buffer's start");
    if (end > kMostBytes) fail_as_too_large(field);
  }
  return static_cast<std::int64_t>(end);
}

/// Numbers the buffers from zero, and finds their sizes.
class Buffers {
 public:
  std::size_t add(const Input& array, const Field& field) {
    const std::size_t position =
        positions_.emplace(field["buffer"].count(), buffers_.size()).first->second;
    buffers_.resize(positions_.size());
    Buffer& buffer = buffers_[position];
    const std::int64_t end = end_in_buffer(array, field);
    total_ += std::max<std::int64_t>(end - buffer.end, 0);
    if (total_ > kMostBytes) fail_as_too_large(field);
    buffer.end = std::max(buffer.end, end);
    if (!is_empty(array)) align(buffer, array, field);
    return position;
  }

  void finish(Entry& entry) const {
    for (const Buffer& buffer : buffers_) entry.buffers.push_back(buffer.lead + buffer.end);
    for (Input& input : entry.inputs) {
      if (input.kind == Input::Kind::Array) input.offset += buffers_[input.buffer].lead;
    }
  }

 private:
  struct Buffer {
    std::int64_t end = 0;
    /// Bytes in front that align every array. The lowest may be a narrow view of a wider type.
    std::int64_t lead = 0;
    std::int64_t alignment = 1;
  };

  static void align(Buffer& buffer, const Input& array, const Field& field) {
    const std::int64_t alignment = alignment_of(array.dtype);
    while ((buffer.lead + array.offset) % alignment != 0) {
      buffer.lead += buffer.alignment;
      if (buffer.lead >= 2 * kMostAlignment)
        field["offset"].fail("cannot be aligned along with the other arrays of its buffer");
    }
    buffer.alignment = std::max(buffer.alignment, alignment);
  }

  std::map<std::uint32_t, std::size_t> positions_;
  std::vector<Buffer> buffers_;
  std::int64_t total_ = 0;
};

void read_array(const Field& field, Input& array, Buffers& buffers) {
  array.kind = Input::Kind::Array;
  array.shape = read_shape(field["shape"], array.dtype);
  array.strides = per_axis(field["strides"], INT64_MIN);
  if (array.strides.size() != array.shape.size()) field.fail("needs one stride for each extent");
  array.offset = field["offset"].int64(0, kMostBytes);
  array.buffer = buffers.add(array, field);
  std::vector<std::int64_t> distinct = array.shape;
  for (std::size_t axis = 0; axis < distinct.size(); ++axis) {
    if (array.strides[axis] == 0) distinct[axis] = std::min<std::int64_t>(distinct[axis], 1);
  }
  if (bytes_of(array.dtype, distinct) > kMostBytes) fail_as_too_large(field);
  if (field.has("file")) array.stored = Stored{inner_path(field["file"]), distinct};
}

Input read_input(const Field& field, Buffers& buffers) {
  Input input{Input::Kind::Scalar, short_text(field["name"]), number_type(field["dtype"])};
  if (field.flag("routine")) {
    input.kind = Input::Kind::Routine;
  } else if (field.has("shape")) {
    read_array(field, input, buffers);
  } else if (input.dtype == DType::Int64) {
    input.value = field["value"].int64();
  } else {
    input.stored = Stored{inner_path(field["file"]), {}};
  }
  return input;
}

Output read_output(const Field& field) {
  Output output{short_text(field["name"]), number_type(field["dtype"]),
                Stored{inner_path(field["file"]), {}}};
  output.is_written = field.flag("written");
  if (field.has("shape")) output.stored.shape = read_shape(field["shape"], output.dtype);
  if (bytes_of(output.dtype, output.stored.shape) > kMostBytes) fail_as_too_large(field);
  return output;
}

std::pair<std::uint32_t, std::uint32_t> read_lines(const Field& field) {
  std::vector<std::uint32_t> lines;
  field.for_each([&](const Field& line) { lines.push_back(line.count()); });
  if (lines.size() != 2) field.fail("must hold a first and a last line");
  return {lines[0], lines[1]};
}

machine::Foreign read_processor(const Field& field) {
  const auto vector_bytes = static_cast<int>(field["vector_bytes"].count(64));
  if (vector_bytes != 16 && vector_bytes != 32 && vector_bytes != 64)
    field["vector_bytes"].fail("must be 16, 32 or 64");
  return {vector_bytes, field["fma"].truth(), field["vector_math"].truth(),
          field["native"].truth()};
}

Entry read_entry(const Field& field) {
  Entry entry{short_text(field["function"]),
              std::string(kScopes[field["scope"].one_of<std::size_t>(kScopes)]),
              field["node"].count(),
              field["call"].int64(0),
              short_text(field["file"]),
              read_lines(field["lines"]),
              short_text(field["target"]),
              field["reorder"].truth(),
              field["bytes"].int64(0),
              inner_path(field["program"]),
              short_text(field["program_digest"])};
  if (field.has("processor")) entry.processor = read_processor(field["processor"]);
  Buffers buffers;
  field["inputs"].for_each(
      [&](const Field& input) { entry.inputs.push_back(read_input(input, buffers)); });
  buffers.finish(entry);
  if (field.has("raises")) {
    if (field.has("outputs")) field.fail("has both \"raises\" and \"outputs\"");
    entry.raises = short_text(field["raises"]);
    if (field.has("raising_line")) entry.raising_line = field["raising_line"].count();
    return entry;
  }
  entry.form = field["form"].count();
  field["outputs"].for_each(
      [&](const Field& output) { entry.outputs.push_back(read_output(output)); });
  return entry;
}

}  // namespace

std::vector<Entry> parse_index(std::string_view text) {
  const Document document(text, kIndex);
  const Field root = document.root();
  const Field listed = root["entries"];
  if (listed.json().size() > kMostEntries)
    listed.fail(fmt::format("has more than {} items", kMostEntries));
  std::vector<Entry> entries;
  listed.for_each([&](const Field& entry) { entries.push_back(read_entry(entry)); });
  return entries;
}

std::int64_t bytes_of(DType dtype, const std::vector<std::int64_t>& shape) {
  std::int64_t bytes = size_in_bytes(dtype);
  for (const std::int64_t extent : shape) bytes *= extent;
  return bytes;
}

}  // namespace levada::capture
