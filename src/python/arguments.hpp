#pragma once

#include <nanobind/nanobind.h>

namespace levada::python {

/// The values of a Python function's parameters in a call, as a tuple, with its present defaults.
/// Null if `function` is null or variadic, or if the call is not plainly right: Python's own
/// matching is slower, but knows every case and words the errors.
nanobind::object bind_arguments(PyObject* function, PyObject* positional, PyObject* keywords);

}  // namespace levada::python
