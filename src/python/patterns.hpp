#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "python/aligned_copies.hpp"
#include "python/description.hpp"
#include "python/scalars.hpp"
#include "python/short_vector.hpp"
#include "runtime/abi.h"

namespace levada::python {

/// How much of `Inputs` a variant fills.
struct InputCount {
  std::size_t cells = 0;
  std::size_t arrays = 0;
  std::size_t steps = 0;
};

/// What one call supplies.
struct Inputs {
  explicit Inputs(InputCount count)
      : cells(count.cells), arrays(count.arrays), found(count.steps) {}

  ShortVector<levada_cell, 128> cells;
  ShortVector<nanobind::object, 32> arrays;
  /// What each step found, or null. Held, since another thread may drop it during the run.
  ShortVector<nanobind::object, 96> found;
  AlignedCopies copies;
};

/// See `Pattern` in _core.pyi.
struct Pattern {
  struct Sized {
    PyTypeObject* type;
    std::size_t length;
  };
  struct Keys {
    PyObject* tuple;
  };
  struct Object {
    PyTypeObject* type;
    std::vector<std::size_t> others;
  };
  struct Function {
    PyObject* code;
    std::vector<std::size_t> others;
  };
  struct Again {
    std::size_t step;
  };
  struct Same {
    PyObject* object;
  };
  struct Any {
    bool is_lock = false;
  };
  struct Absent {};

  /// It may refer to the first `steps` steps.
  static Pattern parse(const Description& description, std::size_t steps);

  /// Appends to the cells and arrays, perhaps even if it fails. `object` is null for what is not
  /// there.
  bool match(PyObject* object, Inputs& inputs) const;

  std::variant<ArrayType, ScalarType, Sized, Keys, Object, Function, Again, Same, Any, Absent> kind;
};

/// See `Source` in _core.pyi.
struct Source {
  enum class Kind { Argument, Constant, Index, Item, Attribute, Cell, Globals, Closure, Through };

  /// It may refer to the first `steps` steps.
  static Source parse(const Description& description, std::size_t steps);

  /// Null if nothing is there.
  nanobind::object fetch(std::span<PyObject* const> arguments, const Inputs& inputs) const;

  Kind kind;
  std::size_t holder = 0;
  std::size_t position = 0;
  PyObject* key = nullptr;
};

/// Fetches and matches each step in turn, up to the first that fails.
bool follow_steps(std::span<const std::pair<Source, Pattern>> steps,
                  std::span<PyObject* const> arguments, Inputs& inputs);

struct ByteBounds {
  std::intptr_t begin;
  std::intptr_t end;
};

/// The span of bytes that an array reaches.
ByteBounds byte_bounds(PyArrayObject* array);

/// Whether the spans of bytes that two arrays reach have any in common.
bool bounds_overlap(PyArrayObject* first, PyArrayObject* second);

}  // namespace levada::python
