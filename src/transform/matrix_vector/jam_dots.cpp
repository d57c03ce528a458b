#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/matrix_vector/matrix_vector.hpp"
#include "transform/matrix_vector/sums.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// The sums of more would not fit in the registers.
constexpr std::size_t kMostDots = 2;

class DotJammer {
 public:
  DotJammer(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), layouts_(layouts_of(function)), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node) {
    const std::vector<Dot> dots = dots_of(*node);
    if (dots.empty() || !settings_.decide("jam dots", *node)) {
      return ir::map_children(node, [&](const NodePtr& child) { return visit(child); });
    }
    settings_.remark(*dots.front().node, "dot products taken several rows at a time");
    return jammed(node, dots);
  }

 private:
  /// The loops in the body of a parallel loop, if all are dots over one range that can run first.
  std::vector<Dot> dots_of(const Node& node) const {
    if (!node.as<Map>() && !node.as<Reduce>()) return {};
    const Loop& rows = *node.as_loop();
    if (is_surely_short(rows)) return {};
    std::vector<Dot> dots;
    for (const NodePtr& child : nodes_of(rows.body)) {
      if (child->as<Let>() || child->as<Store>() || child->as<Allocate>()) continue;
      if (child->as<IfElse>() && !analysis::effects_of(child).has_loop) continue;
      const auto dot = dots.size() < kMostDots ? as_dot(child, rows, layouts_) : std::nullopt;
      if (!dot) return {};
      dots.push_back(*dot);
    }
    const analysis::Effects effects = analysis::effects_of(rows.body);
    if (effects.may_fail || can_end_early(rows.body)) return {};
    for (const Dot& dot : dots) {
      const Loop& first = dots.front().loop();
      if (dot.loop().begin != first.begin || dot.loop().end != first.end ||
          first.begin.uses(rows.index) || first.end.uses(rows.index)) {
        return {};
      }
      // The rows are independent, so a dot can only miss what its own row has written before it.
      const std::vector<NodePtr>& body = nodes_of(rows.body);
      const NodePtr so_far =
          with_nodes(rows.body, {body.begin(), std::ranges::find(body, dot.node) + 1});
      const std::set<Container> writes = analysis::effects_of(so_far).writes;
      for (const Memlet& element : loads_in(dot.node)) {
        const auto overlaps = [&](Container written) {
          return aliasing_.may_overlap(written, element.container);
        };
        if (std::ranges::any_of(writes, overlaps)) return {};
      }
    }
    return dots;
  }

  /// Fills each dot's array of `sums` for the rows from `top` to just below `bottom`. The rows of a
  /// group lie far apart, so that short ones still make long streams. The last row is repeated to
  /// fill the groups, which spares a loop for the remainder.
  NodePtr sum_groups(const Loop& rows, const std::vector<Dot>& dots,
                     const std::vector<Container>& sums, Expr top, Expr bottom,
                     std::int64_t abreast) {
    const NodeMaker make(names_, *dots.front().node);
    const Symbol group = names_.symbol();
    const Symbol column = names_.symbol();
    const Expr groups = sym::floor_div(bottom - top + abreast - 1, abreast);
    std::vector<NodePtr> body;
    std::vector<NodePtr> terms;
    std::vector<NodePtr> stores;
    std::vector<Accumulator> accumulators;
    for (std::int64_t member = 0; member < abreast; ++member) {
      const Expr place = member * groups + group;
      const Symbol row = names_.symbol();
      body.push_back(
          make.block(Let{row, apply(Op::Minimum, {index(top + place), index(bottom - 1)})}));
      for (std::size_t n = 0; n < dots.size(); ++n) {
        const Container sum = names_.container(sums[n].dtype);
        accumulators.push_back({sum, Op::Add});
        body.push_back(make.block(Allocate{sum, {}, Placement::Register}));
        body.push_back(make.block(Store{{sum, {}}, identity(Op::Add, sum.dtype), std::nullopt}));
        std::ranges::move(dots[n].term(rows, row, column, sum, names_), std::back_inserter(terms));
        stores.push_back(make.block(Store{{sums[n], {place}}, load({sum, {}}), std::nullopt}));
      }
    }
    const Loop& columns = dots.front().loop();
    body.push_back(with_kind(
        *dots.front().node,
        Reduce{{column, columns.begin, columns.end, make.sequence(terms)}, accumulators, {}}));
    std::ranges::move(stores, std::back_inserter(body));
    return make(Map{{group, 0, groups, make.sequence(std::move(body))}, {}});
  }

  NodePtr jammed(const NodePtr& node, const std::vector<Dot>& dots) {
    const NodeMaker make(names_, *node);
    const Loop& rows = *node->as_loop();
    const std::int64_t abreast = settings_.choose(knob("jam dots", "rows"), *node, kRowsAbreast);
    const Symbol height = names_.symbol();
    const Symbol block = names_.symbol();
    const Expr top = rows.begin + Expr(block) * height;
    const Expr bottom = sym::min(top + height, rows.end);

    std::vector<NodePtr> body;
    std::vector<NodePtr> rest = nodes_of(rows.body);
    std::vector<Container> sums;
    for (const Dot& dot : dots) {
      const Container array = sums.emplace_back(names_.container(dot.sum.dtype));
      body.push_back(make.block(Allocate{array, dense_layout({kMostRowsInBlock})}));
      *std::ranges::find(rest, dot.node) =
          make.block(Store{{dot.sum, {}}, load({array, {rows.index - top}}), Op::Add});
    }
    body.push_back(sum_groups(rows, dots, sums, top, bottom, abreast));
    body.push_back(with_loop(node, {rows.index, top, bottom, with_nodes(rows.body, rest)}));

    // Long rows come in short blocks, so that a few of them are enough for the threads.
    const Loop& columns = dots.front().loop();
    const Expr blocks = sym::floor_div(rows.end - rows.begin + height - 1, height);
    return make.sequence({let_block_rows(height, machine::capacities().least_threaded_work / 2,
                                         columns.end - columns.begin, make, abreast),
                          with_loop(node, {block, 0, blocks, make.sequence(std::move(body))})});
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr jam_dots(const Function& function, Names& names, const Settings& settings) {
  if (!any_node(function.body, [](const Node& node) { return node.as<Reduce>(); })) {
    return function.body;
  }
  return DotJammer(function, names, settings).visit(function.body);
}

}  // namespace levada::transform
