#include <nanobind/stl/string.h>

#include "measure/capture/program_digest.hpp"
#include "python/bindings.hpp"

namespace nb = nanobind;

namespace levada::python {

void bind_replay(nb::module_& module) {
  module.def(
      "program_digest",
      [](const nb::bytes& text) {
        return capture::program_digest({text.c_str(), text.size()});
      },
      nb::arg("text"));
}

}  // namespace levada::python
