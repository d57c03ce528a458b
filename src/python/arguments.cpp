#include "python/arguments.hpp"

#include "python/numpy_api.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

PyObject* look_up(PyObject* dict, PyObject* name) {
  return dict == nullptr ? nullptr : PyDict_GetItem(dict, name);
}

PyObject* default_of(PyObject* function, Py_ssize_t from_end, PyObject* name) {
  if (from_end <= 0) return look_up(PyFunction_GET_KW_DEFAULTS(function), name);
  PyObject* defaults = PyFunction_GET_DEFAULTS(function);
  if (defaults == nullptr || from_end > Py_SIZE(defaults)) return nullptr;
  return PyTuple_GET_ITEM(defaults, Py_SIZE(defaults) - from_end);
}

}  // namespace

nb::object bind_arguments(PyObject* function, PyObject* positional, PyObject* keywords) {
  if (function == nullptr) return {};
  const nb::object held = nb::borrow(PyFunction_GET_CODE(function));
  auto* code = reinterpret_cast<PyCodeObject*>(held.ptr());
  const Py_ssize_t given = Py_SIZE(positional);
  if ((code->co_flags & (CO_VARARGS | CO_VARKEYWORDS)) != 0 || given > code->co_argcount) return {};

  const Py_ssize_t count = code->co_argcount + code->co_kwonlyargcount;
  nb::object bound = checked(PyTuple_New(count));
  Py_ssize_t unused = keywords == nullptr ? 0 : PyDict_GET_SIZE(keywords);
  for (Py_ssize_t n = 0; n < count; ++n) {
    // The parameters come first among these names. `PyCode_GetVarnames` would copy them all.
    PyObject* name = PyTuple_GET_ITEM(code->co_localsplusnames, n);
    PyObject* value = n < given ? PyTuple_GET_ITEM(positional, n) : nullptr;
    if (value == nullptr && unused > 0 && n >= code->co_posonlyargcount) {
      value = look_up(keywords, name);
      if (value != nullptr) --unused;
    }
    if (value == nullptr) value = default_of(function, code->co_argcount - n, name);
    if (value == nullptr) return {};
    PyTuple_SET_ITEM(bound.ptr(), n, Py_NewRef(value));
  }
  return unused == 0 ? bound : nb::object();
}

}  // namespace levada::python
