#include "lift/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "lift/dead_code.hpp"

namespace levada::lift {
namespace {

using namespace ir;

class Surveyor {
 public:
  Surveyor(const std::vector<Wanted>& wanted, Sketch& sketch) : wanted_(wanted), sketch_(sketch) {
    for (std::size_t count = wanted.size(); count > 0; --count)
      ends_.push_back(sketch.names.container(DType::Int64));
  }

  NodePtr survey() {
    std::vector<NodePtr> nodes;
    for (std::size_t place = 0; place < ends_.size(); ++place) {
      const Value start = identity(combiner_of(wanted_[place]), DType::Int64);
      nodes.push_back(make(*sketch_.body, Block{Allocate{ends_[place], {}, Placement::Register}}));
      nodes.push_back(make(*sketch_.body, Block{Store{{ends_[place], {}}, start, std::nullopt}}));
    }
    const NodePtr noted = with_notes(sketch_.body);
    nodes.insert(nodes.end(), nodes_of(noted).begin(), nodes_of(noted).end());
    const NodePtr needed = without_dead_code(with_nodes(noted, std::move(nodes)), sketch_);
    return without_repeats(without_dead_code(with_ends_alone(needed), sketch_));
  }

 private:
  static Op combiner_of(const Wanted& wanted) {
    return wanted.end == End::Low ? Op::Minimum : Op::Maximum;
  }

  NodePtr make(const Node& beside, Node::Kind kind) {
    return make_node(sketch_.names.node(), beside.location, std::move(kind));
  }

  NodePtr with_notes(const NodePtr& node) {
    if (node->as<Return>()) {
      Return exit;
      for (const Container end : ends_) exit.operands.emplace_back(load({end, {}}));
      return with_kind(*node, exit);
    }
    if (!node->as<Sequence>())
      return map_children(node, [&](const NodePtr& n) { return with_notes(n); });
    std::vector<NodePtr> nodes;
    for (const NodePtr& child : nodes_of(node)) {
      for (std::size_t place = 0; place < ends_.size(); ++place) {
        for (const auto& [at, subscript] : wanted_[place].subscripts) {
          const Store note{{ends_[place], {}}, index(subscript), combiner_of(wanted_[place])};
          if (at == child->id) nodes.push_back(make(*child, Block{note}));
        }
      }
      const auto* store = child->as<Store>();
      const Base* base = store ? sketch_.base_of(store->target.container) : nullptr;
      if (!base || base->kind == Base::Kind::Local) nodes.push_back(with_notes(child));
    }
    return with_nodes(node, std::move(nodes));
  }

  /// A subscript that moves steadily is lowest and highest at the ends of its loop.
  NodePtr with_ends_alone(const NodePtr& original) {
    const NodePtr node =
        map_children(original, [&](const NodePtr& n) { return with_ends_alone(n); });
    const auto* loop = node->as<For>();
    if (!loop || analysis::effects_of(loop->body).may_jump_out) return node;
    const std::set<Symbol> inner = analysis::symbols_defined_in(loop->body);
    std::vector<NodePtr> kept;
    std::vector<NodePtr> at_ends;
    for (const NodePtr& child : nodes_of(loop->body)) {
      const auto* note = child->as<Store>();
      const auto subscript = note && std::ranges::count(ends_, note->target.container) != 0
                                 ? as_expr(note->value)
                                 : std::nullopt;
      if (!subscript || !sym::as_linear(*subscript, loop->index) || uses_any(*subscript, inner)) {
        kept.push_back(child);
        continue;
      }
      for (const Expr& end : {loop->begin, loop->end - 1})
        at_ends.push_back(make(*child, substitute(child, {{loop->index, end}})->kind));
    }
    if (at_ends.empty()) return node;
    const NodePtr rest = with_loop(
        node, {loop->index, loop->begin, loop->end, with_nodes(loop->body, std::move(kept))});
    const IfElse ends{less(loop->begin, loop->end), make(*node, Sequence{std::move(at_ends)}),
                      make(*node, Sequence{})};
    return make(*node, Sequence{{make(*node, ends), rest}});
  }

  /// One iteration serves for a loop whose iterations are all alike, as time steps are.
  NodePtr without_repeats(const NodePtr& node) const {
    const NodePtr result = map_children(node, [&](const NodePtr& n) { return without_repeats(n); });
    if (!result->as<For>()) return result;
    Loop loop = *result->as_loop();
    const analysis::Effects effects = analysis::effects_of(loop.body);
    const auto is_harmless = [&](Container written) {
      return effects.defined.contains(written) || std::ranges::count(ends_, written) != 0;
    };
    if (analysis::symbols_used_in(loop.body).contains(loop.index) ||
        !std::ranges::all_of(effects.writes, is_harmless))
      return result;
    loop.end = sym::min(loop.end, loop.begin + 1);
    return with_loop(result, loop);
  }

  const std::vector<Wanted>& wanted_;
  Sketch& sketch_;
  std::vector<Container> ends_;
};

}  // namespace

NodePtr survey_for(const std::vector<Wanted>& wanted, Sketch& sketch) {
  const NodePtr survey = Surveyor(wanted, sketch).survey();
  const std::set<Container> read = analysis::effects_of(survey).reads;
  const std::set<Container> written = analysis::effects_of(sketch.body).writes;
  for (const Container container : read) {
    const Base* base = sketch.base_of(container);
    if (!base || base->kind == Base::Kind::Local) continue;
    // Other types are other fields, which `groups_of` has found to be apart.
    if (written.contains(container) || base->kind == Base::Kind::Turn) {
      throw Unliftable(fmt::format(
          "its subscripts depend on {}, which it changes, so their range cannot be tested ahead",
          base->mention()));
    }
  }
  return survey;
}

}  // namespace levada::lift
