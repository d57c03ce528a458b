#include "transform/time_tiling/step_buffers.hpp"

#include <algorithm>
#include <set>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

Memlet first_element(Container container, const Layout& layout) {
  return {container, std::vector<Expr>(layout.shape.size(), 0)};
}

/// Whether `node` gives an array another name, other than on its way out of the loop.
bool binds_arrays(const NodePtr& node, NodeId loop, bool is_leaving = false) {
  if (const auto definition = definition_in(*node))
    return !node->as<Allocate>() || definition->container.dtype == DType::Reference;
  if (node->as<Point>()) return !is_leaving;
  if (node->as<Sequence>() && !nodes_of(node).empty()) {
    const auto* leave = nodes_of(node).back()->as<Break>();
    const auto jumps = [&](const Node& inner) {
      return inner.as<Continue>() || (inner.as<Break>() && inner.as<Break>()->target != loop);
    };
    is_leaving |= leave && !any_node(node, jumps);
  }
  bool binds = false;
  for_each_child(*node,
                 [&](const NodePtr& child) { binds |= binds_arrays(child, loop, is_leaving); });
  return binds;
}

class BufferFixer {
 public:
  BufferFixer(const NodePtr& node, const sym::Facts& facts, Names& names)
      : id_(node->id),
        loop_(*node->as_loop()),
        effects_(analysis::effects_of(loop_.body)),
        inner_(analysis::symbols_defined_in(node)),
        facts_(facts),
        names_(names),
        make_(names, *node) {}

  std::optional<StepBuffers> run(const analysis::Aliasing& aliasing) {
    if (!sort_nodes() || !link_arrays()) return std::nullopt;
    for (const auto& [container, node] : made_) {
      if (node->as<Allocate>()) rotate_renewed(lineage(container));
    }
    for (const auto& [container, node] : made_) {
      if (result_.families.contains(container)) continue;
      rotate_swapped(lineage(container));
    }
    if (!families_lie_apart(aliasing)) return std::nullopt;
    return std::move(result_);
  }

 private:
  const Layout& layout_of(Container made) const { return *definition_in(*made_.at(made))->layout; }

  bool is_invariant(const Node& node) const {
    bool invariant = true;
    for_each_symbol(node, [&](Symbol symbol) { invariant &= !inner_.contains(symbol); });
    return invariant;
  }

  bool sort_nodes() {
    for (const NodePtr& node : nodes_of(loop_.body)) {
      const auto* allocate = node->as<Allocate>();
      const auto* open = node->as<Open>();
      const auto* point = node->as<Point>();
      if (const auto* let = node->as<Let>();
          let && !let->value->reads_memory && is_invariant(*node)) {
        inner_.erase(let->symbol);
        result_.before.push_back(node);
        continue;
      }
      if (!open && !point && (!allocate || allocate->placement == Placement::Register)) {
        if (binds_arrays(node, id_)) return false;
        result_.body.push_back(node);
        continue;
      }
      if ((!point && !is_invariant(*node)) ||
          (allocate && allocate->container.dtype == DType::Reference))
        return false;
      if (point) {
        if (!point->reference.subscripts.empty() ||
            !targets_.emplace(point->reference.container, point->target).second)
          return false;
        result_.body.push_back(node);
      } else if (open && !effects_.writes.contains(open->reference.container)) {
        result_.before.push_back(node);
      } else if (open && targets_.contains(open->reference.container)) {
        return false;
      } else {
        made_.emplace(definition_in(*node)->container, node);
      }
    }
    return true;
  }

  /// Finds, for each array, the name that its memory has one step later.
  bool link_arrays() {
    const auto same = [&](Expr left, Expr right) { return facts_.proves_equal(left, right); };
    for (const auto& [container, node] : made_) {
      const auto* open = node->as<Open>();
      if (!open) continue;
      const auto target = targets_.find(open->reference.container);
      if (target == targets_.end()) return false;
      const Memlet& source = target->second;
      if (!made_.contains(source.container) || source.container.dtype != container.dtype)
        return false;
      const Layout& layout = layout_of(source.container);
      if (source != first_element(source.container, layout) ||
          !std::ranges::equal(layout.shape, open->layout.shape, same) ||
          !std::ranges::equal(layout.strides, open->layout.strides, same) ||
          !heirs_.emplace(source.container, container).second)
        return false;
    }
    return true;
  }

