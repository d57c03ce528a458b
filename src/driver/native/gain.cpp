#include "driver/native/gain.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "codegen/operations.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/toolchain.hpp"

namespace levada::driver {
namespace {

using namespace ir;

bool tells_of_gain(const transform::Remark& remark, bool has_vectors, bool is_flat) {
  using Kind = transform::Remark::Kind;
  if (remark.kind == Kind::ConditionInVectors) return is_flat;
  if (remark.kind == Kind::Split) return has_vectors;
  return remark.kind == Kind::Gain;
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

Gain gain_of(const Program& lifted, const Program& optimized,
             const std::vector<transform::Remark>& by_passes, bool may_alone_reorder) {
  const NodePtr& body = optimized.functions.front().body;
  const bool has_vectors = any_node(body, is_vector);
  const bool is_flat = !any_node(lifted.functions.front().body, [](const Node& node) {
    return node.as_loop() && analysis::effects_of(node.as_loop()->body).has_loop;
  });
  Gain gain{.is_reshaped = std::ranges::any_of(by_passes, [&](const transform::Remark& remark) {
              return tells_of_gain(remark, has_vectors, is_flat);
            })};
  for_each_node(body, [&](const NodePtr& node) {
    const Loop* loop = node->as_loop();
    if (!loop) return;
    gain.has_threads |= is_threaded(*node);
    gain.has_costly_body |= is_threaded(*node) && is_costly(loop->body);
    gain.repeats |= any_node(loop->body, is_threaded);
    if (is_vector(*node)) {
      gain.is_reshaped |=
          (may_alone_reorder && sums_floats(*node)) || any_node(loop->body, calls_vector_math);
    } else {
      gain.has_scalar_loop |= !analysis::effects_of(loop->body).has_loop;
    }
  });
  return gain;
}

double typical_work(const NodePtr& node) {
  constexpr std::int64_t kTypicalTrips = 1000;
  double work = node->as<Store>() ? 1 : 0;
  for_each_operand(*node, [&](const Value& value) { work += analysis::cost_of(value); });
  for_each_child(*node, [&](const NodePtr& child) { work += typical_work(child); });
  const Loop* loop = node->as_loop();
  if (!loop) return work;
  const auto trips = (loop->end - loop->begin).as_constant().value_or(kTypicalTrips);
  constexpr double kMostWork = 1e100;  // It must stay finite.
  return std::min(work * static_cast<double>(std::max(trips, 0L)), kMostWork);
}

}  // namespace levada::driver
