#include "driver/explanation.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "analysis/effects.hpp"
#include "driver/executable.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/schedule.hpp"
#include "targets/gpu/survey.hpp"

namespace levada::driver {
namespace {

using namespace ir;
using transform::Remark;

/// Describes what is left in the end. A pass's reason for keeping a node counts only if it stayed.
class Describer {
 public:
  Describer(const std::vector<Remark>& by_passes, std::vector<Remark>& result, bool for_device)
      : result_(result), for_device_(for_device) {
    for (const Remark& remark : by_passes) {
      if (remark.kind == Remark::Kind::Keeping) {
        reasons_.insert_or_assign(remark.node, remark.text);
      } else {
        result_.push_back(remark);
      }
    }
  }

  void visit(const NodePtr& node, bool in_loop) {
    const auto say = [&](std::string text) {
      result_.push_back({node->id, node->location, std::move(text)});
    };
    if (gpu::is_kernel(*node)) return describe_kernel(node, say);
    if (const auto* choose = node->as<Choose>())
      verdicts_[choose->verdict] = choose->width != floating(0, DType::Float64);
    if (for_device_ && !in_loop && (node->as<For>() || node->as<While>()) &&
        !any_node(node, gpu::is_kernel))
      say("loop stays on the host, since it is sequential");
    if (node->as<Map>()) describe_parallel("loop", *node, say);
    if (node->as<Reduce>()) describe_parallel("reduction", *node, say);
    if (const auto reason = reasons_.find(node->id);
        reason != reasons_.end() && (node->as<For>() || node->as<Allocate>()))
      say(reason->second);
    if (node->as<While>()) say("loop runs in order: its number of iterations is not known ahead");
    if (const auto* product = node->as<Product>()) {
      using enum ProductImplementation;
      say(is_whole(product->result.dtype())       ? "matrix product of integers, in register tiles"
          : product->implementation == OwnKernels ? "matrix product in register tiles"
          : product->implementation == Library
              ? "matrix product sent to BLAS"
              : "matrix product sent to BLAS, unless it is small or narrow");
    }
    if (node->as<SparseProduct>())
      say("sparse product sent to a kernel for its block shape and count of columns");
    if (const auto* routine = node->as<Routine>())
      say(fmt::format("sent to a library: {}",
                      routine->name.substr(routine->name.find_last_of(":/") + 1)));
    if (node->as<Call>()) say("recursive call, compiled as a function of its own");
    if (const auto* check = node->as<Check>(); check && in_loop) {
      const std::string& kind = check->failure.kind;
      say(fmt::format("checked for {} in each iteration", kind.substr(0, kind.find('#'))));
    }

    const auto* choice = node->as<IfElse>();
    if (const Load* test = choice ? choice->condition.as<Load>() : nullptr;
        test && verdicts_.contains(test->source.container)) {
      if (!verdicts_.at(test->source.container)) {
        say("sequential, so it runs on the host, unless its arrays are on the device and it is "
            "short");
        return visit(choice->otherwise, in_loop);
      }
      say("stays on the host if it is too small to pay for a launch, and its arrays are there");
      return visit(choice->then, in_loop);
    }
    if (choice && reasons_.contains(node->id)) {  // the other version is for unusual inputs
      say(reasons_.at(node->id));
      return visit(choice->then, in_loop);
    }
    if (choice &&
        any_node(choice->otherwise, [](const Node& inner) { return inner.as<Product>(); }) &&
        nodes_of(choice->otherwise).size() == 1 &&
        nodes_of(choice->otherwise).front()->as<Product>()) {
      return visit(choice->otherwise, in_loop);
    }
    for_each_child(*node, [&](const NodePtr& child) {
      visit(child, in_loop || node->as_loop() || node->as<While>());
    });
  }

 private:
  static void describe_kernel(const NodePtr& node, const auto& say) {
    if (node->as<Product>()) return say("matrix product on the device");
    if (node->schedule()->spread == Spread::Batch)
      return say("matrix products on the device, in one batch");
    const bool has_teams = any_node(node, [](const Node& inner) {
      return inner.schedule() && inner.schedule()->spread == Spread::Team;
    });
    say(fmt::format("{} runs on the device as a kernel{}",
                    node->as<Reduce>() ? "reduction" : "loop",
                    node->schedule()->searches ? ", which stops once it has the answer"
                    : has_teams                ? ", in which teams of threads share the inner loops"
                                               : ""));
  }

  void describe_parallel(std::string_view what, const Node& node, const auto& say) const {
    const Loop& loop = *node.as_loop();
    const Schedule& schedule = *node.schedule();
    if (schedule.threaded_work)
      say(fmt::format("{} runs on threads when it is large enough", what));
    if (schedule.vector) {
      say(fmt::format("{} vectorized", what));
    } else if (!analysis::effects_of(loop.body).has_loop) {
      const auto reason = reasons_.find(node.id);
      const std::string given = reason == reasons_.end() ? "it is rarely run" : reason->second;
      say(fmt::format("{} not vectorized: {}", what,
                      cpu::obstacle_to_vectors(loop).value_or(given)));
    }
  }

  std::map<NodeId, std::string> reasons_;
  std::vector<Remark>& result_;
  bool for_device_;
  std::map<Container, bool> verdicts_;  ///< And whether the device's version is parallel.
};

}  // namespace

std::vector<Remark> explain(const Program& program, bool reorder, const Occasion& occasion) {
  const bool for_device = occasion.target != kCpu;
  std::vector<Remark> by_passes;
  const Program optimized =
      optimize_with_winners(program, occasion, {reorder, &by_passes, for_device}).program;
  return describe(optimized, by_passes, for_device);
}

std::vector<Remark> describe(const Program& optimized, const std::vector<Remark>& by_passes,
                             bool for_device) {
  std::vector<Remark> result;
  Describer describer(by_passes, result, for_device);
  for (const Function& function : optimized.functions) describer.visit(function.body, false);
  return result;
}

}  // namespace levada::driver
