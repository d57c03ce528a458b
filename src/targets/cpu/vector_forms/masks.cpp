#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/schedule.hpp"
#include "targets/cpu/vector_forms/forms.hpp"

namespace levada::cpu {
namespace {

using namespace ir;
using transform::FlatBody;

Value blend_bits(const Value& condition, const Value& yes, const Value& no) {
  const DType dtype = yes.dtype();
  if (is_complex(dtype)) {
    const auto part = [&](Op op) {
      return blend_bits(condition, apply(op, {yes}), apply(op, {no}));
    };
    return apply(Op::MakeComplex, {part(Op::Real), part(Op::Imag)});
  }
  const int bytes = size_in_bytes(dtype);
  const DType bits = bytes == 8   ? DType::Int64
                     : bytes == 4 ? DType::Int32
                     : bytes == 2 ? DType::Int16
                                  : DType::Int8;
  const Value mask = apply(Op::Negate, {cast(condition, bits)});
  const Value kept = apply(Op::And, {bitcast(yes, bits), mask});
  const Value other = apply(Op::And, {bitcast(no, bits), apply(Op::Not, {mask})});
  return bitcast(apply(Op::Or, {kept, other}), dtype);
}

bool has_branches(const Loop& loop) {
  return any_node(loop.body, [](const Node& node) { return node.as<IfElse>(); });
}

bool writes_what_it_reads(const Subject& subject, const FlatBody& flat) {
  const analysis::Effects effects = analysis::effects_of(subject.make.sequence(flat.nodes));
  return std::ranges::any_of(effects.reads, [&](Container read) {
    return !subject.around.is_register({read, {}}) &&
           subject.around.may_overlap(read, effects.writes);
  });
}

}  // namespace

// gcc cannot make a vector mask out of a flag that is the same in every iteration.
NodePtr with_fixed_choices_blended(const Loop& loop) {
  const transform::Variation variation(loop);
  return rewrite_tree(loop.body, {.value = [&](const Value& value) {
                        const Tasklet* choice = as_tasklet(value, Op::Select);
                        if (!choice || value.dtype() == DType::Bool) return value;
                        const std::vector<Value>& parts = choice->operands;
                        const auto* test = parts[0].as<Tasklet>();
                        const bool is_flag = !test || !is_comparison(test->op);
                        return is_flag && !variation.varies(parts[0]) && variation.varies(value)
                                   ? blend_bits(parts[0], parts[1], parts[2])
                                   : value;
                      }});
}

NodePtr with_masks(const Subject& subject) {
  if (subject.node->as<For>()) return nullptr;
  Loop loop = subject.loop;
  const bool branches = has_branches(loop);
  if (branches) {
    const auto flat = flatten(subject.node, subject.facts, subject.around);
    if (!flat || !flat->is_plain || !flat->carried.empty()) return nullptr;
    loop.body = subject.make.sequence(flat->nodes);
  }
  if (obstacle_to_vectors(loop)) return nullptr;
  if (branches)
    subject.settings.remark(*subject.node, "branches turned into masks",
                            transform::Remark::Kind::Minor);
  loop.body = with_fixed_choices_blended(loop);
  return with_loop(subject.node, loop);
}

NodePtr with_late_checks(const Subject& subject) {
  if (subject.node->as<For>() || !analysis::effects_of(subject.loop.body).may_fail) return nullptr;
  const auto flat = flatten(subject.node, subject.facts, subject.around);
  if (!flat || !flat->is_plain || !flat->carried.empty() || flat->leans_on_checks ||
      writes_what_it_reads(subject, *flat) || counts_on_exact_math(*flat))
    return nullptr;

  // The second run may get through, as a math function rounds differently there. So the first
  // adds to the accumulators only once it is known to stand.
  const transform::NodeMaker& make = subject.make;
  std::vector<NodePtr> nodes;
  const Memlet has_failed = add_variable(subject, nodes, boolean(false));
  std::vector<Accumulator> accumulators{{has_failed.container, Op::Or}};
  std::map<Container, Memlet> partials;
  std::vector<NodePtr> merges;
  if (const auto* reduce = subject.node->as<Reduce>()) {
    for (const auto& [container, combiner] : reduce->accumulators) {
      const Memlet partial = add_variable(subject, nodes, identity(combiner, container.dtype));
      partials.emplace(container, partial);
      accumulators.push_back({partial.container, combiner});
      merges.push_back(make.block(Store{{container, {}}, load(partial), combiner}));
    }
  }
  std::vector<NodePtr> body = flat->nodes;
  for (NodePtr& node : body) {
    if (const auto* check = node->as<Check>())
      node = with_kind(*node, Block{Store{has_failed, !check->condition, Op::Or}});
  }
  Loop loop = subject.loop;
  loop.body = rewrite_tree(make.sequence(std::move(body)), {.memlet = [&](const Memlet& memlet) {
                             const auto found = partials.find(memlet.container);
                             return found == partials.end() ? memlet : found->second;
                           }});
  if (obstacle_to_vectors(loop)) return nullptr;
  loop.body = with_fixed_choices_blended(loop);
  nodes.push_back(make(Reduce{loop, std::move(accumulators), {}}));
  nodes.push_back(make(IfElse{!load(has_failed), make.sequence(std::move(merges)),
                              make.sequence({with_kind(*subject.node, For{subject.loop})})}));
  subject.settings.remark_on_keeping(*nodes.back(), "checks made on whole vectors");
  return make.sequence(std::move(nodes));
}

NodePtr with_narrow_sums(const Subject& subject) {
  // So many ones fit in 16 bits, and so many 16-bit numbers in 32.
  constexpr std::int64_t kStripLength = std::int64_t{1} << 14;
  const auto* reduce = subject.node->as<Reduce>();
  if (!reduce || nodes_of(reduce->body).size() != 1 || (reduce->end - reduce->begin).as_constant())
    return nullptr;
  const auto* sum = nodes_of(reduce->body).front()->as<Store>();
  const Tasklet* widened =
      sum && sum->combine == Op::Add ? as_tasklet(sum->value, Op::Cast) : nullptr;
  if (!widened || !is_integer(sum->value.dtype()) || size_in_bytes(sum->value.dtype()) != 8)
    return nullptr;
  const Value& term = widened->operands[0];
  bool is_narrow = is_whole(term.dtype()) && size_in_bytes(term.dtype()) <= 2;
  for_each_value(term, [&](const Value& part) {
    is_narrow &= !part.as<Load>() || size_in_bytes(part.dtype()) <= 2;
  });
  const auto trips = Strips::trips_of(subject);
  if (!is_narrow || !trips || obstacle_to_vectors(subject.loop)) return nullptr;

  const transform::NodeMaker& make = subject.make;
  const DType lane = term.dtype() == DType::Bool ? DType::UInt16 : DType::Int32;
  const Strips strips(subject.loop, *trips, kStripLength, subject.around.names.symbol());
  std::vector<NodePtr> nodes;
  const Memlet partial = add_variable(subject, nodes, integer(0, lane));
  const NodePtr body = make.sequence({make.block(Store{partial, cast(term, lane), Op::Add})});
  nodes.push_back(make(
      Reduce{{reduce->index, strips.begin, strips.end, body}, {{partial.container, Op::Add}}, {}}));
  nodes.push_back(make.block(Store{sum->target, cast(load(partial), sum->value.dtype()), Op::Add}));
  return with_loop(subject.node, {strips.index, 0, strips.count, make.sequence(std::move(nodes))});
}

}  // namespace levada::cpu
