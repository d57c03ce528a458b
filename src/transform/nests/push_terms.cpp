#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/nests.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"
#include "transform/renaming.hpp"

// A cell of an interval table takes a term for each cell before it, from down a column. Here the
// cells go in blocks. Each takes only its own block's terms as written. Then one vector loop along
// the rows gives that block's terms to the running totals of all later cells.
namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::int64_t kBlock = 8;
constexpr int kMostNodesInTerm = 16;

/// The reduction in `node` that runs whenever it has terms. Null if there is none.
NodePtr find_reduction(const NodePtr& node, const Facts& facts) {
  if (node->as<Reduce>()) return node;
  NodePtr found;
  if (!node->as<Sequence>() && !node->as<IfElse>()) return found;
  for_each_child(*node, [&](const NodePtr& child) {
    const NodePtr inner = found ? nullptr : find_reduction(child, facts);
    if (!inner) return;
    const auto* choice = node->as<IfElse>();
    Facts with_terms = facts;
    assume(with_terms, less(inner->as_loop()->begin, inner->as_loop()->end));
    if (!choice || decide(choice->condition, with_terms) == (child == choice->then)) found = inner;
  });
  return found;
}

class TermPusher {
 public:
  TermPusher(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), layouts_(layouts_of(function)), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<Reduce>(); })) return node;
    if (const NodePtr result = node->as<For>() ? pushed(node, facts) : nullptr) return result;
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  NodePtr pushed(const NodePtr& node, const Facts& facts) try {
    const Loop& cells = *node->as_loop();
    const NodePtr sum = find_reduction(cells.body, facts_inside(facts, *node, cells.body));
    if (!sum || has_few_trips(cells) || !is_plain(node) || !stands_alone(cells, sum) ||
        !gains(cells, *sum->as_loop()))
      return nullptr;
    const Loop& terms = *sum->as_loop();
    for (const Expr& bound : {cells.begin, cells.end, terms.begin, terms.end - cells.index}) {
      if (!facts.fits(4 * bound)) return nullptr;
    }
    if (!can_run_ahead(node, sum, facts) || !settings_.decide("push terms", *node)) return nullptr;
    settings_.remark(*sum, "terms given to all later cells at once, along the rows");
    return in_blocks(node, sum);
  } catch (const sym::Overflow&) {
    return nullptr;
  }

  /// Whether `sum` gains a term with each cell, and needs nothing else that the cell computes.
  static bool stands_alone(const Loop& cells, const NodePtr& sum) {
    const Reduce& terms = *sum->as<Reduce>();
    int size = 0;
    if (terms.begin.uses(cells.index) || unit_slope(terms.end, cells.index) != 1 ||
        any_node(terms.body,
                 [&](const Node& one) { return ++size > kMostNodesInTerm || one.as_loop(); }))
      return false;
    std::set<Symbol> outside = analysis::symbols_defined_in(cells.body);
    for (const Symbol own : analysis::symbols_defined_in(sum)) outside.erase(own);
    analysis::Effects effects = analysis::effects_of(sum);
    for (const Accumulator& total : terms.accumulators) effects.defined.insert(total.container);
    const std::set<Container> of_cell = analysis::effects_of(cells.body).defined;
    return std::ranges::includes(effects.defined, effects.writes) &&
           std::ranges::none_of(analysis::symbols_used_in(sum),
                                [&](Symbol used) { return outside.contains(used); }) &&
           std::ranges::none_of(effects.reads, [&](Container read) {
             return of_cell.contains(read) && !effects.defined.contains(read);
           });
  }

  bool gains(const Loop& cells, const Loop& terms) const {
    const Motion along(cells, layouts_);
    const Motion down(terms, layouts_);
    Traffic before;
    Traffic after;
    for (const auto& [element, writes] : array_accesses({terms.body})) {
      before.add(down.pace(element), writes);
      after.add(along.pace(element), writes);
    }
    return before.far > 0 && after.far == 0;
  }

  /// Whether no cell, from the first that has some term on, writes what that term reads.
  bool can_run_ahead(const NodePtr& node, const NodePtr& sum, Facts facts) const {
    const Loop& cells = *node->as_loop();
    const Reduce& terms = *sum->as<Reduce>();
    const Symbol first = names_.symbol();
    facts.declare_index(first, cells.begin, cells.end);
    const NodePtr known = with_loop(
        sum, {terms.index, terms.begin, substitute(terms.end, {{cells.index, first}}), terms.body});
    const analysis::Footprint early(
        with_loop(node, {cells.index, first, cells.end, with_nodes(cells.body, {known})}));
    const analysis::Footprint late(with_loop(node, {cells.index, first, cells.end, cells.body}));
    const analysis::Dependences dependences(aliasing_, facts);
    return std::ranges::none_of(early.sites, [&](const analysis::Site& read) {
      return !read.access.writes && std::ranges::any_of(late.sites, [&](const analysis::Site& one) {
        return dependences.may_conflict(early, read, late, one);
      });
    });
  }

  NodePtr in_blocks(const NodePtr& node, const NodePtr& sum) const {
    const NodeMaker make(names_, *sum);
    const Loop& cells = *node->as_loop();
    const Reduce& terms = *sum->as<Reduce>();
    const Symbol block = names_.symbol();
    const Expr first_term = terms.begin + kBlock * Expr(block);
    // The cell whose last term is the very first.
    const Expr origin = terms.begin + 1 - (terms.end - cells.index);
    const Expr start = origin + kBlock * Expr(block);
    const Expr top = sym::select(-Expr(block), cells.begin, sym::max(cells.begin, start));
    const Expr bottom = sym::max(cells.begin, start + kBlock);

    std::vector<NodePtr> nodes;
    std::vector<NodePtr> take;
    std::vector<NodePtr> give;
    std::vector<NodePtr> keep;
    NodePtr term = terms.body;
    for (const auto& [variable, combiner] : terms.accumulators) {
      const Memlet total{names_.container(variable.dtype), {cells.index - cells.begin}};
      const Memlet own{names_.container(variable.dtype), {}};
      const NodePtr clear = make.block(Store{total, identity(combiner, variable.dtype), {}});
      nodes.push_back(make.block(
          Allocate{total.container, dense_layout({sym::max(cells.end - cells.begin, 0)})}));
      nodes.push_back(make(Map{{cells.index, cells.begin, cells.end, make.sequence({clear})}, {}}));
      take.push_back(make.block(Store{{variable, {}}, load(total), combiner}));
      give.push_back(make.block(Allocate{own.container, {}, Placement::Register}));
      give.push_back(make.block(Store{own, load(total), {}}));
      keep.push_back(make.block(Store{total, load(own), {}}));
      term = with_container(term, variable, own.container);
    }
    for (std::int64_t place = 0; place < kBlock; ++place) {
      const NodePtr copy = iteration(term, terms.index, first_term + place, names_);
      std::ranges::copy(nodes_of(copy), std::back_inserter(give));
    }
    std::ranges::copy(keep, std::back_inserter(give));

    // No cell of a block has more terms of its own than this, which the C compiler can then see.
    const Expr last_term = sym::min(terms.end, first_term + kBlock);
    take.push_back(with_kind(*sum, For{{terms.index, first_term, last_term, terms.body}}));
    const std::function<NodePtr(const NodePtr&)> replace = [&](const NodePtr& part) {
      return part == sum ? make.sequence(take) : ir::map_children(part, replace);
    };
    const NodePtr steps = make.sequence(
        {with_loop(node, {cells.index, top, sym::min(bottom, cells.end), replace(cells.body)}),
         make(Map{{cells.index, bottom, cells.end, make.sequence(std::move(give))}, {}})});
    const Expr blocks = sym::max(sym::ceil_div(cells.end - origin, kBlock), 1);
    nodes.push_back(make(For{{block, 0, blocks, steps}}));
    return make(IfElse{less(cells.begin, cells.end), make.sequence(nodes), make.sequence()});
  }

  analysis::Aliasing aliasing_;
  Layouts layouts_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr push_terms(const Function& function, Names& names, const Settings& settings) {
  return TermPusher(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
