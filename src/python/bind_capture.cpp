#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "driver/capture/instrument.hpp"
#include "driver/regions/fingerprint.hpp"
#include "python/bindings.hpp"
#include "python/capturing.hpp"
#include "python/gil.hpp"
#include "python/text.hpp"
#include "runtime/capture/recorder.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using runtime::capture::Folder;
using runtime::capture::Plan;
using runtime::capture::Recorder;
using runtime::capture::Scope;

std::pair<ir::Program, Plan> instrumented(const ir::Program& normal, const std::string& function,
                                          bool by_region, const std::string& target, bool reorder,
                                          std::uint32_t first_line, const driver::Labels& labels) {
  const Scope scope = by_region ? Scope::Region : Scope::Function;
  auto [program, regions] = driver::instrument_for_capture(normal, scope, first_line, labels);
  return {std::move(program), Plan{function, scope, target, reorder, std::move(regions)}};
}

/// The program's own exceptions are those that a replay can raise again.
nb::object record(Folder& folder, const Plan& plan, std::int64_t call, double patience,
                  const nb::callable& run, const nb::callable& line_of, nb::list warnings) {
  Recorder recorder(folder, plan, call, patience);
  const auto tell = [&] {
    for (const std::string& warning : recorder.warnings()) warnings.append(decoded(warning));
  };
  try {
    nb::object result = call_python(run);
    tell();
    return result;
  } catch (const nb::python_error& error) {
    const std::string name = encoded(nb::str(error.type().attr("__name__")));
    const auto line = nb::cast<std::optional<std::uint32_t>>(line_of(error.value()));
    line ? recorder.record_failure({name, *line})
         : recorder.drop_open_region("it ended with " + name);
    tell();
    throw;
  }
}

}  // namespace

void bind_capture(nb::module_& module) {
  const WithoutGil without_gil;
  const nb::class_<Plan> plan(module, "CapturePlan", nb::is_final());
  nb::class_<Folder>(module, "CaptureFolder", nb::is_final())
      .def(
          "__init__",
          [](Folder* self, const nb::str& path, std::optional<std::uint64_t> most_bytes) {
            new (self) Folder(encoded(path), most_bytes);
          },
          "path"_a, "most_bytes"_a.none())
      .def("record", &record, "plan"_a, "call"_a, "patience"_a, "run"_a, "line_of"_a, "warnings"_a)
      .def("close", &Folder::close, without_gil);
  nb::borrow<nb::class_<ir::Program>>(nb::type<ir::Program>())
      .def("instrumented", &instrumented, "function"_a, "by_region"_a, "target"_a, "reorder"_a,
           "first_line"_a, "labels"_a, without_gil)
      .def("fingerprint",
           [](const ir::Program& normal) { return driver::fingerprint(normal.functions.at(0)); });
  module.attr("CAPTURE_HOOK") = reinterpret_cast<std::uintptr_t>(&runtime::capture::hook);
  module.def(
      "set_capturing", [](bool is_on) { is_capturing = is_on; }, "is_on"_a);
}

}  // namespace levada::python
