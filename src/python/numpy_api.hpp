#pragma once

// NumPy's C API. One file defines LEVADA_IMPORTS_NUMPY and fills the table that the others share.
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL levada_numpy_api
#ifndef LEVADA_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif

#include <nanobind/nanobind.h>
#include <numpy/arrayobject.h>

namespace levada::python {

inline PyArrayObject* as_array(nanobind::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

/// Takes over the new reference that a C API function returned, or throws its error.
inline nanobind::object checked(PyObject* result) {
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

}  // namespace levada::python
