#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "analysis/effects.hpp"
#include "driver/executable.hpp"
#include "driver/explanation.hpp"
#include "driver/pipeline.hpp"
#include "ir/json.hpp"
#include "ir/text.hpp"
#include "python/bindings.hpp"
#include "targets/cpu/generate.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

std::vector<std::uint32_t> written_parameter_ids(const ir::Program& program) {
  std::vector<std::uint32_t> ids;
  for (const ir::Container container : analysis::written_parameters(program)) {
    ids.push_back(container.id);
  }
  return ids;
}

using Line = std::tuple<std::string, std::uint32_t, std::string>;

std::vector<Line> explain(const ir::Program& program, bool reorder) {
  std::vector<Line> lines;
  for (transform::Remark& remark : driver::explain(program, reorder)) {
    lines.emplace_back(program.files.at(remark.location.file), remark.location.line,
                       std::move(remark.text));
  }
  return lines;
}

}  // namespace

void bind_program(nb::module_& module) {
  using ir::Program;
  const nb::call_guard<nb::gil_scoped_release> without_gil;

  nb::class_<Program>(module, "Program", nb::is_final())
      .def(nb::init<>())
      .def_prop_ro("next_name", [](const Program& program) { return program.names.next_name; })
      .def("__str__", [](const Program& program) { return ir::to_string(program); })
      .def("to_json", [](const Program& program) { return ir::to_json(program); })
      .def_static(
          "from_json",
          [](const nb::bytes& text) {
            return ir::from_json({text.c_str(), text.size()});
          },
          nb::arg("text"))
      .def(
          "optimized",
          [](const Program& program, bool reorder) { return driver::optimize(program, {reorder}); },
          nb::arg("reorder") = true, without_gil)
      .def("explain", &explain, nb::arg("reorder"), without_gil)
      .def(
          "generated_code", [](const Program& program) { return cpu::generate(program).text; },
          without_gil)
      .def("load", &driver::load, nb::arg("use_cache"), without_gil)
      .def("written_parameters", &written_parameter_ids);
}

}  // namespace levada::python
