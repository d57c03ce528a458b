#include "measure/capture/matching.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "driver/scheduling.hpp"
#include "support/error.hpp"

namespace levada::capture {
namespace {

using ir::Form;

std::string describe(std::string_view name, ir::DType dtype, std::optional<std::size_t> rank,
                     bool is_routine) {
  if (rank) return fmt::format("the {} array {:?} of rank {}", ir::name(dtype), name, *rank);
  return fmt::format("the {} {} {:?}", ir::name(dtype), is_routine ? "routine" : "scalar", name);
}

void match_inputs(const std::vector<Input>& inputs, const std::vector<driver::Argument>& wanted) {
  if (inputs.size() != wanted.size()) {
    throw Refusal(
        fmt::format("it has {} inputs, and the program takes {}", inputs.size(), wanted.size()));
  }
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    const Input& input = inputs[place];
    const driver::Argument& argument = wanted[place];
    const std::string given = describe(
        input.name, input.dtype,
        input.kind == Input::Kind::Array ? std::optional(input.shape.size()) : std::nullopt,
        input.kind == Input::Kind::Routine);
    const std::string taken =
        describe(argument.name, argument.dtype, argument.rank, argument.role == ir::Role::Routine);
    if (given != taken)
      throw Refusal(fmt::format("input {} is {}, and the program takes {}", place, given, taken));
  }
}

bool is_flat_tuple(const Form& form) {
  return form.kind == Form::Kind::Tuple && std::ranges::all_of(form.items, [](const Form& item) {
           return item.kind == Form::Kind::Scalar || item.kind == Form::Kind::Array;
         });
}

void match_outputs(const std::vector<Output>& outputs, const std::vector<Form>& items) {
  if (outputs.size() != items.size()) {
    throw Refusal(
        fmt::format("it has {} outputs, and the program gives {}", outputs.size(), items.size()));
  }
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    const Output& output = outputs[place];
    if (output.dtype != items[place].dtype || output.stored.shape.size() != items[place].rank) {
      throw Refusal(fmt::format("output {} is {} of rank {}, and the program gives {} of rank {}",
                                place, name(output.dtype), output.stored.shape.size(),
                                name(items[place].dtype), items[place].rank));
    }
  }
}

}  // namespace

std::vector<driver::Argument> arguments_of_region(const ir::Program& program) {
  if (driver::scheduling_of(program) != driver::Scheduling::None)
    throw Refusal("the program is scheduled for a target, and not in normal form");
  if (!std::ranges::all_of(program.forms, is_flat_tuple))
    throw Refusal("the program does not return tuples of arrays and scalars");
  return driver::arguments_of(program);
}

void require_match(const Entry& entry, const std::vector<driver::Argument>& arguments,
                   const std::vector<Form>& forms) {
  match_inputs(entry.inputs, arguments);
  if (entry.raises) return;
  if (entry.form >= forms.size())
    throw Refusal(fmt::format("the program has no form {}", entry.form));
  match_outputs(entry.outputs, forms[entry.form].items);
}

}  // namespace levada::capture
