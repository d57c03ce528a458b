#include "python/description.hpp"

#include <fmt/core.h>

#include "ir/dtype.hpp"

namespace nb = nanobind;

namespace levada::python {

Description::Description(nb::handle tuple, nb::list& kept, int depth)
    : tuple_(tuple), kept_(kept), depth_(depth) {
  constexpr int kDeepest = 200;
  if (depth > kDeepest) {
    throw nb::value_error(fmt::format("a description nests more than {} deep", kDeepest).c_str());
  }
  if (!PyTuple_CheckExact(tuple.ptr()) || nb::len(tuple) == 0 || !PyUnicode_Check(field(0).ptr())) {
    refuse("is not a tuple that starts with a tag");
  }
  kept.append(tuple);
}

bool Description::is(const char* tag, std::size_t fields) const {
  if (PyUnicode_CompareWithASCIIString(field(0).ptr(), tag) != 0) return false;
  if (nb::len(tuple_) != fields + 1) refuse("has the wrong number of fields");
  return true;
}

void Description::refuse(const char* reason) const {
  throw nb::value_error(fmt::format("{} {}", nb::repr(tuple_).c_str(), reason).c_str());
}

nb::handle Description::field(std::size_t position) const {
  return PyTuple_GET_ITEM(tuple_.ptr(), position);
}

bool Description::flag(std::size_t position) const {
  if (!PyBool_Check(field(position).ptr())) refuse("has a flag that is not a bool");
  return field(position).is(Py_True);
}

PyTypeObject* Description::type(std::size_t position) const {
  if (!field(position).is_type()) refuse("does not give a type");
  return reinterpret_cast<PyTypeObject*>(field(position).ptr());
}

std::size_t Description::below(nb::handle number, std::size_t limit) const {
  std::size_t value = 0;
  if (!nb::try_cast(number, value) || value >= limit) refuse("has a number that is out of range");
  return value;
}

ArrayType Description::array_type() const {
  const auto known = PyUnicode_Check(field(1).ptr())
                         ? ir::dtype_named(nb::borrow<nb::str>(field(1)).c_str())
                         : std::nullopt;
  if (!known || known == ir::DType::Reference) refuse("does not name a supported dtype");
  ArrayType array{nullptr, 0, flag(3)};
  if (!nb::try_cast(field(2), array.rank) || array.rank < 0 || array.rank > NPY_MAXDIMS) {
    refuse("has a rank that NumPy does not allow");
  }
  if (PyArray_DescrConverter(field(1).ptr(), &array.dtype) == NPY_FAIL) throw nb::python_error();
  kept_.append(nb::steal(reinterpret_cast<PyObject*>(array.dtype)));
  return array;
}

}  // namespace levada::python
