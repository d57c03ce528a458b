#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "driver/scheduling.hpp"
#include "driver/signature.hpp"
#include "ir/json_format.hpp"
#include "measure/capture/reader.hpp"
#include "python/bindings.hpp"
#include "python/text.hpp"
#include "runtime/capture/program_digest.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

template <class Item>
nb::list each(const std::vector<Item>& items, nb::tuple (*convert)(const Item&)) {
  nb::list converted;
  for (const Item& item : items) converted.append(convert(item));
  return converted;
}

nb::tuple argument_tuple(const driver::Argument& argument) {
  return nb::make_tuple(decoded(argument.name), ir::name(argument.dtype), argument.rank,
                        argument.role == ir::Role::Routine);
}

nb::tuple form_tuple(const ir::Form& form) {
  return nb::make_tuple(ir::stored::spelling(ir::stored::kForms, form.kind), ir::name(form.dtype),
                        form.rank, each(form.items, form_tuple), decoded(form.literal));
}

nb::list forms_of(const ir::Program& program) {
  driver::require_forms(program);
  return each(program.forms, form_tuple);
}

nb::tuple stored_tuple(const capture::Stored& stored) {
  return nb::make_tuple(stored.file, stored.shape, stored.header_bytes);
}

nb::tuple input_tuple(const capture::Input& input) {
  constexpr std::array kKinds{"array", "scalar", "routine"};
  return nb::make_tuple(ir::stored::spelling(kKinds, input.kind), input.name, ir::name(input.dtype),
                        input.shape, input.strides, input.buffer, input.offset, input.value,
                        input.stored ? nb::object(stored_tuple(*input.stored)) : nb::none());
}

nb::tuple output_tuple(const capture::Output& output) {
  return nb::make_tuple(output.name, ir::name(output.dtype), stored_tuple(output.stored),
                        output.is_written);
}

nb::dict entry_dict(capture::Reader& reader, std::size_t number) {
  const capture::Entry& entry = reader.entry(number);
  nb::dict fields;
  fields["function"] = entry.function;
  fields["scope"] = entry.scope;
  fields["node"] = entry.node;
  fields["call"] = entry.call;
  fields["file"] = entry.file;
  fields["lines"] = entry.lines;
  fields["target"] = entry.target;
  fields["reorder"] = entry.reorder;
  fields["bytes"] = entry.bytes;
  fields["raises"] = entry.raises;
  fields["raising_line"] = entry.raising_line;
  fields["program"] = reader.program(number);
  fields["program_digest"] = entry.program_digest;
  fields["inputs"] = each(entry.inputs, input_tuple);
  fields["buffers"] = entry.buffers;
  fields["form"] = entry.form;
  fields["outputs"] = each(entry.outputs, output_tuple);
  fields["processor"] = nb::none();
  if (const std::optional<machine::Foreign>& processor = entry.processor) {
    fields["processor"] = nb::make_tuple(processor->vector_bytes, processor->has_fma,
                                         processor->has_vector_math, processor->is_this_machine);
  }
  return fields;
}

void bind_stored_programs(nb::module_& module) {
  using ir::Program;
  module.attr("MOST_PROGRAM_BYTES") = ir::stored::kMostBytes;
  module.def(
      "arguments_of",
      [](const Program& program) { return each(driver::arguments_of(program), argument_tuple); },
      "program"_a);
  module.def("arrays_written", driver::arrays_written, "program"_a);
  module.def("arrays_apart", driver::arrays_apart, "program"_a);
  module.def("forms_of", forms_of, "program"_a);
  module.def("unmet_precondition", driver::unmet_precondition, "program"_a, "scalars"_a);
  module.def(
      "scheduling_of",
      [](const Program& program) {
        constexpr std::array kWords{"none", "cpu", "device"};
        return ir::stored::spelling(kWords, driver::scheduling_of(program));
      },
      "program"_a);
}

}  // namespace

void bind_replay(nb::module_& module) {
  bind_stored_programs(module);
  module.def(
      "program_digest",
      [](const nb::bytes& text) {
        return runtime::capture::program_digest({text.c_str(), text.size()});
      },
      "text"_a);
  nb::class_<capture::Reader>(module, "CaptureReader", nb::is_final())
      .def(
          "__init__",
          [](capture::Reader* self, const nb::bytes& folder) {
            new (self) capture::Reader(std::string(folder.c_str(), folder.size()));
          },
          "folder"_a)
      .def("__len__", &capture::Reader::size)
      .def("entry", entry_dict, "number"_a);
}

}  // namespace levada::python
