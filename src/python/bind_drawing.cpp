#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ir/drawing.hpp"
#include "python/bindings.hpp"
#include "python/gil.hpp"

namespace nb = nanobind;

namespace levada::python {

void bind_drawing(nb::module_& module) {
  using Captions = std::vector<std::pair<std::uint32_t, std::string>>;
  module.def(
      "to_dot",
      [](const ir::Program& program, const Captions& captions) {
        std::vector<ir::Highlight> highlights;
        for (const auto& [node, caption] : captions)
          highlights.push_back({ir::NodeId{node}, caption});
        return ir::to_dot(program, highlights);
      },
      nb::arg("program"), nb::arg("captions"), WithoutGil());
}

}  // namespace levada::python
