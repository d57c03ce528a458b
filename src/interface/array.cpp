#include "levada/array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "interface/elements.hpp"

namespace levada {

using interface::to_ir;

Array::Array(DType dtype, const void* data, Sizes shape, Sizes strides, bool is_writable,
             std::shared_ptr<const void> owner)
    : dtype_(dtype),
      is_writable_(is_writable),
      data_(data),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      owner_(std::move(owner)) {
  if (shape_.size() != strides_.size()) {
    throw std::invalid_argument(
        fmt::format("an array has {} extents and {} strides", shape_.size(), strides_.size()));
  }
  if (std::ranges::any_of(shape_, [](std::int64_t extent) { return extent < 0; }))
    throw std::invalid_argument("an array has a negative extent");
  const auto [begin, end] = interface::bounds_of(*this);
  if (begin == end) return;
  if (data == nullptr) throw std::invalid_argument("an array has elements, and its data is null");
  if (begin % ir::size_in_bytes(ir::real_part(to_ir(dtype))) != 0)
    throw std::invalid_argument("an array's data is not aligned for its type");
}

Array::Sizes Array::strides_in_c_order(const Sizes& shape) {
  Sizes strides(shape.size());
  std::uint64_t stride = 1;  // It wraps only for an array that is refused, or has no elements.
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

void Array::require(DType dtype, bool writes) const {
  if (dtype != dtype_) {
    throw std::invalid_argument(
        fmt::format("the array holds {}, not {}", ir::name(to_ir(dtype_)), ir::name(to_ir(dtype))));
  }
  if (writes && !is_writable_)
    throw std::invalid_argument("the array is read-only; ask for const elements");
}

}  // namespace levada
