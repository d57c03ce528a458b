#include "driver/native/gain.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "codegen/operations.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/generate.hpp"

namespace levada::driver {
namespace {

using namespace ir;

/// How the remarks start on what clang does too, or what only prepares for threads.
constexpr std::array<std::string_view, 7> kNoGain{
    "array operations fused",           "branches turned into masks",
    "each iteration gets a work array", "loop fused",
    "loop written out in full",         "loops collapsed",
    "small array kept in registers"};

bool tells_of_gain(const transform::Remark& remark) {
  return !remark.is_about_keeping && !remark.fused_into &&
         std::ranges::none_of(kNoGain, [&](auto start) { return remark.text.starts_with(start); });
}

bool is_threaded(const Node& node) { return node.schedule() && node.schedule()->threaded_work; }
bool is_vector(const Node& node) { return node.schedule() && node.schedule()->vector; }

bool calls_vector_math(const Node& node) {
  bool calls = false;
  for_each_operand(node, [&](const Value& root) {
    for_each_value(root, [&](const Value& value) {
      const auto* tasklet = value.as<Tasklet>();
      calls = calls || (tasklet && is_float(value.dtype()) &&
                        cpu::has_vector_version(std::string(codegen::libm_name(tasklet->op)),
                                                info(tasklet->op).arity, value.dtype()));
    });
  });
  return calls;
}

bool sums_floats(const Node& node) {
  const auto* reduce = node.as<Reduce>();
  return reduce && std::ranges::any_of(reduce->accumulators, [](const Accumulator& accumulator) {
           return is_float(accumulator.container.dtype);
         });
}

bool is_costly(const NodePtr& body) {
  constexpr int kCostlyIteration = 40;
  int cost = 0;
  for_each_node(body, [&](const NodePtr& node) {
    for_each_operand(*node, [&](const Value& value) { cost += analysis::cost_of(value); });
  });
  return cost >= kCostlyIteration;
}

}  // namespace

Gain gain_of(const Program& optimized, const std::vector<transform::Remark>& by_passes,
             bool may_alone_reorder) {
  Gain gain{.is_reshaped = std::ranges::any_of(by_passes, tells_of_gain)};
  for_each_node(optimized.functions.front().body, [&](const NodePtr& node) {
    const Loop* loop = node->as_loop();
    if (!loop) return;
    gain.has_threads |= is_threaded(*node);
    gain.has_long_work |=
        is_threaded(*node) ? is_costly(loop->body) : any_node(loop->body, is_threaded);
    if (is_vector(*node)) {
      gain.is_reshaped |=
          (may_alone_reorder && sums_floats(*node)) || any_node(loop->body, calls_vector_math);
    } else {
      gain.has_scalar_loop |= !analysis::effects_of(loop->body).has_loop;
    }
  });
  return gain;
}

}  // namespace levada::driver
