#pragma once

#include <functional>
#include <set>
#include <vector>

#include "ir/node.hpp"

namespace levada::ir {

// Reading. A value shared within one graph is visited once.

void for_each_child(const Node& node, const std::function<void(const NodePtr&)>& visit);
/// Visits `root` and everything under it, parents first.
void for_each_node(const NodePtr& root, const std::function<void(const NodePtr&)>& visit);
bool any_node(const NodePtr& root, const std::function<bool(const Node&)>& test);
/// Whether `root` and those under it are more than `count` nodes. It stops counting there.
bool has_more_nodes(const NodePtr& root, int count);
/// Visits `root` and the values under it, operands first.
void for_each_value(const Value& root, const std::function<void(const Value&)>& visit);

/// Visits the roots of the graphs that `node` itself holds, its children's aside.
void for_each_operand(const Node& node, const std::function<void(const Value&)>& visit);
/// Visits the values in each of those graphs.
void for_each_value(const Node& node, const std::function<void(const Value&)>& visit);
/// Visits each index expression of `node` itself: in graphs, memlets, views, layouts and bounds.
void for_each_expr(const Node& node, const std::function<void(Expr)>& visit);
/// Visits each symbol that `node` itself uses, possibly more than once.
void for_each_symbol(const Node& node, const std::function<void(Symbol)>& visit);
void for_each_symbol(const Value& root, const std::function<void(Symbol)>& visit);

bool uses(const Value& root, Symbol symbol);
bool uses(const Memlet& element, Symbol symbol);
bool uses_any(const Value& root, const std::set<Symbol>& symbols);
bool uses_any(const Memlet& element, const std::set<Symbol>& symbols);

// Rewriting. Each function returns the very node or value it was given if nothing changed.

NodePtr map_children(const NodePtr& node, const std::function<NodePtr(const NodePtr&)>& rewrite);

/// Changes to the operands of a node. An empty member changes nothing.
struct Rewriter {
  /// Applied to each index expression.
  std::function<Expr(Expr)> expr = nullptr;
  /// Applied to each memlet and to the origin of each view, after its subscripts.
  std::function<Memlet(const Memlet&)> memlet = nullptr;
  /// Applied to each value, after its operands. Tasklets are rebuilt with `apply`, so they fold.
  std::function<Value(const Value&)> value = nullptr;
};

Value rewrite(const Value& root, const Rewriter& rewriter);
/// Rewrites `node` itself, leaving its children alone.
NodePtr rewrite_operands(const NodePtr& node, const Rewriter& rewriter);
/// Rewrites `root` and everything under it.
NodePtr rewrite_tree(const NodePtr& root, const Rewriter& rewriter);

/// Replaces the uses of symbols, a `Use` among them. Definitions keep their names.
Value substitute(const Value& root, const sym::Substitution& replacements);
Memlet substitute(Memlet element, const sym::Substitution& replacements);
NodePtr substitute(const NodePtr& root, const sym::Substitution& replacements);

/// A sequence with the id of `original`, or `original` itself if it holds just these nodes.
NodePtr with_nodes(const NodePtr& original, std::vector<NodePtr> nodes);
/// The `For`, `Map` or `Reduce` with other bounds or another body.
NodePtr with_loop(const NodePtr& original, const Loop& loop);
/// The `Map` or `Reduce` with another schedule.
NodePtr with_schedule(const NodePtr& original, const Schedule& schedule);

}  // namespace levada::ir
