#include "python/scalars.hpp"

#include <numpy/arrayscalars.h>

#include <cstddef>
#include <cstring>

namespace nb = nanobind;

namespace levada::python {
namespace {

constexpr std::size_t kNumPyValueOffset = offsetof(PyBoolScalarObject, obval);
static_assert(offsetof(PyCDoubleScalarObject, obval) == kNumPyValueOffset);

nb::object numpy_scalar(PyArray_Descr* dtype, levada_cell cell) {
  return checked(PyArray_Scalar(&cell, dtype, nullptr));
}

}  // namespace

std::optional<ScalarType> ScalarType::of(PyTypeObject* type) {
  if (type == &PyBool_Type) return ScalarType(Kind::Bool, type);
  if (type == &PyLong_Type) return ScalarType(Kind::Int, type);
  if (type == &PyFloat_Type) return ScalarType(Kind::Float, type);
  if (type == &PyComplex_Type) return ScalarType(Kind::Complex, type);
  for (const int number : {NPY_BOOL, NPY_BYTE, NPY_UBYTE, NPY_SHORT, NPY_USHORT, NPY_INT, NPY_UINT,
                           NPY_LONG, NPY_ULONG, NPY_LONGLONG, NPY_ULONGLONG, NPY_HALF, NPY_FLOAT,
                           NPY_DOUBLE, NPY_CFLOAT, NPY_CDOUBLE}) {
    PyArray_Descr* dtype = PyArray_DescrFromType(number);
    Py_DECREF(dtype);  // The built-in ones are static.
    if (dtype->typeobj == type) return ScalarType(Kind::NumPy, type, dtype);
  }
  return std::nullopt;
}

bool ScalarType::store(PyObject* object, levada_cell& cell) const {
  if (Py_TYPE(object) != type_) return false;
  int overflow = 0;
  switch (kind_) {
    case Kind::Bool:
      *reinterpret_cast<unsigned char*>(&cell) = object == Py_True;
      break;
    case Kind::Int:
      cell.integer = PyLong_AsLongAndOverflow(object, &overflow);
      break;
    case Kind::Float:
      cell.parts[0] = PyFloat_AS_DOUBLE(object);
      break;
    case Kind::Complex:
      cell.parts[0] = PyComplex_RealAsDouble(object);
      cell.parts[1] = PyComplex_ImagAsDouble(object);
      break;
    case Kind::NumPy:
      std::memcpy(&cell, reinterpret_cast<char*>(object) + kNumPyValueOffset,
                  PyDataType_ELSIZE(dtype_));
      break;
  }
  return overflow == 0;
}

nb::object ScalarType::load(const levada_cell& cell) const {
  switch (kind_) {
    case Kind::Bool:
      return nb::bool_(*reinterpret_cast<const unsigned char*>(&cell) != 0);
    case Kind::Int:
      return checked(PyLong_FromLong(cell.integer));
    case Kind::Float:
      return checked(PyFloat_FromDouble(cell.parts[0]));
    case Kind::Complex:
      return checked(PyComplex_FromDoubles(cell.parts[0], cell.parts[1]));
    case Kind::NumPy:
      break;
  }
  return numpy_scalar(dtype_, cell);
}

nb::object python_number(ir::DType dtype, const levada_cell& cell) {
  const std::string_view name = ir::name(dtype);
  const nb::object descriptor = nb::handle(reinterpret_cast<PyObject*>(&PyArrayDescr_Type))(
      nb::str(name.data(), name.size()));
  return numpy_scalar(reinterpret_cast<PyArray_Descr*>(descriptor.ptr()), cell).attr("item")();
}

}  // namespace levada::python
