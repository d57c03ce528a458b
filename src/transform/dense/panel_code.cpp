#include <algorithm>

#include "analysis/cost.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/dense/panels.hpp"
#include "transform/dense/scribe.hpp"
#include "transform/dense/update.hpp"

namespace levada::transform::dense {
namespace {

using namespace ir;
using sym::Facts;

/// Enough sums to hide the time of an addition, and few enough columns for the second cache.
constexpr std::int64_t kVectors = 4;

class PanelWriter : Scribe {
 public:
  PanelWriter(const Panel& panel, Names& names, bool has_threads, bool reorder)
      : Scribe(names, *panel.deepest.node, has_threads),
        panel_(panel),
        reorder_(reorder),
        lanes_(machine::capacities().vector_bytes /
               size_in_bytes(panel.deepest.node->as<Store>()->value.dtype())),
        width_(kVectors * lanes_),
        first_(names.symbol()),
        lane_(names.symbol()) {}

  Nodes write(Facts facts) {
    facts.declare_index(first_, panel_.columns.begin, panel_.columns.end);
    const NodePtr one_column = make().sequence(write_nest(for_one_column(), facts, names()));
    Nodes nodes;
    for (const Patch& patch : panel_.shared) {
      allocate(nodes, patch, sym::max(length_of(patch.columns), 0));
      const Memlet place{patch.copy,
                         {patch.row - patch.rows.begin, patch.column - patch.columns.begin}};
      const Box box{{patch.column, patch.columns}, {patch.row, patch.rows}};
      nodes.push_back(
          when(patch.is_touched, {sweep(box, {store(place, load(patch.element))}, false)}));
    }
    const Expr strips = ceil_div(length_of(panel_.columns), width_);
    const NodePtr typical = substitute(one_column, {{first_, panel_.columns.begin}});
    const Value work = apply(Op::Multiply, {analysis::work_of(typical), as_real(strips)});
    const auto one_strip = [&](Expr strip) {
      Nodes body{make().block(Let{first_, index(panel_.columns.begin + width_ * strip)})};
      for (const Patch& patch : panel_.by_column) {
        allocate(body, patch, width_);
        body.push_back(transfer(patch, true));
      }
      std::ranges::copy(nodes_of(in_lanes(one_column, facts)), std::back_inserter(body));
      for (const Patch& patch : panel_.by_column) {
        if (patch.is_written) body.push_back(transfer(patch, false));
      }
      return body;
    };
    nodes.push_back(in_any_order({0, strips}, one_strip, {.threaded_work = work}));
    return nodes;
  }

 private:
  /// Each column has the same iterations as the first of its strip.
  Statements for_one_column() const {
    const sym::Substitution at_first{{panel_.column, first_}};
    Statements all = panel_.statements;
    for (Statement& statement : all) {
      std::erase(statement.indices, panel_.column);
      std::erase_if(statement.around, [&](const Level& level) {
        return level.node->as_loop() && level.node->as_loop()->index == panel_.column;
      });
      for (Level& level : statement.around) level.node = substitute(level.node, at_first);
      statement.domain = statement.domain.substituted(at_first);
      statement.limits = statement.limits.substituted(at_first);
      const Store& written = *statement.node->as<Store>();
      const NodePtr plain = with_kind(
          *statement.node, Block{Store{written.target, updated_value(written, reorder_), {}}});
      statement.node = rewrite_tree(substitute(plain, {{panel_.column, Expr(first_) + lane_}}),
                                    {.memlet = [&](Memlet memlet) {
                                      if (is_by_column(memlet)) memlet.subscripts.back() = lane_;
                                      return memlet;
                                    }});
    }
    return all;
  }

  bool is_by_column(const Memlet& memlet) const {
    return std::ranges::count(panel_.by_column, memlet.container, &Patch::copy) != 0;
  }

