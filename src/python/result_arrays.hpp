#pragma once

#include <span>

#include "python/aligned_copies.hpp"
#include "python/description.hpp"
#include "runtime/abi.h"

namespace levada::python {

struct ArrayForm {
  ArrayType type;
  bool may_be_input;
};

/// An array among the operands of a `Return`.
struct ResultArray {
  const ArrayForm* form;
  const levada_cell* cells;  ///< The reference, the extents and the strides.
  nanobind::object object;
  std::ptrdiff_t shift = 0;  ///< See `AlignedCopies`.
};

struct InputArrays {
  std::span<const nanobind::object> objects;
  const AlignedCopies& copies;
};

/// Sets the `object` of each. They take references of their own to the memory that they show.
void make_arrays(std::span<ResultArray> results, const InputArrays& inputs);

}  // namespace levada::python
