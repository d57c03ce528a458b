#include "ir/walk.hpp"

#include <algorithm>
#include <concepts>

#include "ir/value_map.hpp"
#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::ir {
namespace {

template <class T, class... Kinds>
concept OneOf = (std::same_as<std::remove_const_t<T>, Kinds> || ...);

/// The one list of what each kind of node holds, for reading and for rewriting alike. It calls
/// `visit` on each `Value`, `Memlet` and `Expr` that is not part of another, children aside.
template <class Part, class Visit>
void for_each_part(Part& part, Visit& visit) {
  const auto each = [&](auto&... parts) { (for_each_part(parts, visit), ...); };
  if constexpr (OneOf<Part, Value, Memlet, Expr>) {
    visit(part);
  } else if constexpr (OneOf<Part, Node::Kind, Block::Sink, Operand>) {
    std::visit(each, part);
  } else if constexpr (std::ranges::range<Part>) {
    for (auto& item : part) each(item);
  } else if constexpr (OneOf<Part, Layout>) {
    each(part.shape, part.strides);
  } else if constexpr (OneOf<Part, View>) {
    each(part.origin);
    for (auto& axis : part.axes) each(axis.extent, axis.step);
  } else if constexpr (OneOf<Part, Block>) {
    each(part.sink);
  } else if constexpr (OneOf<Part, Let>) {
    each(part.value);
  } else if constexpr (OneOf<Part, Store>) {
    each(part.value, part.target);
  } else if constexpr (OneOf<Part, Allocate>) {
    each(part.layout);
  } else if constexpr (OneOf<Part, Alias>) {
    each(part.layout, part.source);
  } else if constexpr (OneOf<Part, Point>) {
    each(part.reference, part.target);
  } else if constexpr (OneOf<Part, Open>) {
    each(part.layout, part.reference);
  } else if constexpr (OneOf<Part, Product>) {
    each(part.result, part.left, part.right);
  } else if constexpr (OneOf<Part, SparseProduct>) {
    each(part.result, part.starts, part.columns, part.blocks, part.right, part.block_columns);
  } else if constexpr (OneOf<Part, Call>) {
    each(part.arguments);
  } else if constexpr (OneOf<Part, Routine>) {
    each(part.address, part.arguments);
  } else if constexpr (OneOf<Part, Transfer>) {
    each(part.element, part.count);
  } else if constexpr (OneOf<Part, Choose>) {
    each(part.work, part.width);
  } else if constexpr (OneOf<Part, IfElse>) {
    each(part.condition);
  } else if constexpr (OneOf<Part, For>) {
    each(part.begin, part.end);
  } else if constexpr (OneOf<Part, Map, Reduce>) {
    each(part.begin, part.end);
    if (part.schedule.threaded_work) each(*part.schedule.threaded_work);
  } else if constexpr (OneOf<Part, Return>) {
    each(part.operands);
  } else if constexpr (OneOf<Part, Check>) {
    each(part.condition, part.failure.values);
  } else if constexpr (OneOf<Part, Raise>) {
    each(part.failure.values);
  } else {
    static_assert(OneOf<Part, Release, Sequence, While, Break, Continue>);
  }
}

template <class Kind, class Visit>
void for_each_child_slot(Kind& kind, const Visit& visit) {
  std::visit(
      [&]<class Control>(Control& control) {
        if constexpr (OneOf<Control, Sequence>) {
          for (auto& child : control.nodes) visit(child);
        } else if constexpr (OneOf<Control, IfElse>) {
          visit(control.then);
          visit(control.otherwise);
        } else if constexpr (OneOf<Control, For, While, Map, Reduce>) {
          visit(control.body);
        } else {
          static_assert(OneOf<Control, Block, Break, Continue, Return, Check, Raise>);
        }
      },
      kind);
}

void visit_once(const Value& value, ValueSet& seen,
                const std::function<void(const Value&)>& visit) {
  if (!seen.insert(value)) return;
  if (const Tasklet* tasklet = value.as<Tasklet>()) {
    for (const Value& operand : tasklet->operands) visit_once(operand, seen, visit);
  }
  visit(value);
}

void visit_leaf_exprs(const Value& value, const std::function<void(Expr)>& visit) {
  if (const Index* whole = value.as<Index>()) visit(whole->expr);
  if (const Load* loaded = value.as<Load>()) {
    for (const Expr& subscript : loaded->source.subscripts) visit(subscript);
  }
}

/// Calls `on_value` on each graph of `node`, and `on_expr` on each expression outside them.
template <class OnValue, class OnExpr>
void for_each_root(const Node& node, const OnValue& on_value, const OnExpr& on_expr) {
  Overloaded visit{[&](const Value& root) { on_value(root); }, [&](Expr expr) { on_expr(expr); },
                   [&](const Memlet& memlet) {
                     for (const Expr& subscript : memlet.subscripts) on_expr(subscript);
                   }};
  for_each_part(node.kind, visit);
}

Memlet rewrite_memlet(Memlet memlet, const Rewriter& rewriter) {
  if (rewriter.expr) {
    for (Expr& subscript : memlet.subscripts) subscript = rewriter.expr(subscript);
  }
  return rewriter.memlet ? rewriter.memlet(memlet) : std::move(memlet);
}

class GraphRewrite {
 public:
  explicit GraphRewrite(const Rewriter& rewriter) : rewriter_(rewriter) {}

