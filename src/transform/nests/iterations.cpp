#include "transform/nests/iterations.hpp"

#include <algorithm>
#include <map>

#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::int64_t kMaxWindow = 7;
constexpr double kMaxWrittenOutNodes = 320;

double nodes_when_written_out(const NodePtr& node) {
  double count = node->as<Sequence>() ? 0 : 1;
  for_each_child(*node, [&](const NodePtr& child) { count += nodes_when_written_out(child); });
  const Loop* loop = node->as_loop();
  return loop ? (count - 1) * static_cast<double>((loop->end - loop->begin).constant_term())
              : count;
}

NodePtr written_out(const NodePtr& original, Names& names) {
  const NodePtr node =
      map_children(original, [&](const NodePtr& child) { return written_out(child, names); });
  if (!node->as<Sequence>()) return node;
  std::vector<NodePtr> nodes;
  for (const NodePtr& child : nodes_of(node)) {
    const Loop* loop = child->as_loop();
    if (!loop) {
      nodes.push_back(child);
      continue;
    }
    for (auto at = loop->begin.constant_term(); at < loop->end.constant_term(); ++at) {
      const NodePtr copy = iteration(loop->body, loop->index, at, names);
      std::ranges::copy(nodes_of(copy), std::back_inserter(nodes));
    }
  }
  return with_nodes(node, std::move(nodes));
}

}  // namespace

NodePtr iteration(const NodePtr& body, Symbol index, Expr position, Names& names) {
  sym::Substitution symbols{{index, position}};
  std::map<Container, Container> variables;
  for_each_node(body, [&](const NodePtr& node) {
    if (const auto* let = node->as<Let>()) symbols.emplace(let->symbol, names.symbol());
    if (const auto* made = node->as<Allocate>())
      variables.emplace(made->container, names.container(made->container.dtype));
  });
  const auto renamed = [&](Container old) {
    return variables.contains(old) ? variables.at(old) : old;
  };
  const std::function<NodePtr(const NodePtr&)> redefine = [&](const NodePtr& original) {
    Node::Kind kind = ir::map_children(original, redefine)->kind;
    if (const auto* let = original->as<Let>()) {
      kind = Block{Let{*symbols.at(let->symbol).as_symbol(), let->value}};
    } else if (const auto* made = original->as<Allocate>()) {
      kind = Block{Allocate{renamed(made->container), made->layout, made->placement}};
    } else if (auto* reduce = std::get_if<Reduce>(&kind)) {
      for (Accumulator& each : reduce->accumulators) each.container = renamed(each.container);
    }
    return with_kind(*original, std::move(kind));
  };
  return redefine(rewrite_tree(substitute(body, symbols), {.memlet = [&](const Memlet& memlet) {
                                 return Memlet{renamed(memlet.container), memlet.subscripts};
                               }}));
}

bool is_window(const Loop& loop) {
  const auto begin = loop.begin.as_constant();
  const auto end = loop.end.as_constant();
  return begin && end && *begin < *end &&
         static_cast<std::uint64_t>(*end) - static_cast<std::uint64_t>(*begin) <= kMaxWindow;
}

NodePtr with_windows_written_out(const NodePtr& body, Names& names) {
  return nodes_when_written_out(body) <= kMaxWrittenOutNodes ? written_out(body, names) : body;
}

}  // namespace levada::transform
