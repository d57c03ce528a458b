#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/schedule.hpp"
#include "targets/cpu/vector_forms/forms.hpp"

namespace levada::cpu {
namespace {

using namespace ir;

constexpr std::int64_t kLeastTrips = 16;
constexpr std::int64_t kWordBytes = 8;
/// The iterations whose conditions fill one word with a bit each.
constexpr std::int64_t kRun = 64;
constexpr std::int64_t kWordsInRun = kRun / kWordBytes;
constexpr std::int64_t kOnes = 0x0101010101010101;

/// A body that does nothing unless `condition` holds after `prefix`, and then does `action`.
struct Guarded {
  std::vector<NodePtr> prefix;
  Value condition;
  std::vector<NodePtr> action;
};

bool changes_only_its_own(const NodePtr& nodes) {
  const analysis::Effects effects = analysis::effects_of(nodes);
  return !effects.may_fail && !effects.may_jump_out &&
         std::ranges::includes(effects.defined, effects.writes);
}

std::optional<Guarded> as_guarded(const Subject& subject) {
  const std::vector<NodePtr>& nodes = nodes_of(subject.loop.body);
  if (transform::is_broken_from(subject.loop.body)) return std::nullopt;
  const auto skips = [&](const NodePtr& arm) {
    const auto* next = nodes_of(arm).size() == 1 ? nodes_of(arm).front()->as<Continue>() : nullptr;
    return next && next->target == subject.node->id;
  };
  for (auto at = nodes.begin(); at != nodes.end(); ++at) {
    const auto* choice = (*at)->as<IfElse>();
    if (!choice || !nodes_of(choice->otherwise).empty()) continue;
    std::optional<Guarded> guarded;
    if (skips(choice->then)) {
      guarded = Guarded{{nodes.begin(), at}, !choice->condition, {at + 1, nodes.end()}};
    } else if (at + 1 == nodes.end()) {
      guarded = Guarded{{nodes.begin(), at}, choice->condition, {choice->then}};
    }
    if (!guarded) continue;
    return changes_only_its_own(subject.make.sequence(guarded->prefix)) ? guarded : std::nullopt;
  }
  return std::nullopt;
}

Loop loop_of(const Subject& subject, std::vector<NodePtr> nodes) {
  Loop loop = subject.loop;
  loop.body = subject.make.sequence(std::move(nodes));
  return loop;
}

struct Test {
  std::vector<NodePtr> lets;
  Value truth;
};

/// The condition of any iteration, in a form that may run before the earlier iterations have.
std::optional<Test> test_ahead(const Subject& subject, const Guarded& guarded) {
  std::vector<NodePtr> nodes = guarded.prefix;
  const Container flag = subject.around.names.container(DType::Bool);
  nodes.push_back(subject.make.block(Store{{flag, {}}, guarded.condition, std::nullopt}));
  const auto flat = flatten(with_loop(subject.node, loop_of(subject, std::move(nodes))),
                            subject.facts, subject.around);
  if (!flat || !flat->is_plain || !flat->carried.contains(flag)) return std::nullopt;
  const Value truth = flat->carried.at(flag).after;
  nodes = flat->slice({truth});

  const analysis::Effects effects = analysis::effects_of(subject.loop.body);
  const bool may_stop = effects.may_fail || effects.may_jump_out;
  const std::set<Container> own = analysis::effects_of(subject.make.sequence(flat->nodes)).defined;
  for (const NodePtr& node : nodes) {
    const Let& let = *node->as<Let>();
    const auto* read = let.value.as<Load>();
    if (read && (own.contains(read->source.container) ||
                 subject.around.may_overlap(read->source.container, effects.writes) ||
                 (may_stop && flat->unproved.contains(let.symbol))))
      return std::nullopt;
  }
  const Loop loop = loop_of(subject, nodes);
  // A condition on the index alone is easy to predict. The action may use what a math function
  // gave, and must see the same as the test did.
  if (!has_varying(loop, [](const Value& value) { return value.as<Load>(); }) ||
      has_varying(loop, transform::calls_math) || obstacle_to_vectors(loop))
    return std::nullopt;
  return Test{std::move(nodes), truth};
}

Value word(std::int64_t bits) { return integer(bits, DType::UInt64); }

/// Each byte of `bytes` times a byte of `weights`, in opposite order, all summed into one byte.
Value weighed(const Value& bytes, std::int64_t weights) {
  return apply(Op::ShiftRight, {apply(Op::Multiply, {bytes, word(weights)}), word(56)});
}

/// The position of the lowest bit that is set: a count of the bits below it, in the form that C
/// compilers know to be one instruction.
Value lowest_bit(const Value& bits) {
  const auto masked = [](const Value& x, int shift, std::int64_t mask) {
    return apply(Op::And, {shift == 0 ? x : apply(Op::ShiftRight, {x, word(shift)}), word(mask)});
  };
  Value x = apply(Op::And, {apply(Op::Not, {bits}), apply(Op::Subtract, {bits, word(1)})});
  x = apply(Op::Subtract, {x, masked(x, 1, 0x5555555555555555)});
  x = apply(Op::Add, {masked(x, 0, 0x3333333333333333), masked(x, 2, 0x3333333333333333)});
  x = masked(apply(Op::Add, {x, apply(Op::ShiftRight, {x, word(4)})}), 0, 0x0f0f0f0f0f0f0f0f);
  return cast(weighed(x, kOnes), DType::Int64);
}

NodePtr with_action(const Subject& subject, const Guarded& guarded, std::vector<NodePtr> nodes) {
  std::ranges::copy(guarded.prefix, std::back_inserter(nodes));
  std::ranges::copy(guarded.action, std::back_inserter(nodes));
  const NodePtr label = subject.make.sequence(std::move(nodes));
  return transform::with_continues_as(label, subject.node->id, Break{label->id});
}

bool is_brief(const NodePtr& body) {
  constexpr int kMostNodes = 24;
  int count = 0;
  for_each_node(body, [&](const NodePtr&) { ++count; });
  return count <= kMostNodes && !analysis::effects_of(body).may_jump_out;
}

/// Runs the action for each flag that is set among the `kRun` from `words[first_word]` on, which
/// stand for the iterations from `first` on.
NodePtr walk_over_run(const Subject& subject, const Guarded& guarded, Container words,
                      Expr first_word, Expr first) {
  const transform::NodeMaker& make = subject.make;
  Value sum = word(0);
  Value packed = word(0);
  for (std::int64_t n = 0; n < kWordsInRun; ++n) {
    const Value eight = load({words, {first_word + n}});
    sum = apply(Op::Add, {sum, eight});
    const Value bits = apply(Op::ShiftLeft, {weighed(eight, 0x0102040810204080), word(8 * n)});
    packed = apply(Op::Or, {packed, bits});
  }
  std::vector<NodePtr> nodes;
  const Expr count = *as_expr(add_let(subject, nodes, cast(weighed(sum, kOnes), DType::Int64)));

  std::vector<NodePtr> walk;
  const Memlet left = add_variable(subject, walk, packed);
  std::vector<NodePtr> step;
  const Value bits = add_let(subject, step, load(left));
  step.push_back(make.block(
      Store{left, apply(Op::And, {bits, apply(Op::Subtract, {bits, word(1)})}), std::nullopt}));
  step.push_back(
      make.block(Let{subject.loop.index, apply(Op::Add, {index(first), lowest_bit(bits)})}));
  const NodePtr body = with_action(subject, guarded, std::move(step));
  walk.push_back(make(For{{subject.around.names.symbol(), 0, sym::min(count, kRun), body}}));
  NodePtr some = make.sequence(std::move(walk));
  if (is_brief(body)) {
    // Finding each bit would take longer than the action, and masks are often true for long
    // stretches.
    const Loop all{subject.loop.index, first, first + kRun, with_action(subject, guarded, {})};
    some = make.sequence({make(IfElse{equal(count, kRun), make.sequence({make(For{all})}), some})});
  }
  nodes.push_back(make(IfElse{less(0, count), some, make.sequence()}));
  return make.sequence(std::move(nodes));
}

}  // namespace

NodePtr as_walk_over_selected(const Subject& subject) {
  const Loop& loop = subject.loop;
  if (!subject.node->as<For>() || has_fewer_trips(loop, kLeastTrips)) return nullptr;
  const auto guarded = as_guarded(subject);
  const auto trips = guarded ? Strips::trips_of(subject) : std::nullopt;
  if (!trips) return nullptr;
  auto test = test_ahead(subject, *guarded);
  if (!test) return nullptr;
  const transform::NodeMaker& make = subject.make;
  Names& names = subject.around.names;
  // A strip's test is wasted after a jump, but a long one pays less for starting.
  const bool reads_bytes = !has_varying(loop_of(subject, test->lets), [](const Value& value) {
    return value.as<Load>() && size_in_bytes(value.dtype()) > 1;
  });
  const std::int64_t length = reads_bytes                                    ? 16 * kRun
                              : analysis::effects_of(loop.body).may_jump_out ? kRun
                                                                             : 4 * kRun;
  const Strips strips(loop, *trips, length, names.symbol());
  const Expr last_run = sym::floor_div(strips.end - strips.begin - 1, kRun);

  std::vector<NodePtr> nodes;
  const Container flags = add_buffer(subject, nodes, DType::Bool, length);
  const Container words = names.container(DType::UInt64);
  nodes.push_back(make.block(Alias{words, dense_layout({length / kWordBytes}), {flags, {0}}}));
  for (std::int64_t n = 0; n < kWordsInRun; ++n)
    nodes.push_back(
        make.block(Store{{words, {kWordsInRun * last_run + n}}, word(0), std::nullopt}));
  const Memlet any = add_variable(subject, nodes, boolean(false));
  test->lets.push_back(make.block(Store{{flags, {loop.index - strips.begin}}, test->truth, {}}));
  test->lets.push_back(make.block(Store{any, test->truth, Op::Or}));
  nodes.push_back(make(Reduce{{loop.index, strips.begin, strips.end, make.sequence(test->lets)},
                              {{any.container, Op::Or}},
                              {}}));
  const Symbol run = names.symbol();
  const NodePtr walk = walk_over_run(subject, *guarded, words, kWordsInRun * Expr(run),
                                     strips.begin + kRun * Expr(run));
  nodes.push_back(make(IfElse{load(any), make.sequence({make(For{{run, 0, last_run + 1, walk}})}),
                              make.sequence()}));
  return with_loop(subject.node, {strips.index, 0, strips.count, make.sequence(std::move(nodes))});
}

}  // namespace levada::cpu
