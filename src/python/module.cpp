
#include "ir/builder.hpp"
#include "python/bindings.hpp"
#include "python/profiling.hpp"
#include "python/text.hpp"
#include "support/error.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

/// A refusal may quote a path or a compiler's output, and neither need be valid UTF-8.
void translate_refusal(const std::exception_ptr& exception, void* type) {
  try {
    std::rethrow_exception(exception);
  } catch (const Refusal& refusal) {
    set_error(static_cast<PyObject*>(type), refusal.what());
  }
}

void bind_exceptions(nb::module_& module) {
  const nb::exception<ir::PathEnded> path_ended(module, "PathEnded");
  const nb::exception<Refusal> refusal(module, "Refusal");
  nb::register_exception_translator(translate_refusal, refusal.ptr());
}

}  // namespace
}  // namespace levada::python

NB_MODULE(_core, module) {
  using namespace levada::python;
  // A daemon thread that is still running at exit holds its variant, which is no leak.
  nb::set_leak_warnings(false);
  bind_exceptions(module);
  bind_system(module);
  bind_devices(module);
  bind_counters(module);
  bind_program(module);
  bind_recipes(module);
  bind_profile(module);
  bind_capture(module);
  bind_drawing(module);
  bind_ir(module);
  bind_array(module);
  bind_tensors(module);
  bind_routines(module);
  bind_calls(module);
  bind_ufunc_loops(module);
  bind_sorting(module);
  bind_replay(module);
  bind_standalone(module);
  bind_sparse(module);
  bind_tuning(module);
}