  Value operator()(const Value& value) {
    return done_.memoize(value, [&] {
      const Value rebuilt = rebuild(value);
      if (!rewriter_.value) return rebuilt;
      const Value replaced = rewriter_.value(rebuilt);
      // An equal copy is no change, or passes that run to a fixed point would never stop.
      return replaced == value ? value : replaced;
    });
  }

 private:
  Value rebuild(const Value& value) {
    if (const Tasklet* tasklet = value.as<Tasklet>()) {
      std::vector<Value> operands;
      operands.reserve(tasklet->operands.size());
      for (const Value& operand : tasklet->operands) operands.push_back((*this)(operand));
      if (!std::ranges::equal(operands, tasklet->operands, {}, &Value::get, &Value::get)) {
        return with_operands(value, std::move(operands));
      }
    } else if (const Load* loaded = value.as<Load>()) {
      Memlet source = rewrite_memlet(loaded->source, rewriter_);
      if (source != loaded->source) return load(std::move(source));
    } else if (const Index* whole = value.as<Index>(); whole != nullptr && rewriter_.expr) {
      const Expr expr = rewriter_.expr(whole->expr);
      if (expr != whole->expr) return index(expr);
    }
    return value;
  }

  const Rewriter& rewriter_;
  ValueMap<Value> done_;
};

Rewriter substituting(const sym::Substitution& replacements) {
  return {.expr = [&](Expr expr) { return sym::substitute(expr, replacements); },
          .value =
              [&](const Value& value) {
                const Use* used = value.as<Use>();
                const auto found = used ? replacements.find(used->symbol) : replacements.end();
                if (found == replacements.end()) return value;
                const auto renamed = found->second.as_symbol();
                return renamed ? use(*renamed, value.dtype())
                               : cast(index(found->second), value.dtype());
              }};
}

}  // namespace

void for_each_child(const Node& node, const std::function<void(const NodePtr&)>& visit) {
  for_each_child_slot(node.kind, visit);
}

void for_each_node(const NodePtr& root, const std::function<void(const NodePtr&)>& visit) {
  visit(root);
  for_each_child_slot(root->kind, [&](const NodePtr& child) { for_each_node(child, visit); });
}

bool any_node(const NodePtr& root, const std::function<bool(const Node&)>& test) {
  bool found = test(*root);
  for_each_child_slot(root->kind,
                      [&](const NodePtr& child) { found = found || any_node(child, test); });
  return found;
}

bool has_more_nodes(const NodePtr& root, int count) {
  return any_node(root, [&](const Node&) { return --count < 0; });
}

void for_each_value(const Value& root, const std::function<void(const Value&)>& visit) {
  if (root.as<Tasklet>() == nullptr) return visit(root);
  ValueSet seen;
  visit_once(root, seen, visit);
}

void for_each_operand(const Node& node, const std::function<void(const Value&)>& visit) {
  for_each_root(node, visit, [](Expr) {});
}

void for_each_value(const Node& node, const std::function<void(const Value&)>& visit) {
  for_each_operand(node, [&](const Value& root) { for_each_value(root, visit); });
}

void for_each_expr(const Node& node, const std::function<void(Expr)>& visit) {
  const auto in_graph = [&](const Value& root) {
    for_each_value(root, [&](const Value& value) { visit_leaf_exprs(value, visit); });
  };
  for_each_root(node, in_graph, visit);
}

void for_each_symbol(const Node& node, const std::function<void(Symbol)>& visit) {
  for_each_root(
      node, [&](const Value& root) { for_each_symbol(root, visit); },
      [&](Expr expr) {
        for (Symbol symbol : expr.symbols()) visit(symbol);
      });
}

