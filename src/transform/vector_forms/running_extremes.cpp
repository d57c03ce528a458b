#include <algorithm>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/vector_forms/records.hpp"
#include "transform/vector_forms/vector_forms.hpp"

namespace levada::transform {
namespace {

using namespace ir;

bool may_be_negative_zero(const FlatBody& flat, const Value& value, int depth = 8) {
  if (!is_float(value.dtype()) || flat.tasklet(value, Op::Abs)) return false;
  if (const Tasklet* product = flat.tasklet(value, Op::Multiply))
    return product->operands[0] != product->operands[1];
  for (const Op op : {Op::Add, Op::Sqrt, Op::Cast}) {
    const Tasklet* tasklet = depth > 0 ? flat.tasklet(value, op) : nullptr;
    const bool narrows = op == Op::Cast && value.dtype() != DType::Float64;
    if (!tasklet || narrows || is_complex(tasklet->operands[0].dtype())) continue;
    return std::ranges::all_of(tasklet->operands, [&](const Value& operand) {
      return may_be_negative_zero(flat, operand, depth - 1);
    });
  }
  return true;
}

/// Each iteration starts a record of its own, from a value that every candidate beats, and adds
/// what comes of it to a plain extreme. After the loop, that challenges the real record once.
class Rewriting {
 public:
  Rewriting(const NodePtr& node, Names& names)
      : node_(node), loop_(*node->as_loop()), names_(names), make_(names, *node) {}

  void add(const Record& record, bool has_two_zeros) {
    const DType dtype = record.best.dtype;
    const Op combiner = record.is_largest ? Op::Maximum : Op::Minimum;
    const Memlet extreme = variable(before_, identity(combiner, dtype));
    const Memlet own = variable(opening_, identity(combiner, dtype));
    renamed_.emplace(record.best, own);
    closing_.push_back(make_.block(Store{extreme, load(own), combiner}));
    const Value found =
        has_two_zeros ? with_first_zero(load(extreme), load(own)) : Value(load(extreme));

    const Let winner{names_.symbol(), found};
    const Value candidate = use(winner.symbol, dtype);
    const Memlet best{record.best, {}};
    std::vector<NodePtr> stores{make_.block(Store{best, candidate, std::nullopt})};
    for (const auto& [follower, prize] : record.followers) {
      renamed_.emplace(follower, variable(opening_, prize));
      stores.push_back(make_.block(Store{{follower, {}}, prize, std::nullopt}));
    }
    const Value wins = record.is_largest ? apply(Op::Less, {load(best), candidate})
                                         : apply(Op::Less, {candidate, load(best)});
    after_.push_back(make_.block(winner));
    after_.push_back(make_(IfElse{wins, make_.sequence(std::move(stores)), make_.sequence()}));
  }

  NodePtr result() {
    if (renamed_.empty()) return node_;
    const NodePtr body = rewrite_tree(loop_.body, {.memlet = [&](const Memlet& memlet) {
                                        const auto found = renamed_.find(memlet.container);
                                        return found == renamed_.end() ? memlet : found->second;
                                      }});
    const NodePtr label = with_continues_as(body, node_->id, Break{body->id});
    std::ranges::copy(is_broken_from(label) ? std::vector{label} : nodes_of(label),
                      std::back_inserter(opening_));
    std::ranges::copy(closing_, std::back_inserter(opening_));
    loop_.body = make_.sequence(std::move(opening_));
    before_.push_back(with_loop(node_, loop_));
    std::ranges::copy(after_, std::back_inserter(before_));
    return make_.sequence(std::move(before_));
  }

 private:
  Memlet variable(std::vector<NodePtr>& place, const Value& initial) {
    Memlet fresh{names_.container(initial.dtype()), {}};
    place.push_back(make_.block(Allocate{fresh.container, {}, Placement::Register}));
    place.push_back(make_.block(Store{fresh, initial, std::nullopt}));
    return fresh;
  }

  /// Zeros are equal, so the first one stays. Its sign rides in the last bit of its position.
  Value with_first_zero(const Value& extreme, const Value& own) {
    const DType dtype = own.dtype();
    const Value none = identity(Op::Minimum, DType::Int64);
    const Memlet first = variable(before_, none);
    const auto is_zero = [&](const Value& x) { return apply(Op::Equal, {x, floating(0, dtype)}); };
    const Value position = apply(Op::Subtract, {index(loop_.index), index(loop_.begin)});
    const Value bits = bitcast(cast(own, DType::Float64), DType::UInt64);
    const Value sign =
        cast(apply(Op::ShiftRight, {bits, integer(63, DType::UInt64)}), DType::Int64);
    const Value key = apply(Op::Add, {apply(Op::Add, {position, position}), sign});
    closing_.push_back(
        make_.block(Store{first, apply(Op::Select, {is_zero(own), key, none}), Op::Minimum}));
    const Value is_negative = cast(apply(Op::And, {load(first), index(1)}), DType::Bool);
    const Value zero = apply(Op::Select, {is_negative, floating(-0.0, dtype), floating(0, dtype)});
    return apply(Op::Select, {is_zero(extreme), zero, extreme});
  }

  const NodePtr& node_;
  Loop loop_;
  Names& names_;
  NodeMaker make_;
  std::map<Container, Memlet> renamed_;
  std::vector<NodePtr> before_;
  std::vector<NodePtr> opening_;
  std::vector<NodePtr> closing_;
  std::vector<NodePtr> after_;
};

NodePtr with_free_extremes(const NodePtr& node, const sym::Facts& facts, Surroundings& around) {
  const Loop& loop = *node->as_loop();
  if (has_few_trips(loop) || !may_keep_record(loop)) return node;
  const auto flat = flatten(node, facts, around);
  if (!flat) return node;
  Rewriting rewriting(node, around.names);
  for (const auto& [container, variable] : flat->carried) {
    const auto record = as_record(*flat, container);
    if (!record || !record->keeps_first ||
        !std::ranges::all_of(record->followers,
                             [](const auto& follower) { return is_literal(follower.second); }))
      continue;
    rewriting.add(*record, std::ranges::any_of(record->challenges, [&](const auto& challenge) {
      return may_be_negative_zero(*flat, challenge.candidate);
    }));
  }
  NodePtr result = rewriting.result();
  // An innermost loop that stays in order is better off as it was written.
  return result == node || (flat->is_plain && around.shares_elements(loop, facts)) ? node : result;
}

}  // namespace

NodePtr free_running_extremes(const Function& function, Names& names, const Settings& settings) {
  Surroundings around(function, names);
  const Rewrite visit = [&](const NodePtr& node, const sym::Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
    NodePtr inside = map_children(node, facts, visit);
    if (!inside->as<For>()) return inside;
    NodePtr result = with_free_extremes(inside, facts, around);
    if (result != inside) settings.remark(*node, "running minimum or maximum taken in any order");
    return result;
  };
  return visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
