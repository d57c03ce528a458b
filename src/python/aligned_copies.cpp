#include "python/aligned_copies.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "python/patterns.hpp"
#include "runtime/buffers.hpp"

namespace levada::python {

AlignedCopies::~AlignedCopies() {
  for (const Wanted& each : wanted_) runtime::release(each.buffer);
}

void AlignedCopies::want(std::size_t position, PyArrayObject* array, levada_cell& cell) {
  wanted_.push_back({position, array, &cell});
}

bool AlignedCopies::make(std::span<const std::size_t> unwritten) {
  const auto is_unwritten = [&](const Wanted& each) {
    return std::ranges::find(unwritten, each.position) != unwritten.end();
  };
  if (!std::ranges::all_of(wanted_, is_unwritten)) return false;
  for (Wanted& each : wanted_) {
    // An array that is passed twice must still be found to be itself.
    const Wanted& first = *std::ranges::find(wanted_, each.array, &Wanted::array);
    if (&first == &each) {
      const auto [begin, end] = byte_bounds(each.array);
      each.buffer = runtime::allocate(end - begin, 0);
      if (each.buffer == 0) throw std::bad_alloc();
      const auto* original = reinterpret_cast<const void*>(begin);
      const void* copy = std::memcpy(runtime::buffer_data(each.buffer), original, end - begin);
      each.shift = begin - reinterpret_cast<std::intptr_t>(copy);
    }
    each.shift = first.shift;
    each.cell->reference.address = PyArray_BYTES(each.array) - each.shift;
  }
  return true;
}

std::ptrdiff_t AlignedCopies::shift(std::size_t position) const {
  const auto found = std::ranges::find(wanted_, position, &Wanted::position);
  return found != wanted_.end() ? found->shift : 0;
}

}  // namespace levada::python
