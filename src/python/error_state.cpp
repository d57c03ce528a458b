#include "python/error_state.hpp"

#include <nanobind/nanobind.h>

#include <utility>

namespace nb = nanobind;

namespace levada::python {
namespace {

// NumPy keeps its settings in a context variable, as an immutable object that it replaces.
PyObject* variable = nullptr;
PyObject* last_settings = nullptr;  // owned, so that its address is not used again
bool last_answer = false;

bool ask_numpy() {
  for (const nb::handle mode : nb::module_::import_("numpy").attr("geterr")().attr("values")()) {
    if (!mode.equal(nb::str("ignore")) && !mode.equal(nb::str("warn"))) return true;
  }
  return false;
}

}  // namespace

void set_up_error_state() {
  nb::object found = nb::module_::import_("numpy._core.umath").attr("_extobj_contextvar");
  variable = found.release().ptr();
}

bool numpy_traps_errors() {
  PyObject* current = nullptr;
  if (PyContextVar_Get(variable, nullptr, &current) < 0) throw nb::python_error();
  nb::object settings = nb::steal(current);
  if (current == last_settings) return last_answer;
  const bool answer = ask_numpy();
  last_answer = answer;
  // Last, since releasing the old settings can run code that lets another thread in.
  Py_XDECREF(std::exchange(last_settings, settings.release().ptr()));
  return answer;
}

}  // namespace levada::python
