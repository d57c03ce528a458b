#include "lift/errors.hpp"

#include <set>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "lift/visit.hpp"

namespace levada::lift {
namespace {

using namespace ir;

/// A key is a call's place in the order of all calls, and then its error number.
constexpr std::int64_t kErrorNumbers = 256;
constexpr std::int64_t kMostCalls = std::int64_t{1} << 53;

class Combiner {
 public:
  explicit Combiner(Sketch& sketch) : sketch_(sketch), errors_{*sketch.errors, {}} {}

  NodePtr run() {
    std::set<std::int64_t> numbers;
    for_each_node(sketch_.body, [&](const NodePtr& node) {
      if (!is_note(*node)) return;
      for_each_value(node->as<Store>()->value, [&](const Value& part) {
        if (part.dtype() == DType::Int32 && part.as<Constant>() && part.as<Constant>()->bits != 0)
          numbers.insert(part.as<Constant>()->bits);
      });
    });
    return numbers.size() <= 1 ? as_flags(sketch_.body)
                               : in_order(sketch_.body, Scope(sketch_.bets));
  }

 private:
  /// The store of a literal only starts the register off.
  bool is_note(const Node& node) const {
    const auto* store = node.as<Store>();
    return store && store->target == errors_ && !is_literal(store->value);
  }

  NodePtr make(const Node& beside, Node::Kind kind) {
    return make_node(sketch_.names.node(), beside.location, std::move(kind));
  }

  NodePtr as_flags(const NodePtr& node) {
    if (is_note(*node))
      return with_kind(*node, Block{Store{errors_, node->as<Store>()->value, Op::Or}});
    return ir::map_children(node, [&](const NodePtr& child) { return as_flags(child); });
  }

  NodePtr set_if(const Node& beside, const Value& condition, const Value& number) {
    const NodePtr store = make(beside, Block{Store{errors_, number, std::nullopt}});
    return make(beside,
                IfElse{condition, make(beside, Sequence{{store}}), make(beside, Sequence{})});
  }

  static Value is_set(const Value& number) {
    return apply(Op::NotEqual, {number, integer(0, number.dtype())});
  }

  NodePtr in_order(const NodePtr& node, const Scope& scope) {
    if (is_note(*node))
      return set_if(*node, is_set(node->as<Store>()->value), node->as<Store>()->value);
    const analysis::Effects effects = analysis::effects_of(node);
    if (!effects.writes.contains(errors_.container)) return node;
    if (node->as<For>() && !effects.may_jump_out) {
      const auto calls = count_calls(node, scope);
      if (calls && Scope(sketch_.bets).confirm(kMostCalls - *calls)) return by_keys(node);
    }
    return map_children(node, scope, [&](const NodePtr& child, const Scope& inside) {
      return in_order(child, inside);
    });
  }

  /// A bound over the inputs, which is also noted in `calls_`.
  std::optional<Expr> count_calls(const NodePtr& node, const Scope& scope) {
    std::optional<Expr> calls = Expr(is_note(*node) ? 1 : 0);
    map_children(node, scope, [&](const NodePtr& child, const Scope& inside) {
      const auto more = calls ? count_calls(child, inside) : std::nullopt;
      calls = more ? std::optional(*calls + *more) : std::nullopt;
      return child;
    });
    if (calls && *calls != 0 && (node->as<While>() || node->as_loop())) {
      const Loop* loop = node->as_loop();
      const auto trips = loop ? scope.extreme(loop->end - loop->begin, End::High) : std::nullopt;
      calls = trips ? std::optional(*calls * sym::max(*trips, 0)) : std::nullopt;
    }
    if (calls) calls_.insert_or_assign(node.get(), *calls);
    return calls;
  }

  NodePtr by_keys(const NodePtr& loop) {
    const Memlet key{sketch_.names.container(DType::Int64), {}};
    const Value number = cast(apply(Op::And, {load(key), index(kErrorNumbers - 1)}), DType::Int32);
    return make(*loop,
                Sequence{{make(*loop, Block{Allocate{key.container, {}, Placement::Register}}),
                          make(*loop, Block{Store{key, index(0), std::nullopt}}),
                          keyed(loop, 0, key), set_if(*loop, is_set(load(key)), number)}});
  }

  NodePtr keyed(const NodePtr& node, Expr earlier, const Memlet& key) const {
    if (is_note(*node)) {
      const Value& number = node->as<Store>()->value;
      const Value own =
          apply(Op::Add, {index(kErrorNumbers * earlier), cast(number, DType::Int64)});
      return with_kind(*node, Block{Store{key, apply(Op::Select, {is_set(number), own, index(0)}),
                                          Op::Maximum}});
    }
    if (const Loop* loop = node->as_loop())
      earlier = earlier + (loop->index - loop->begin) * calls_.at(loop->body.get());
    return ir::map_children(node, [&](const NodePtr& child) {
      NodePtr result = keyed(child, earlier, key);
      earlier = earlier + calls_.at(child.get());
      return result;
    });
  }

  Sketch& sketch_;
  Memlet errors_;
  std::map<const Node*, Expr> calls_;
};

}  // namespace

NodePtr with_errors_combined(Sketch& sketch) {
  return sketch.errors ? Combiner(sketch).run() : sketch.body;
}

}  // namespace levada::lift
