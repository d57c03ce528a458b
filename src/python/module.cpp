#include "ir/builder.hpp"
#include "python/bindings.hpp"
#include "support/error.hpp"

NB_MODULE(_core, module) {
  using namespace levada;

  const nanobind::exception<Refusal> refusal(module, "Refusal");
  const nanobind::exception<ir::PathEnded> path_ended(module, "PathEnded");

  python::bind_program(module);
  python::bind_ir(module);
  python::bind_array(module);
  python::bind_calls(module);
}