void for_each_symbol(const Value& root, const std::function<void(Symbol)>& visit) {
  for_each_value(root, [&](const Value& value) {
    if (const Use* used = value.as<Use>()) visit(used->symbol);
    visit_leaf_exprs(value, [&](Expr expr) {
      for (Symbol symbol : expr.symbols()) visit(symbol);
    });
  });
}

bool uses(const Value& root, Symbol symbol) {
  bool found = false;
  for_each_symbol(root, [&](Symbol each) { found |= each == symbol; });
  return found;
}

bool uses(const Memlet& element, Symbol symbol) {
  return std::ranges::any_of(element.subscripts, [&](const Expr& at) { return at.uses(symbol); });
}

bool uses_any(const Value& root, const std::set<Symbol>& symbols) {
  bool found = false;
  for_each_symbol(root, [&](Symbol each) { found |= symbols.contains(each); });
  return found;
}

bool uses_any(const Memlet& element, const std::set<Symbol>& symbols) {
  return std::ranges::any_of(element.subscripts,
                             [&](const Expr& at) { return uses_any(at, symbols); });
}

NodePtr map_children(const NodePtr& node, const std::function<NodePtr(const NodePtr&)>& rewrite) {
  std::vector<NodePtr> children;
  bool changed = false;
  for_each_child_slot(node->kind, [&](const NodePtr& child) {
    children.push_back(rewrite(child));
    changed |= children.back() != child;
  });
  if (!changed) return node;
  Node::Kind kind = node->kind;
  auto next = children.begin();
  for_each_child_slot(kind, [&](NodePtr& child) { child = std::move(*next++); });
  return with_kind(*node, std::move(kind));
}

Value rewrite(const Value& root, const Rewriter& rewriter) { return GraphRewrite(rewriter)(root); }

NodePtr rewrite_operands(const NodePtr& node, const Rewriter& rewriter) {
  if (node->as<Sequence>() != nullptr) return node;
  bool changed = false;
  Overloaded update{[&](Value& root) {
                      Value result = rewrite(root, rewriter);
                      changed |= result.get() != root.get();
                      root = std::move(result);
                    },
                    [&](Memlet& memlet) {
                      Memlet result = rewrite_memlet(memlet, rewriter);
                      changed |= result != memlet;
                      memlet = std::move(result);
                    },
                    [&](Expr& expr) {
                      const Expr result = rewriter.expr ? rewriter.expr(expr) : expr;
                      changed |= result != expr;
                      expr = result;
                    }};
  Node::Kind kind = node->kind;
  for_each_part(kind, update);
  return changed ? with_kind(*node, std::move(kind)) : node;
}

NodePtr rewrite_tree(const NodePtr& root, const Rewriter& rewriter) {
  return map_children(rewrite_operands(root, rewriter),
                      [&](const NodePtr& child) { return rewrite_tree(child, rewriter); });
}

Value substitute(const Value& root, const sym::Substitution& replacements) {
  return replacements.empty() ? root : rewrite(root, substituting(replacements));
}

Memlet substitute(Memlet element, const sym::Substitution& replacements) {
  for (Expr& subscript : element.subscripts) subscript = sym::substitute(subscript, replacements);
  return element;
}

NodePtr substitute(const NodePtr& root, const sym::Substitution& replacements) {
  return replacements.empty() ? root : rewrite_tree(root, substituting(replacements));
}

NodePtr with_nodes(const NodePtr& original, std::vector<NodePtr> nodes) {
  const auto* sequence = original->as<Sequence>();
  if (sequence != nullptr && sequence->nodes == nodes) return original;
  return with_kind(*original, Sequence{std::move(nodes)});
}

NodePtr with_loop(const NodePtr& original, const Loop& loop) {
  const Loop* old = original->as_loop();
  if (old == nullptr) throw InternalError("the node is not a counted loop");
  if (old->index == loop.index && old->begin == loop.begin && old->end == loop.end &&
      old->body == loop.body) {
    return original;
  }
  Node::Kind kind = original->kind;
  std::visit(
      [&]<class Control>(Control& control) {
        if constexpr (std::derived_from<Control, Loop>) static_cast<Loop&>(control) = loop;
      },
      kind);
  return with_kind(*original, std::move(kind));
}

NodePtr with_schedule(const NodePtr& original, const Schedule& schedule) {
  if (const auto* reduce = original->as<Reduce>())
    return with_kind(*original, Reduce{*reduce, reduce->accumulators, schedule});
  return with_kind(*original, Map{*original->as_loop(), schedule});
}

}  // namespace levada::ir
