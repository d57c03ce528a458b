#include "driver/native_tools/device_obstacles.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ir/walk.hpp"
#include "machine/foreign.hpp"

namespace levada::driver {
namespace {

using namespace ir;

void for_each_value_in(const Program& nest, const std::function<void(const Value&)>& visit) {
  for (const Function& function : nest.functions) {
    for_each_node(function.body, [&](const NodePtr& node) {
      for_each_operand(*node, [&](const Value& root) { for_each_value(root, visit); });
    });
  }
}

/// IEEE 754 leaves the last bits of these to each library.
bool is_approximate(Op op) {
  return (op >= Op::Exp && op <= Op::LogGamma) || op == Op::Power || op == Op::Atan2 ||
         op == Op::Hypot;
}

std::optional<Op> approximate_function_in(const Program& nest) {
  std::optional<Op> found;
  for_each_value_in(nest, [&](const Value& value) {
    const auto* tasklet = value.as<Tasklet>();
    if (!found && tasklet && !is_whole(value.dtype()) && is_approximate(tasklet->op))
      found = tasklet->op;
  });
  return found;
}

}  // namespace

std::optional<std::string> obstacle_to_device(const Program& nest) {
  if (calls_functions(nest)) return "it calls a function of the program";
  const std::optional<Op> function = approximate_function_in(nest);
  if (!function || machine::foreign()->has_vector_math) return std::nullopt;
  return fmt::format(
      "a device's {} differs from libm's in the last bits, which -ffast-math would allow",
      info(*function).name);
}

bool has_exact_floats(const Program& nest, bool reorder) {
  if (reorder || (machine::foreign()->has_vector_math && approximate_function_in(nest)))
    return false;
  bool computes = false;
  for_each_value_in(nest, [&](const Value& value) {
    const auto* tasklet = value.as<Tasklet>();
    computes |= tasklet && std::ranges::any_of(tasklet->operands, is_float, &Value::dtype);
  });
  return computes;
}

bool calls_functions(const Program& nest) {
  return std::ranges::any_of(nest.functions, [](const Function& function) {
    return any_node(function.body, [](const Node& node) { return node.as<Routine>(); });
  });
}

bool has_float32(const Program& nest) {
  bool has = false;
  for_each_value_in(nest,
                    [&](const Value& value) { has |= real_part(value.dtype()) == DType::Float32; });
  return has;
}

}  // namespace levada::driver
