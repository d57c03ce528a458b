#pragma once

#include <cstddef>
#include <span>
#include <variant>
#include <vector>

#include "python/description.hpp"
#include "python/result_arrays.hpp"
#include "python/scalars.hpp"
#include "runtime/abi.h"

namespace levada::python {

/// See `Form` in _core.pyi.
struct Form {
  struct Tuple {};
  struct List {};
  struct Call {
    PyObject* function;
  };
  struct Same {
    PyObject* object;
  };
  struct Found {
    std::size_t step;
  };
  struct Choice {};
  struct Arrays {
    ArrayForm each;
  };

  static Form parse(const Description& description);

  /// Puts a `Return`'s operands together. Whatever happens, it releases the references among them.
  nanobind::object build(const levada_cell* operands, const InputArrays& input_arrays,
                         std::span<const nanobind::object> found) const;

  std::variant<ArrayForm, ScalarType, Tuple, List, Call, Same, Found, Choice, Arrays> kind;
  std::vector<Form> parts = {};
  /// Both count those of the parts too.
  std::size_t cells = 0;
  std::size_t arrays = 0;
};

}  // namespace levada::python
