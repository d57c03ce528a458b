#include "driver/explanation.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "analysis/effects.hpp"
#include "driver/pipeline.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/schedule.hpp"

namespace levada::driver {
namespace {

using namespace ir;
using transform::Remark;

/// Describes what is left in the end. A pass's reason for keeping a node counts only if it stayed.
class Describer {
 public:
  Describer(const std::vector<Remark>& by_passes, std::vector<Remark>& result) : result_(result) {
    for (const Remark& remark : by_passes) {
      if (remark.is_about_keeping) {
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
    if (const auto* map = node->as<Map>()) describe_parallel("loop", *map, map->schedule, say);
    if (const auto* reduce = node->as<Reduce>())
      describe_parallel("reduction", *reduce, reduce->schedule, say);
    if (const auto reason = reasons_.find(node->id);
        reason != reasons_.end() && (node->as<For>() || node->as<Allocate>()))
      say(reason->second);
    if (node->as<While>()) say("loop runs in order: its number of iterations is not known ahead");
    if (const auto* product = node->as<Product>()) {
      say(!is_whole(product->result.dtype())
              ? "matrix product sent to BLAS, unless it is small or narrow"
              : "matrix product of integers, in register tiles");
    }
    if (const auto* routine = node->as<Routine>())
      say(fmt::format("sent to a library: {}",
                      routine->name.substr(routine->name.find_last_of(":/") + 1)));
    if (node->as<Call>()) say("recursive call, compiled as a function of its own");
    if (const auto* check = node->as<Check>(); check && in_loop) {
      const std::string& kind = check->failure.kind;
      say(fmt::format("checked for {} in each iteration", kind.substr(0, kind.find('#'))));
    }

    const auto* choice = node->as<IfElse>();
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
  static void describe_parallel(std::string_view what, const Loop& loop, const Schedule& schedule,
                                const auto& say) {
    if (schedule.threaded_work)
      say(fmt::format("{} runs on threads when it is large enough", what));
    if (schedule.vector) {
      say(fmt::format("{} vectorized", what));
    } else if (!analysis::effects_of(loop.body).has_loop) {
      say(fmt::format("{} not vectorized: {}", what,
                      cpu::obstacle_to_vectors(loop).value_or("it is rarely run")));
    }
  }

  std::map<NodeId, std::string> reasons_;
  std::vector<Remark>& result_;
};

}  // namespace

std::vector<Remark> explain(const Program& program, bool reorder) {
  std::vector<Remark> by_passes;
  const Program optimized = optimize(program, {reorder, &by_passes});
  std::vector<Remark> result;
  Describer describer(by_passes, result);
  for (const Function& function : optimized.functions) describer.visit(function.body, false);
  return result;
}

}  // namespace levada::driver
