#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace levada::python {

/// Runs a function that takes the GIL. Once the interpreter is shutting down, that ends a daemon
/// thread by unwinding it, which would run our destructors without the GIL. It waits instead.
template <class Take>
auto take_gil(Take take) {
  try {
    return take();
  } catch (...) {
    while (true) pause();
  }
}

/// Holds the GIL, on any thread.
class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = take_gil(PyGILState_Ensure);
};

/// For `nanobind::gil_scoped_release`, in whose destructor that unwinding aborts the process.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    take_gil([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

using WithoutGil = nanobind::call_guard<ReleasedGil>;

/// For Python code that runs for long, and so gives up the GIL and takes it again.
nanobind::object call_python(nanobind::handle function, const auto&... arguments) {
  PyObject* result = take_gil(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

}  // namespace levada::python
