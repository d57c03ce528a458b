#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "codegen/functions.hpp"
#include "driver/signature.hpp"
#include "driver/standalone.hpp"
#include "machine/foreign.hpp"
#include "python/bindings.hpp"
#include "python/text.hpp"
#include "targets/cpu/generate.hpp"
#include "targets/cpu/toolchain.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using ir::Program;

nb::str file_at(const Program& program, std::size_t number) {
  return decoded(number < program.files.size() ? program.files[number] : std::string());
}

nb::tuple standalone_code(const Program& program, bool reorder) {
  codegen::Target target = cpu::target();
  target.most_parts = 1;  // Its functions are then static, and meet none of another program's.
  const codegen::CSource source =
      codegen::print_program(driver::for_library(program, reorder), target);
  nb::list failures;
  for (const codegen::FailureSite& site : source.failures) {
    nb::list dtypes;
    for (const ir::DType dtype : site.values) dtypes.append(ir::name(dtype));
    failures.append(nb::make_tuple(decoded(site.kind), decoded(site.message), dtypes,
                                   decoded(site.file), site.line));
  }
  return nb::make_tuple(source.text, failures, source.result_cells);
}

nb::list calls_in(const Program& program) {
  nb::list calls;
  for (const auto& [name, at] : driver::routine_calls(program))
    calls.append(nb::make_tuple(decoded(name), file_at(program, at.file), at.line));
  return calls;
}

nb::list first_writes(const Program& program) {
  nb::list places;
  for (const std::optional<ir::Location>& at : driver::first_writes(program))
    places.append(at ? nb::object(nb::make_tuple(file_at(program, at->file), at->line))
                     : nb::none());
  return places;
}

nb::list preconditions_of(const Program& program) {
  nb::list conditions;
  for (const auto& [words, parameters] : driver::preconditions_of(program)) {
    nb::list named;
    for (const auto& [name, position] : parameters)
      named.append(nb::make_tuple(decoded(name), position));
    conditions.append(nb::make_tuple(decoded(words), named));
  }
  return conditions;
}

void plan_for(const std::optional<std::tuple<int, bool, bool, bool>>& processor) {
  if (!processor) return machine::plan_for(std::nullopt);
  const auto [vector_bytes, has_fma, has_vector_math, is_this_machine] = *processor;
  machine::plan_for(machine::Foreign{vector_bytes, has_fma, has_vector_math, is_this_machine});
}

}  // namespace

void bind_standalone(nb::module_& module) {
  module.attr("ABI_TEXT") = driver::abi_text();
  module.def("plan_for", plan_for, "processor"_a.none());
  module.def("compiler_flags", cpu::compiler_flags, "is_clang"_a);
  module.def("link_libraries", cpu::link_libraries);
  module.def("standalone_code", standalone_code, "program"_a, "reorder"_a);
  module.def("calls_in", calls_in, "program"_a);
  module.def("first_writes", first_writes, "program"_a);
  module.def("preconditions_of", preconditions_of, "program"_a);
  module.def("precondition_finder", driver::precondition_finder, "program"_a);
  module.def(
      "name_of", [](const Program& program) { return decoded(program.functions.at(0).name); },
      "program"_a);
  module.def(
      "file_of", [](const Program& program) { return file_at(program, 0); }, "program"_a);
}

}  // namespace levada::python