  void allocate(Nodes& nodes, const Patch& patch, Expr width) const {
    const Expr height = sym::max(length_of(patch.rows), 0);
    nodes.push_back(make().block(Allocate{patch.copy, dense_layout({height, width})}));
  }

  NodePtr transfer(const Patch& patch, bool is_inwards) const {
    const Memlet place{patch.copy, {patch.row - patch.rows.begin, Expr(patch.column) - first_}};
    const Box box{{patch.row, patch.rows}, {patch.column, {first_, first_ + Expr(width_)}}};
    const Domain within = Domain().with(panel_.columns.end - 1 - patch.column);
    const NodePtr copy =
        is_inwards ? store(place, load(patch.element)) : store(patch.element, load(place));
    const Nodes clear = is_inwards ? Nodes{store(place, integer(0, patch.copy.dtype))} : Nodes{};
    return when(patch.is_touched, {copy_part(over_box(within, box, true).condition(), within, box,
                                             {copy}, clear, patch.is_contiguous)});
  }

  NodePtr for_all_lanes(const NodePtr& block) const {
    return in_vectors({0, lanes_}, [&](Expr lane) {
      Nodes copies;
      for (std::int64_t vector = 0; vector < kVectors; ++vector)
        copies.push_back(substitute(block, {{lane_, vector * lanes_ + lane}}));
      return copies;
    });
  }

  NodePtr in_lanes(const NodePtr& node, const Facts& facts) const {
    if (node->as<Store>()) return for_all_lanes(node);
    const Loop* loop = node->as_loop();
    if (loop && nodes_of(loop->body).size() == 1 && nodes_of(loop->body).front()->as<Store>())
      return with_fixed_rows_held(*loop, facts_inside(facts, *node, loop->body));
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return in_lanes(child, inside);
    });
  }

  /// The C compiler keeps an array on the stack in registers.
  NodePtr with_fixed_rows_held(Loop loop, const Facts& inside) const {
    NodePtr block = nodes_of(loop.body).front();
    const Memlet target = block->as<Store>()->target;
    std::vector<Memlet> rows;
    for (const ArrayAccess& access : array_accesses({block})) {
      if (is_by_column(access.element) && std::ranges::count(rows, access.element) == 0)
        rows.push_back(access.element);
    }
    const auto may_meet = [&](const Memlet& one, const Memlet& other) {
      return one != other && one.container == other.container &&
             (one == target || other == target) &&
             !inside.proves_less(one.subscripts[0], other.subscripts[0]) &&
             !inside.proves_less(other.subscripts[0], one.subscripts[0]);
    };
    Nodes before;
    Nodes after;
    for (const Memlet& row : rows) {
      if (row.subscripts[0].uses(loop.index) ||
          std::ranges::any_of(rows, [&](const Memlet& other) { return may_meet(row, other); }))
        continue;
      const Memlet held{names().container(row.container.dtype), {lane_}};
      before.push_back(
          make().block(Allocate{held.container, dense_layout({width_}), Placement::Stack}));
      before.push_back(for_all_lanes(store(held, load(row))));
      if (row == target) after.push_back(for_all_lanes(store(row, load(held))));
      block = rewrite_tree(
          block, {.memlet = [&](const Memlet& each) { return each == row ? held : each; }});
    }
    loop.body = make().sequence({for_all_lanes(block)});
    before.push_back(make()(For{loop}));
    before.insert(before.end(), after.begin(), after.end());
    return when(less(loop.begin, loop.end), before);
  }

  const Panel& panel_;
  bool reorder_;
  std::int64_t lanes_;
  std::int64_t width_;
  Symbol first_;  ///< The first column of a strip.
  Symbol lane_;   ///< Counts from there.
};

}  // namespace

Nodes write_panels(const Panel& panel, const Node& site, const Facts& facts, Names& names,
                   const Settings& settings) {
  return PanelWriter(panel, names, settings.decide("use threads", site), settings.reorder)
      .write(facts);
}

}  // namespace levada::transform::dense
