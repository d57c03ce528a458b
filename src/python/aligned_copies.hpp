#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "python/numpy_api.hpp"
#include "runtime/abi.h"

namespace levada::python {

/// Stands in for one call's unaligned arrays, as those that arrive over a network often are.
/// Compiled code counts on alignment, so it reads copies. It must not write them.
class AlignedCopies {
 public:
  AlignedCopies() = default;
  AlignedCopies(const AlignedCopies&) = delete;
  AlignedCopies& operator=(const AlignedCopies&) = delete;
  ~AlignedCopies();

  /// `cell` has the reference to `array`, which is the call's array number `position`.
  void want(std::size_t position, PyArrayObject* array, levada_cell& cell);
  bool is_empty() const { return wanted_.empty(); }
  /// Points the cells at copies. Does nothing and fails unless all are among `unwritten`.
  bool make(std::span<const std::size_t> unwritten);
  /// The bytes from an address in what the code read, to the same element of the caller's array.
  std::ptrdiff_t shift(std::size_t position) const;

 private:
  struct Wanted {
    std::size_t position;
    PyArrayObject* array;
    levada_cell* cell;
    levada_owner buffer = 0;
    std::ptrdiff_t shift = 0;
  };
  std::vector<Wanted> wanted_;
};

}  // namespace levada::python
