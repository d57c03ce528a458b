#include "transform/single_exit.hpp"

#include <set>

#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

class ExitGatherer {
 public:
  ExitGatherer(const NodePtr& loop, Names& names)
      : loop_(loop), names_(names), make_(names, *loop) {
    for_each_node(loop, [&](const NodePtr& node) { inside_.insert(node->id); });
  }

  SingleExit run() {
    result_.loop = visit(loop_);
    // Then the last way out is the only one left, and control must not seem to pass it.
    if (!falls_through(loop_) && !result_.after.empty())
      result_.after.back() = result_.after.back()->as<IfElse>()->then;
    return std::move(result_);
  }

 private:
  NodePtr visit(const NodePtr& node) {
    if (is_parallel(*node)) return node;
    if (const auto* check = node->as<Check>())
      return make_(IfElse{!check->condition, fail_later(*node, check->failure), make_.sequence()});
    if (const auto* raise = node->as<Raise>()) return fail_later(*node, raise->failure);
    if (const auto* leave = node->as<Break>(); leave && !inside_.contains(leave->target))
      return leave_for(node, {});
    return ir::map_children(node, [&](const NodePtr& child) { return visit(child); });
  }

  Memlet variable(DType dtype) {
    const Container container = names_.container(dtype);
    result_.before.push_back(make_.block(Allocate{container, {}, Placement::Register}));
    return {container, {}};
  }

  NodePtr fail_later(const Node& origin, Failure failure) {
    std::vector<NodePtr> saves;
    for (Value& value : failure.values) {
      const Memlet saved = variable(value.dtype());
      saves.push_back(make_.block(Store{saved, value, std::nullopt}));
      value = load(saved);
    }
    return leave_for(with_kind(origin, Raise{std::move(failure)}), std::move(saves));
  }

  NodePtr leave_for(const NodePtr& sequel, std::vector<NodePtr> nodes) {
    const Memlet is_taken = variable(DType::Bool);
    result_.before.push_back(make_.block(Store{is_taken, boolean(false), std::nullopt}));
    result_.after.push_back(
        make_(IfElse{load(is_taken), make_.sequence({sequel}), make_.sequence()}));
    nodes.push_back(make_.block(Store{is_taken, boolean(true), std::nullopt}));
    nodes.push_back(make_(Break{loop_->id}));
    return make_.sequence(std::move(nodes));
  }

  const NodePtr& loop_;
  Names& names_;
  const NodeMaker make_;
  std::set<NodeId> inside_;
  SingleExit result_;
};

}  // namespace

SingleExit with_single_exit(const NodePtr& loop, Names& names) {
  return ExitGatherer(loop, names).run();
}

}  // namespace levada::transform
