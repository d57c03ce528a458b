#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/vector_forms/variation.hpp"
#include "transform/vector_forms/vector_forms.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::int64_t kFewTrips = 8;

/// Whether `node` is a nest of maps around one check and the values that it needs.
bool only_checks(const NodePtr& node) {
  const auto* map = node->as<Map>();
  if (!map || nodes_of(map->body).empty()) return false;
  const std::vector<NodePtr>& body = nodes_of(map->body);
  const auto is_let = [](const NodePtr& inner) { return inner->as<Let>() != nullptr; };
  if (!std::all_of(body.begin(), body.end() - 1, is_let)) return false;
  const bool is_long = (map->end - map->begin).as_constant().value_or(kFewTrips + 1) > kFewTrips;
  return only_checks(body.back()) || (body.back()->as<Check>() && is_long);
}

/// Whether some subscript comes from data, which an earlier check may be there to vouch for.
/// Vectors gain little there anyway.
bool gathers(const NodePtr& nest) {
  std::set<Symbol> computed;
  return any_node(nest, [&](const Node& node) {
    bool found = false;
    analysis::for_each_access(node, [&](const analysis::Access& access) {
      found |= uses_any(Memlet{access.container, *access.subscripts}, computed);
    });
    if (const auto* let = node.as<Let>()) computed.insert(let->symbol);
    return found;
  });
}

NodePtr as_flagging(const NodePtr& node, Container flag) {
  if (const auto* check = node->as<Check>())
    return with_kind(*node, Block{Store{{flag, {}}, cast(!check->condition, flag.dtype), Op::Or}});
  NodePtr result =
      ir::map_children(node, [&](const NodePtr& child) { return as_flagging(child, flag); });
  if (!result->as<Map>()) return result;
  return with_kind(*node, Reduce{*result->as_loop(), {{flag, Op::Or}}, {}});
}

NodePtr in_order(const NodePtr& node) {
  NodePtr result = ir::map_children(node, in_order);
  return result->as<Map>() ? with_kind(*node, For{*result->as_loop()}) : result;
}

/// Neighboring nests share one branch, which leaves their reductions free to fuse.
NodePtr with_flags(const NodePtr& sequence, Names& names, const Settings& settings) {
  std::vector<NodePtr> nodes;
  std::vector<NodePtr> deferred;
  Value has_failed = boolean(false);
  const auto report = [&] {
    if (deferred.empty()) return;
    const NodeMaker make(names, *deferred.front());
    // The first arm is the one that `explain` describes.
    nodes.push_back(make(IfElse{!std::exchange(has_failed, boolean(false)), make.sequence(),
                                make.sequence(std::exchange(deferred, {}))}));
    settings.remark_on_keeping(*nodes.back(), "checks made on whole vectors");
  };
  const auto inside = [&](const NodePtr& body) { return with_flags(body, names, settings); };
  for (const NodePtr& node : nodes_of(sequence)) {
    // The flag and the check must agree, which two calls of a math function need not.
    if (!only_checks(node) || has_math(node) || gathers(node)) {
      report();
      nodes.push_back(node->as<Sequence>() ? inside(node) : ir::map_children(node, inside));
      continue;
    }
    const NodeMaker make(names, *node);
    // A `Bool` would make this a search, which is cut into blocks for the sake of ending early.
    const Memlet flag{names.container(DType::Int64), {}};
    nodes.push_back(make.block(Allocate{flag.container, {}, Placement::Register}));
    nodes.push_back(make.block(Store{flag, index(0), std::nullopt}));
    nodes.push_back(as_flagging(node, flag.container));
    deferred.push_back(in_order(node));
    has_failed = has_failed || cast(load(flag), DType::Bool);
  }
  report();
  return with_nodes(sequence, std::move(nodes));
}

}  // namespace

NodePtr check_by_flags(const Function& function, Names& names, const Settings& settings) {
  return with_flags(function.body, names, settings);
}

}  // namespace levada::transform
