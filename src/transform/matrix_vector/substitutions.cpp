#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/matrix_vector/matrix_vector.hpp"
#include "transform/matrix_vector/sums.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// Whether the range gains one element with each row, and if so whether at its end.
std::optional<bool> grows_at_end(const Loop& range, Symbol row) {
  const auto begin = sym::as_linear(range.begin, row);
  const auto end = sym::as_linear(range.end, row);
  if (!begin || !end || end->slope - begin->slope != Expr(1)) return std::nullopt;
  if (begin->slope != Expr(0) && end->slope != Expr(0)) return std::nullopt;
  return begin->slope == Expr(0);
}

bool has_growing_sum(const Node& node) {
  const auto* rows = node.as<For>();
  return rows && std::ranges::any_of(nodes_of(rows->body), [&](const NodePtr& child) {
           return child->as<Reduce>() && grows_at_end(*child->as_loop(), rows->index).has_value();
         });
}

/// A slice such as `x[i + 1:]` is indexed from its moving start. This indexes it from its end.
NodePtr counted_from_end(const NodePtr& node) {
  Loop rows = *node->as_loop();
  rows.body = ir::map_children(rows.body, [&](const NodePtr& child) {
    const auto* sum = child->as<Reduce>();
    if (!sum) return child;
    const NodePtr body = substitute(sum->body, {{sum->index, Expr(sum->index) + rows.index}});
    return with_loop(child, {sum->index, sum->begin - rows.index, sum->end - rows.index, body});
  });
  return with_loop(node, rows);
}

class SubstitutionBlocker {
 public:
  SubstitutionBlocker(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), layouts_(layouts_of(function)), names_(names), settings_(settings) {}

  /// Whatever is inside a parallel loop has threads already, so it is left alone.
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (is_parallel(*node) || node->as<Block>()) return node;
    if (node->as<For>() && has_growing_sum(*node)) {
      for (const NodePtr& form : {node, counted_from_end(node)}) {
        const auto dot = growing_dot(*form->as_loop());
        if (const NodePtr result = dot ? blocked(form, *dot, facts) : nullptr) return result;
      }
    }
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  /// The only loop in the body, if it is such a dot and every row surely runs.
  std::optional<Dot> growing_dot(const Loop& rows) const {
    std::vector<NodePtr> loops;
    std::ranges::copy_if(nodes_of(rows.body), std::back_inserter(loops),
                         [](const NodePtr& child) { return child->as_loop() != nullptr; });
    if (loops.size() != 1 || (rows.end - rows.begin).as_constant() ||
        !grows_at_end(*loops.front()->as_loop(), rows.index).has_value() ||
        analysis::effects_of(rows.body).may_fail || can_end_early(rows.body)) {
      return std::nullopt;
    }
    return as_dot(loops.front(), rows, layouts_);
  }

  /// Null if a row may write what the dots of its block would have read ahead.
  NodePtr blocked(const NodePtr& node, const Dot& dot, const Facts& facts) {
    const std::int64_t usual = std::min(kMostRowsInBlock, machine::capacities().l1_bytes / 32);
    NodePtr result = in_blocks(node, dot, usual, facts);
    if (!result || !settings_.decide("block substitutions", *node)) return nullptr;
    const std::int64_t height = settings_.choose(knob("block substitutions", "rows"), *node, usual);
    if (const NodePtr other = height == usual ? nullptr : in_blocks(node, dot, height, facts))
      result = other;
    settings_.remark(*node, "substitution done in blocks, whose known terms are summed ahead");
    return result;
  }

  NodePtr in_blocks(const NodePtr& node, const Dot& dot, std::int64_t height, Facts facts) {
    const NodeMaker make(names_, *dot.node);
    const Loop& rows = *node->as_loop();
    const Symbol block = names_.symbol();
    const Expr blocks = sym::floor_div(rows.end - rows.begin + height - 1, height);
    const Expr top = rows.begin + height * Expr(block);
    const Expr bottom = sym::min(top + height, rows.end);

    // The top row's range lies within that of every other row of the block.
    const Expr known_begin = substitute(dot.loop().begin, {{rows.index, top}});
    const Expr known_end = substitute(dot.loop().end, {{rows.index, top}});
    const Container sums = names_.container(dot.sum.dtype);
    const Container sum = names_.container(dot.sum.dtype);
    const Symbol row = names_.symbol();
    const Symbol column = names_.symbol();
    const NodePtr terms = make.sequence(dot.term(rows, row, column, sum, names_));
    const NodePtr one_row =
        make.sequence({make.block(Allocate{sum, {}, Placement::Register}),
                       make.block(Store{{sum, {}}, identity(Op::Add, sum.dtype), std::nullopt}),
                       make(Reduce{{column, known_begin, known_end, terms}, {{sum, Op::Add}}, {}}),
                       make.block(Store{{sums, {row - top}}, load({sum, {}}), std::nullopt})});
    const NodePtr ahead = make(Map{{row, top, bottom, one_row}, {}});

    facts.declare_index(block, 0, blocks);
    const analysis::Dependences dependences(aliasing_, facts);
    const analysis::Footprint early(ahead);
    const analysis::Footprint late(with_loop(node, {rows.index, top, rows.end, rows.body}));
    for (const analysis::Site& read : early.sites) {
      for (const analysis::Site& write : late.sites) {
        if (write.access.writes && dependences.may_conflict(early, read, late, write))
          return nullptr;
      }
    }

    Loop fresh = dot.loop();
    if (*grows_at_end(fresh, rows.index)) {
      fresh.begin = sym::max(known_end, fresh.begin);
    } else {
      fresh.end = sym::min(known_begin, fresh.end);
    }
    std::vector<NodePtr> body = nodes_of(rows.body);
    const auto place = std::ranges::find(body, dot.node);
    *place = with_loop(dot.node, fresh);
    body.insert(place, make.block(Store{{dot.sum, {}}, load({sums, {rows.index - top}}), Op::Add}));
    const NodePtr in_order =
        with_loop(node, {rows.index, top, bottom, with_nodes(rows.body, body)});
    return make(For{
        {block, 0, blocks,
         make.sequence({make.block(Allocate{sums, dense_layout({height})}), ahead, in_order})}});
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr block_substitutions(const Function& function, Names& names, const Settings& settings) {
  if (!any_node(function.body, has_growing_sum)) return function.body;
  return SubstitutionBlocker(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
