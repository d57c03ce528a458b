#include <algorithm>
#include <cstdint>

#include "measure/capture/index.hpp"
#include "support/error.hpp"

using namespace levada;

namespace {

bool lies_in_its_buffer(const capture::Input& array, const capture::Entry& entry) {
  if (capture::bytes_of(array.dtype, array.shape) == 0) return true;
  std::int64_t first = array.offset;
  std::int64_t last = array.offset;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const std::int64_t reach = (array.shape[axis] - 1) * array.strides.at(axis);
    first += std::min<std::int64_t>(reach, 0);
    last += std::max<std::int64_t>(reach, 0);
  }
  return first >= 0 && last + size_in_bytes(array.dtype) <= entry.buffers.at(array.buffer) &&
         array.offset % size_in_bytes(real_part(array.dtype)) == 0;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  for (const auto& entry : capture::parse_index({reinterpret_cast<const char*>(data), size})) {
    for (const capture::Input& input : entry.inputs) {
      if (input.kind == capture::Input::Kind::Array && !lies_in_its_buffer(input, entry))
        __builtin_trap();
    }
  }
  return 0;
} catch (const Refusal&) {
  return 0;
}
