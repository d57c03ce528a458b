#include "targets/gpu/plan/planner.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::gpu {
namespace {

using namespace ir;

/// OpenCL promises room for 128 parameters of 8 bytes.
constexpr std::size_t kMostParameters = 120;

/// The devices' math libraries have no complex functions.
bool needs_complex_library(const Value& value) {
  const auto* tasklet = value.as<Tasklet>();
  if (!tasklet || !is_complex(tasklet->operands[0].dtype())) return false;
  if (tasklet->op != Op::Power) return tasklet->op >= Op::Sqrt && tasklet->op <= Op::Atanh;
  const auto* exponent = tasklet->operands[1].as<Constant>();
  return !exponent || exponent->number != std::trunc(exponent->number.real()) ||
         std::abs(exponent->number) >= 100;
}

std::optional<std::string_view> obstacle_in(const Node& node, const Bounds& bounds) {
  if (node.as<Routine>()) return "it calls a library of the host";
  if (node.as<Call>()) return "it calls a recursive function";
  if (node.as<Product>()) return "it has a matrix product";
  const auto* allocate = node.as<Allocate>();
  if (node.as<Open>() || node.as<Point>() ||
      (allocate && allocate->container.dtype == DType::Reference))
    return "it uses lists, or rebinds arrays";
  if (allocate && !std::ranges::all_of(allocate->layout.shape, [&](Expr extent) {
        return bounds.most(extent).has_value();
      }))
    return "it makes arrays whose sizes depend on data";
  const Failure* failure = node.as<Check>()   ? &node.as<Check>()->failure
                           : node.as<Raise>() ? &node.as<Raise>()->failure
                                              : nullptr;
  if (failure && std::ranges::any_of(failure->values, is_complex, &Value::dtype))
    return "it can raise with a complex number";
  bool is_complex_math = false;
  for_each_operand(node, [&](const Value& root) {
    for_each_value(root,
                   [&](const Value& value) { is_complex_math |= needs_complex_library(value); });
  });
  if (is_complex_math) return "it has a complex function that devices lack";
  return std::nullopt;
}

/// A device's compiler takes memory of different types to be apart.
bool changes_type_of_memory(const analysis::Effects& effects, const Planner& planner) {
  return std::ranges::any_of(effects.writes, [&](Container written) {
    const auto differs = [&](Container other) {
      return real_part(other.dtype) != real_part(written.dtype) &&
             planner.may_overlap(written, other);
    };
    return !planner.registers.contains(written) && (std::ranges::any_of(effects.reads, differs) ||
                                                    std::ranges::any_of(effects.writes, differs));
  });
}

std::size_t parameter_count(const NodePtr& nest, const Planner& planner) {
  std::set<Symbol> symbols = analysis::symbols_used_in(nest);
  for (Symbol own : analysis::symbols_defined_in(nest)) symbols.erase(own);
  const auto usage = outer_usage(nest);
  for (const auto& [container, how] : usage) {
    const auto layout = planner.layouts.find(container);
    if (layout == planner.layouts.end()) continue;
    for (const Expr& stride : layout->second.strides)
      symbols.insert(stride.symbols().begin(), stride.symbols().end());
  }
  return symbols.size() + 2 * usage.size();
}

}  // namespace

Planner::Planner(const Function& function, Names& given_names,
                 const transform::Settings& given_settings)
    : names(given_names),
      settings(given_settings),
      aliasing(function),
      layouts(transform::layouts_of(function)),
      registers(transform::registers_in(function.body)),
      scatters(function, given_names, given_settings.reorder) {}

Memlet Planner::variable(const Value& initial, const transform::NodeMaker& make,
                         std::vector<NodePtr>& nodes) {
  Memlet cell{names.container(initial.dtype()), {}};
  registers.insert(cell.container);
  nodes.push_back(make.block(Allocate{cell.container, {}, Placement::Register}));
  nodes.push_back(make.block(Store{cell, initial, std::nullopt}));
  return cell;
}

NodePtr Planner::branch(const Node& origin, const Value& condition, const NodePtr& then,
                        const NodePtr& otherwise) const {
  if (const auto known = as_boolean(condition)) return *known ? then : otherwise;
  const transform::NodeMaker make(names, origin);
  const auto arm = [&](const NodePtr& node) {
    return node->as<Sequence>() ? node : make.sequence({node});
  };
  return make(IfElse{condition, arm(then), arm(otherwise)});
}

NodePtr Planner::choice(const NodePtr& original, const NodePtr& device, const NodePtr& host,
                        const Value& width, const Value& share) {
  const transform::NodeMaker make(names, *original);
  const bool is_parallel = width != floating(0, DType::Float64);
  if (is_parallel && !settings.decide("offload", *original)) {
    settings.remark(*original, "kept on the host by a recipe");
    return host;
  }
  Choose choose{names.container(DType::Bool),
                apply(Op::Multiply, {analysis::work_of(original), share}),
                width,
                {},
                {}};
  if (is_parallel && settings.choose(transform::knob("offload", "always"), *original, 0) != 0) {
    constexpr double kPastAnyThreshold = 1e15;
    choose.work = choose.width = floating(kPastAnyThreshold, DType::Float64);
    settings.remark(*original, "sent to the device however little work there is");
  }
  for (const auto& [container, usage] : outer_usage(original)) {
    if (registers.contains(container) || container.dtype == DType::Reference) continue;
    (usage.writes ? choose.written : choose.read).push_back(container);
    for (Container origin : aliasing.origins(container)) offloaded_origins.insert(origin);
  }
  registers.insert(choose.verdict);
  verdicts.insert(choose.verdict);
  return make.sequence({make.block(Allocate{choose.verdict, {}, Placement::Register}),
                        make.block(choose),
                        branch(*original, load({choose.verdict, {}}), device, host)});
}

NodePtr replaced(const NodePtr& root, const NodePtr& old, const NodePtr& replacement) {
  if (root == old) return replacement;
  return map_children(root,
                      [&](const NodePtr& child) { return replaced(child, old, replacement); });
}

std::optional<std::string_view> obstacle_to_kernel(const NodePtr& nest, const Planner& planner) {
  const Bounds bounds(nest);
  std::optional<std::string_view> obstacle;
  if (any_node(nest, [&](const Node& node) {
        return (obstacle = obstacle_in(node, bounds)).has_value();
      }))
    return obstacle;
  const analysis::Effects effects = analysis::effects_of(nest);
  if (effects.may_jump_out) return "it can leave early";
  const std::vector<Accumulator> accumulators = accumulators_of(*nest);
  for (Container written : effects.writes) {
    if (planner.registers.contains(written) && !effects.defined.contains(written) &&
        std::ranges::count(accumulators, written, &Accumulator::container) == 0)
      return "it sets a variable";
  }
  for (const auto& [container, combiner] : accumulators) {
    if (!planner.registers.contains(container) &&
        (size_in_bytes(container.dtype) < 4 ||
         (is_complex(container.dtype) && combiner != Op::Add)))
      return "devices cannot update its type atomically";
  }
  if (changes_type_of_memory(effects, planner))
    return "it writes memory that it also views as another type";
  if (parameter_count(nest, planner) > kMostParameters)
    return "it uses too many variables for one kernel";
  return std::nullopt;
}

}  // namespace levada::gpu
