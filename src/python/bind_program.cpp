#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "analysis/effects.hpp"
#include "driver/executable.hpp"
#include "driver/explanation.hpp"
#include "driver/pipeline.hpp"
#include "driver/scheduling.hpp"
#include "ir/json.hpp"
#include "ir/json_format.hpp"
#include "ir/text.hpp"
#include "python/bindings.hpp"
#include "python/gil.hpp"
#include "targets/cpu/generate.hpp"
#include "targets/gpu/generate.hpp"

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

std::vector<std::tuple<std::string, bool, bool>> kernels_of(const ir::Program& program) {
  std::vector<gpu::KernelText> kernels;
  gpu::generate(program, nullptr, &kernels);
  std::vector<std::tuple<std::string, bool, bool>> found;
  for (const auto& [source, has_teams, has_scratch] : kernels)
    found.emplace_back(source, has_teams, has_scratch);
  return found;
}

using Integers = std::vector<std::int64_t>;

using Line = std::tuple<std::string, std::uint32_t, std::string>;

using Place = std::tuple<std::string, std::uint32_t>;

std::tuple<std::vector<Line>, std::vector<std::tuple<Place, Place>>> explain(
    const ir::Program& program, bool reorder, const std::string& target, const Integers& integers) {
  const auto place = [&](ir::Location at) { return Place{program.files.at(at.file), at.line}; };
  std::vector<Line> lines;
  std::vector<std::tuple<Place, Place>> fusions;
  for (transform::Remark& remark : driver::explain(program, reorder, {target, integers})) {
    lines.push_back(std::tuple_cat(place(remark.location), std::tuple(std::move(remark.text))));
    if (remark.fused_into) fusions.emplace_back(place(remark.location), place(*remark.fused_into));
  }
  return {lines, fusions};
}

using Names = std::vector<std::string>;

std::tuple<ir::Program, Names, std::string, std::string> tuned(const ir::Program& program,
                                                               bool reorder,
                                                               const std::string& target,
                                                               const Integers& integers,
                                                               bool tests_sizes) {
  driver::Tuned result = driver::optimize_with_winners(
      program, {target, integers}, {.reorder = reorder, .for_device = target != driver::kCpu});
  std::vector<ir::Value>& tests = result.program.functions.front().preconditions;
  if (tests_sizes) tests.insert(tests.end(), result.size_tests.begin(), result.size_tests.end());
  return {std::move(result.program), result.regions, result.stamp, result.origin};
}

/// See `Shape` in _core.pyi.
ir::Form form_from(nb::handle shape) {
  ir::Form form{static_cast<ir::Form::Kind>(
      std::ranges::find(ir::stored::kForms, nb::cast<std::string_view>(shape[0])) -
      ir::stored::kForms.begin())};
  if (form.is_numeric()) {
    form.dtype = ir::dtype_named(nb::cast<std::string_view>(shape[1])).value();
    form.rank = nb::cast<std::size_t>(shape[2]);
  } else if (form.kind == ir::Form::Kind::Literal) {
    form.literal = nb::cast<std::string>(shape[1]);
  } else {
    for (const nb::handle item : shape[1]) form.items.push_back(form_from(item));
  }
  return form;
}

void describe(ir::Program& program, const nb::list& shapes,
              const std::vector<std::size_t>& routines, const std::vector<std::size_t>& handles) {
  for (const nb::handle shape : shapes) program.forms.push_back(form_from(shape));
  std::vector<ir::Parameter>& parameters = program.functions.at(0).parameters;
  for (const std::size_t place : routines) parameters.at(place).role = ir::Role::Routine;
  for (const std::size_t place : handles) parameters.at(place).role = ir::Role::Handle;
}

}  // namespace

void bind_program(nb::module_& module) {
  using ir::Program;
  const WithoutGil without_gil;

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
          [](const Program& program, bool reorder, const std::string& target) {
            return driver::optimize(program,
                                    {.reorder = reorder, .for_device = target != driver::kCpu});
          },
          nb::arg("reorder") = true, nb::arg("target") = "cpu", without_gil)
      .def("scheduled_for", &driver::scheduled_for, nb::arg("target"), without_gil)
      .def("describe", &describe, nb::arg("results"), nb::arg("routines"), nb::arg("handles"))
      .def("tuned", &tuned, nb::arg("reorder"), nb::arg("target"), nb::arg("integers"),
           nb::arg("tests_sizes"), without_gil)
      .def("explain", &explain, nb::arg("reorder"), nb::arg("target"), nb::arg("integers"),
           without_gil)
      .def(
          "generated_code",
          [](const Program& program, const std::string& target) {
            return (target == driver::kCpu ? cpu::generate(program) : gpu::generate(program)).text;
          },
          nb::arg("target") = "cpu", without_gil)
      .def("kernels", &kernels_of, without_gil)
      .def("load", &driver::load, nb::arg("use_cache"), nb::arg("target") = "cpu", without_gil)
      .def("load_for_profile", &driver::load_for_profile, nb::arg("use_cache"), nb::arg("target"),
           nb::arg("description"), without_gil)
      .def("written_parameters", &written_parameter_ids);
}

}  // namespace levada::python
