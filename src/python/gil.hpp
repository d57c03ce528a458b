#pragma once

#include <Python.h>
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

}  // namespace levada::python
