#include "targets/cpu/vector_forms/vector_forms.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/vector_forms/forms.hpp"
#include "transform/nests/strides.hpp"
#include "transform/parallelism/loop_parts.hpp"

namespace levada::cpu {
namespace {

using namespace ir;
using transform::Remark;

struct Form {
  NodePtr (*rewrite)(const Subject&);
  std::string_view remark;
  std::string_view transformation = {};  ///< Its name, if a recipe may refuse it.
  Remark::Kind kind = Remark::Kind::Gain;
};

/// The first that applies is taken.
constexpr Form kForms[] = {
    {with_narrow_sums, ""},
    {with_masks, "", "use masks"},
    {with_late_checks, ""},
    {as_extreme_search, "position of an extreme found by two vector reductions"},
    {as_walk_over_selected, "condition tested in vectors, and the rest run only where it holds",
     "walk over selected", Remark::Kind::ConditionInVectors},
    {with_math_ahead, "", "compute math ahead"},
};

constexpr std::int64_t kLeastTrips = 5;

bool has_own_loop(const NodePtr& node) {
  if (is_loop(*node)) return true;
  return node->as<Sequence>() && std::ranges::any_of(nodes_of(node), has_own_loop);
}

/// Whether the second arm is the loop of the first with its checks left in, for unusual inputs.
bool has_checked_version(const IfElse& choice) {
  const std::vector<NodePtr>& rare = nodes_of(choice.otherwise);
  return rare.size() == 1 && rare.front()->as_loop() &&
         analysis::effects_of(rare.front()).may_fail &&
         any_node(choice.then, [&](const Node& node) { return node.id == rare.front()->id; });
}

/// No instruction stores with gaps under a mask. Such a loop would stay scalar, and yet do the work
/// of every branch.
bool masks_a_store_with_gaps(const NodePtr& node, const Function& function) {
  std::vector<NodePtr> guarded;
  for (const NodePtr& child : nodes_of(node->as_loop()->body)) {
    if (child->as<IfElse>()) guarded.push_back(child);
  }
  if (guarded.empty()) return false;
  const transform::Layouts layouts = transform::layouts_of(function);
  const transform::Motion motion(*node->as_loop(), layouts);
  return std::ranges::any_of(transform::array_accesses(guarded), [&](const auto& access) {
    return access.writes && motion.pace(access.element) > transform::Pace::Unit;
  });
}

}  // namespace

std::optional<Expr> Strips::trips_of(const Subject& subject) {
  const Loop& loop = subject.loop;
  const sym::Facts& facts = subject.facts;
  if (!transform::has_countable_range(loop, facts)) return std::nullopt;
  return facts.simplify(sym::max(loop.begin, loop.end)) - loop.begin;
}

Strips::Strips(const Loop& loop, Expr trips, Expr length, Symbol strip)
    : index(strip),
      count(sym::ceil_div(trips, length)),
      begin(loop.begin + length * strip),
      end(begin + sym::min(length, loop.end - begin)) {}

bool has_fewer_trips(const Loop& loop, std::int64_t count) {
  return (loop.end - loop.begin).as_constant().value_or(count) < count;
}

Memlet add_variable(const Subject& subject, std::vector<NodePtr>& nodes, const Value& initial) {
  Memlet variable{subject.around.names.container(initial.dtype()), {}};
  nodes.push_back(subject.make.block(Allocate{variable.container, {}, Placement::Register}));
  nodes.push_back(subject.make.block(Store{variable, initial, std::nullopt}));
  return variable;
}

Value add_let(const Subject& subject, std::vector<NodePtr>& nodes, const Value& value) {
  const Symbol symbol = subject.around.names.symbol();
  nodes.push_back(subject.make.block(Let{symbol, value}));
  return use(symbol, value.dtype());
}

Container add_buffer(const Subject& subject, std::vector<NodePtr>& nodes, DType dtype,
                     std::int64_t length) {
  const Container buffer = subject.around.names.container(dtype);
  nodes.push_back(subject.make.block(Allocate{buffer, dense_layout({length}), Placement::Stack}));
  return buffer;
}

NodePtr choose_vector_forms(const Function& function, Names& names,
                            const transform::Settings& settings) {
  transform::Surroundings around(function, names);
  const transform::Rewrite visit = [&](const NodePtr& node, const sym::Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as_loop(); })) return node;
    const Loop* loop = node->as_loop();
    if (loop && !has_own_loop(loop->body) && !has_fewer_trips(*loop, kLeastTrips)) {
      const Subject subject{node, *loop, facts, around, settings, {names, *node}};
      for (const Form& form : kForms) {
        const std::size_t remarks = settings.remarks ? settings.remarks->size() : 0;
        NodePtr result = form.rewrite(subject);
        if (!result) continue;
        const bool pays = form.rewrite != with_masks || !masks_a_store_with_gaps(result, function);
        if (!form.transformation.empty() && !settings.decide(form.transformation, *node, pays)) {
          if (settings.remarks) settings.remarks->resize(remarks);
          continue;
        }
        if (!form.remark.empty()) settings.remark(*node, std::string(form.remark), form.kind);
        return result;
      }
    }
    const auto* choice = node->as<IfElse>();
    const NodePtr rare = choice && has_checked_version(*choice) ? choice->otherwise : nullptr;
    return transform::map_children(node, facts,
                                   [&](const NodePtr& child, const sym::Facts& inside) {
                                     return child == rare ? child : visit(child, inside);
                                   });
  };
  return visit(function.body, entry_facts(function));
}

}  // namespace levada::cpu