  /// The names of one buffer from step to step, until it is dropped or has its first name again.
  std::vector<Container> lineage(Container first) {
    std::vector<Container> members{first};
    while (heirs_.contains(members.back()) && heirs_.at(members.back()) != first)
      members.push_back(heirs_.at(members.back()));
    for (Container member : members) result_.families.emplace(member, first);
    return members;
  }

  Container new_table(std::int64_t size) {
    const Container table = names_.container(DType::Reference);
    result_.before.push_back(make_.block(Allocate{table, dense_layout({size})}));
    return table;
  }

  /// Puts in `place` what the definition of `member` gives before the first step.
  void enter(const Memlet& place, Container member) {
    const Node& node = *made_.at(member);
    const Container copy = names_.container(member.dtype);
    const Layout& layout = layout_of(member);
    const auto* open = node.as<Open>();
    result_.before.push_back(open ? make_.block(Open{copy, layout, open->reference})
                                  : make_.block(Allocate{copy, layout}));
    result_.before.push_back(make_.block(Point{place, first_element(copy, layout)}));
  }

  void define(Container member, Container table, Expr entry) {
    result_.opens.push_back(make_.block(Open{member, layout_of(member), {table, {entry}}, true}));
  }

  Expr step() const { return Expr(loop_.index) - loop_.begin; }

  void rotate_swapped(const std::vector<Container>& members) {
    const std::int64_t period = std::ssize(members);
    const Container table = new_table(period);
    for (std::int64_t place = 0; place < period; ++place) {
      enter({table, {place}}, members[place]);
      define(members[place], table, sym::mod(place - step(), period));
    }
  }

  /// The first member is new in each step. The table holds a buffer for each member, and then the
  /// arrays that the others start as, which are never reused.
  void rotate_renewed(const std::vector<Container>& members) {
    const std::int64_t period = std::ssize(members);
    if (period == 1) return result_.before.push_back(made_.at(members.front()));
    const Container table = new_table(2 * period - 1);
    for (std::int64_t age = 0; age < period; ++age) {
      enter({table, {age}}, members.front());
      if (age > 0) enter({table, {period - 1 + age}}, members[age]);
      const Expr born = step() - age;
      define(members[age], table, sym::select(born, sym::mod(born, period), period - 1 - born));
    }
  }

  bool families_lie_apart(const analysis::Aliasing& aliasing) const {
    std::set<Container> shared = effects_.reads;
    shared.insert(effects_.writes.begin(), effects_.writes.end());
    std::erase_if(shared, [&](Container container) { return container.dtype == DType::Reference; });
    for (const auto& [container, node] : made_) {
      if (node->as<Open>()) shared.insert(container);
      if (node->as<Allocate>()) shared.erase(container);
    }
    std::set<Container> written;
    for (Container container : effects_.writes) {
      if (shared.contains(container)) written.insert(result_.family_of(container));
    }
    return std::ranges::none_of(shared, [&](Container one) {
      return written.contains(result_.family_of(one)) &&
             std::ranges::any_of(shared, [&](Container other) {
               return one != other && aliasing.may_overlap(one, other);
             });
    });
  }

  const NodeId id_;
  const Loop& loop_;
  const analysis::Effects effects_;
  std::set<Symbol> inner_;
  const sym::Facts& facts_;
  Names& names_;
  const NodeMaker make_;
  std::map<Container, NodePtr> made_;    ///< The arrays that each step allocates or opens anew.
  std::map<Container, Memlet> targets_;  ///< Where each step leaves its references.
  std::map<Container, Container> heirs_;
  StepBuffers result_;
};

}  // namespace

std::optional<StepBuffers> fix_buffers(const NodePtr& loop, const analysis::Aliasing& aliasing,
                                       const sym::Facts& facts, Names& names) {
  return BufferFixer(loop, facts, names).run(aliasing);
}

}  // namespace levada::transform
