#pragma once

#include <cstdint>
#include <optional>

#include "ir/dtype.hpp"
#include "python/numpy_api.hpp"
#include "runtime/abi.h"

namespace levada::python {

/// A Python or NumPy number type, and how its values pass through a cell.
class ScalarType {
 public:
  /// Nothing if compiled code has no such type.
  static std::optional<ScalarType> of(PyTypeObject* type);

  /// False if `object` is not of exactly this type, or is an int that needs more than 64 bits.
  bool store(PyObject* object, levada_cell& cell) const;
  nanobind::object load(const levada_cell& cell) const;

 private:
  enum class Kind : std::uint8_t { Bool, Int, Float, Complex, NumPy };

  ScalarType(Kind kind, PyTypeObject* type, PyArray_Descr* dtype = nullptr)
      : kind_(kind), type_(type), dtype_(dtype) {}

  Kind kind_;
  PyTypeObject* type_;
  PyArray_Descr* dtype_;
};

/// The Python bool, int, float or complex for a cell that holds a `dtype`.
nanobind::object python_number(ir::DType dtype, const levada_cell& cell);

}  // namespace levada::python
