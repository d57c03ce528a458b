#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "python/description.hpp"
#include "python/scalars.hpp"
#include "python/short_vector.hpp"
#include "runtime/abi.h"

namespace levada::python {

/// How much of `Inputs` some patterns fill.
struct InputCount {
  std::size_t cells = 0;
  std::size_t arrays = 0;
};

/// The arguments of one run.
struct Inputs {
  explicit Inputs(InputCount count) : cells(count.cells), arrays(count.arrays) {}

  ShortVector<levada_cell, 128> cells;
  /// Held, because another thread may drop them from their list or module during the run.
  ShortVector<nanobind::object, 32> arrays;
};

/// See `Pattern` in _core.pyi.
struct Pattern {
  struct Items {
    PyTypeObject* type;
    std::vector<Pattern> patterns;
  };
  struct Same {
    PyObject* object;
  };
  struct Absent {};

  static Pattern parse(const Description& description);

  void count(InputCount& total) const;
  /// Appends to `inputs`, perhaps even if it fails. `object` is null for what is not there.
  bool match(PyObject* object, Inputs& inputs) const;

  std::variant<ArrayType, ScalarType, Items, Same, Absent> kind;
};

/// See `Source` in _core.pyi.
struct Source {
  enum class Kind { Item, Cell, Attribute };

  static Source parse(const Description& description);

  /// Null if nothing is there.
  nanobind::object fetch() const;

  Kind kind;
  PyObject* holder;
  PyObject* key;
};

/// Whether the spans of bytes that two arrays reach have any in common.
bool bounds_overlap(PyArrayObject* first, PyArrayObject* second);

}  // namespace levada::python
