#include "interface/arguments.hpp"

#include <fmt/format.h>

#include "driver/signature.hpp"
#include "interface/elements.hpp"
#include "runtime/buffers.hpp"
#include "runtime/pairwise_sum.hpp"
#include "support/error.hpp"

namespace levada::interface {
namespace {

void* routine_named(const std::string& name) {
  if (name == "levada:pairwise_sum_float32")
    return reinterpret_cast<void*>(runtime::pairwise_sum<float>);
  if (name == "levada:pairwise_sum_float64")
    return reinterpret_cast<void*>(runtime::pairwise_sum<double>);
  throw Refusal(fmt::format(
      "it calls {:?}, which only Python has; do that in the caller, or write it as loops", name));
}

[[noreturn]] void refuse(const Parameter& parameter, const Value& given) {
  const std::string wanted =
      parameter.rank ? array_in_words(parameter.dtype, *parameter.rank)
                     : fmt::format("a number that fits in {}", ir::name(to_ir(parameter.dtype)));
  throw std::invalid_argument(
      fmt::format("{:?} must be {}, not {}", parameter.name, wanted, in_words(given)));
}

void add_array(const Parameter& parameter, const Value& given, Inputs& inputs) {
  const auto* array = std::get_if<Array>(&given);
  if (!array || array->dtype() != parameter.dtype || array->shape().size() != parameter.rank)
    refuse(parameter, given);
  if (parameter.is_written && !array->is_writable()) {
    throw std::invalid_argument(
        fmt::format("{:?} is read-only, and the program writes to it", parameter.name));
  }
  const levada_owner owner = runtime::input_owner(inputs.arrays.size());
  inputs.cells.push_back({.reference = {owner, const_cast<void*>(array->address())}});
  for (const std::int64_t extent : array->shape()) inputs.cells.push_back({.integer = extent});
  for (const std::int64_t stride : array->strides()) inputs.cells.push_back({.integer = stride});
  inputs.arrays.push_back(array);
}

bool may_overlap(const Array& first, const Array& second) {
  const Bounds one = bounds_of(first);
  const Bounds other = bounds_of(second);
  return std::max(one.begin, other.begin) < std::min(one.end, other.end);
}

ir::Value literal_in(const levada_cell& cell, ir::DType dtype) {
  if (ir::is_whole(dtype)) return ir::integer(cell.integer, dtype);
  const levada_cell pair = cell_of(number_in(cell, from_ir(dtype)), DType::Complex128).value();
  return ir::floating({pair.parts[0], pair.parts[1]}, dtype);
}

}  // namespace

Signature::Signature(const ir::Program& program) {
  const std::vector<driver::Argument> arguments = driver::arguments_of(program);
  const std::vector<bool> written = driver::arrays_written(program);
  std::vector<std::size_t> array_positions;
  for (const auto& [name, dtype, rank, role] : arguments) {
    if (routines_.emplace_back(role == ir::Role::Routine && !rank ? routine_named(name) : nullptr))
      continue;
    parameters_.push_back({name, from_ir(dtype), rank, rank && written.at(array_positions.size())});
    if (rank) array_positions.push_back(parameters_.size() - 1);
  }
  for (const auto& [first, second] : driver::arrays_apart(program))
    apart_.emplace_back(array_positions[first], array_positions[second]);
}

Inputs Signature::convert(const std::vector<Value>& arguments) const {
  if (arguments.size() != parameters_.size()) {
    std::vector<std::string> names;
    for (const Parameter& parameter : parameters_) names.push_back(parameter.name);
    throw std::invalid_argument(fmt::format("the program takes {} arguments ({:?}), not {}",
                                            names.size(), fmt::join(names, ", "),
                                            arguments.size()));
  }
  Inputs inputs;
  std::size_t next = 0;
  for (void* routine : routines_) {
    if (routine != nullptr) {
      inputs.cells.push_back({.integer = reinterpret_cast<long>(routine)});
      continue;
    }
    const Parameter& parameter = parameters_[next];
    const Value& given = arguments[next++];
    if (parameter.rank) {
      add_array(parameter, given, inputs);
    } else if (const std::optional<levada_cell> cell = cell_of(given, parameter.dtype)) {
      inputs.cells.push_back(*cell);
    } else {
      refuse(parameter, given);
    }
  }
  for (const auto& [first, second] : apart_) {
    if (!may_overlap(std::get<Array>(arguments[first]), std::get<Array>(arguments[second])))
      continue;
    throw std::invalid_argument(fmt::format(
        "{:?} and {:?} may overlap, and the program assumes that they do not; pass a copy of one",
        parameters_[first].name, parameters_[second].name));
  }
  return inputs;
}

std::string objection_to(const Inputs& inputs, const ir::Program& program) {
  std::vector<ir::Value> literals;
  auto cell = inputs.cells.begin();
  for (const ir::Parameter& parameter : program.functions.front().parameters) {
    if (const auto* scalar = std::get_if<ir::ScalarParameter>(&parameter.kind))
      literals.push_back(literal_in(*cell, scalar->dtype));
    ++cell;
  }
  const std::optional<std::string> unmet = driver::unmet_precondition(program, literals);
  return (unmet ? "the program assumes " + *unmet
                : "the arguments fail one of the program's `require` lines") +
         "; it serves the layouts and the kinds of sizes that it was made for";
}

}  // namespace levada::interface
