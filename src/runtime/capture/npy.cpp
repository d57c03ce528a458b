#include "runtime/capture/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "support/files.hpp"

namespace levada::runtime::capture {
namespace {

using namespace std::string_view_literals;

static_assert(std::endian::native == std::endian::little);

std::string header_of(const Strided& array) {
  constexpr std::string_view kMagic = "\x93NUMPY\x01\x00"sv;
  constexpr std::size_t kAlignment = 64;
  // The letter of each kind is the first of its name.
  std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  array.item_bytes == 1 ? '|' : '<', array.dtype.front(), array.item_bytes,
                  fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  text.append(kAlignment - 1 - (kMagic.size() + 2 + text.size()) % kAlignment, ' ') += '\n';
  return fmt::format("{}{}{}{}", kMagic, static_cast<char>(text.size() & 0xFFU),
                     static_cast<char>(text.size() >> 8U), text);
}

/// Writes long runs as they lie, and gathers short ones.
class Writer {
 public:
  Writer(const File& file, const Strided& array)
      : file_(file), array_(array), outer_axes_(array.shape.size()), run_(array.item_bytes) {
    for (; outer_axes_ > 0; --outer_axes_) {
      const std::int64_t extent = array.shape[outer_axes_ - 1];
      if (extent != 1 && array.strides[outer_axes_ - 1] != run_) break;
      run_ *= extent;
    }
  }

  void write() {
    write(array_.data, 0);
    file_.append(gathered_);
  }

 private:
  static constexpr std::int64_t kBlock = 1 << 20;

  void write(const std::byte* data, std::size_t axis) {
    if (axis < outer_axes_) {
      for (std::int64_t step = 0; step < array_.shape[axis]; ++step)
        write(data + step * array_.strides[axis], axis + 1);
      return;
    }
    const std::string_view run(reinterpret_cast<const char*>(data), run_);
    if (run_ >= kBlock) return file_.append(run);
    if (std::ssize(gathered_.append(run)) < kBlock) return;
    file_.append(gathered_);
    gathered_.clear();
  }

  const File& file_;
  const Strided& array_;
  std::size_t outer_axes_;
  std::int64_t run_;  ///< The bytes that the other axes cover without a gap.
  std::string gathered_;
};

}  // namespace

std::uint64_t npy_bytes(const Strided& array) {
  return header_of(array).size() + std::accumulate(array.shape.begin(), array.shape.end(),
                                                   static_cast<std::uint64_t>(array.item_bytes),
                                                   std::multiplies<>());
}

void write_npy(const std::filesystem::path& path, const Strided& array) {
  const File file = File::create(path);
  file.append(header_of(array));
  if (std::ranges::count(array.shape, 0) == 0) Writer(file, array).write();
}

}  // namespace levada::runtime::capture
