#include "transform/time_tiling/skew.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// The farthest neighbor of a stencil, in rows.
constexpr std::int64_t kMaxReach = 16;
/// A map of constant length up to this runs over components, and not over the grid.
constexpr std::int64_t kMaxComponents = 16;

struct Touch {
  Container container;
  std::vector<Expr> subscripts;  ///< With the stage's own `Let`s written out.
  bool writes;
  Facts facts;
};

struct Survey {
  std::vector<Touch> touches;
  NodePtr map;  ///< The outermost one that may run over rows.
  std::set<Symbol> inner;
  Facts facts;
  std::size_t depth = 0;
  bool is_opaque = false;  ///< It passes a written array to a library.
};

bool is_short(const Loop& loop) {
  return (loop.end - loop.begin).as_constant().value_or(INT64_MAX) <= kMaxComponents;
}

NodePtr outermost_long_map(std::vector<NodePtr> nodes) {
  std::erase_if(nodes, [](const NodePtr& node) { return node->as<Let>(); });
  if (nodes.size() != 1 || !nodes.front()->as<Map>()) return nullptr;
  const Loop& loop = *nodes.front()->as_loop();
  const NodePtr longer = is_short(loop) ? outermost_long_map(nodes_of(loop.body)) : nullptr;
  return longer ? longer : nodes.front();
}

/// An index expression, or a choice between two by a comparison of others.
std::optional<Expr> as_subscript(const Value& value) {
  const Tasklet* choice = as_tasklet(value, Op::Select);
  if (!choice) return as_expr(value);
  const std::vector<Expr> tests = consequences(choice->operands[0], true);
  const auto usual = as_expr(choice->operands[1]);
  const auto rare = as_expr(choice->operands[2]);
  const bool is_exact =
      tests.size() == 1 && consequences(choice->operands[0], false) == std::vector{-1 - tests[0]};
  return is_exact && usual && rare ? std::optional(sym::select(tests[0], *usual, *rare))
                                   : std::nullopt;
}

/// `subscript` without the terms that only take it around a ring of this size.
Expr unwrapped(Expr subscript, Expr size, const Facts& facts) {
  Expr result = subscript.constant_term();
  for (const sym::Term& term : subscript.terms()) {
    const sym::Atom& atom = term.factors.front();
    const bool is_alone = term.factors.size() == 1;
    if (is_alone && atom.kind == sym::AtomKind::Mod && facts.proves_equal(atom.operands[1], size)) {
      result = result + term.coefficient * unwrapped(atom.operands[0], size, facts);
    } else if (is_alone && atom.kind == sym::AtomKind::Select &&
               (facts.proves_equal(atom.operands[1] + size, atom.operands[2]) ||
                facts.proves_equal(atom.operands[1] - size, atom.operands[2]))) {
      result = result + term.coefficient * unwrapped(atom.operands[1], size, facts);
    } else {
      result = result + to_expr(term);
    }
  }
  return result;
}

std::optional<sym::Interval> as_near(Expr distance, const Facts& facts) {
  if (const auto exact = facts.simplify(distance).as_constant()) {
    if (*exact < -kMaxReach || *exact > kMaxReach) return std::nullopt;
    return sym::Interval{*exact, *exact};
  }
  const auto least_bound = [&](Expr expr) -> std::optional<std::int64_t> {
    if (!facts.proves_less_equal(expr, kMaxReach)) return std::nullopt;
    std::int64_t bound = 0;
    while (!facts.proves_less_equal(expr, bound)) ++bound;
    return bound;
  };
  const auto high = least_bound(distance);
  const auto low = high ? least_bound(-distance) : std::nullopt;
  return low ? std::optional(sym::Interval{-*low, *high}) : std::nullopt;
}

class SkewFinder {
 public:
  SkewFinder(const StepBuffers& buffers, const std::map<Container, Layout>& layouts,
             const std::set<Symbol>& varying, const Facts& facts)
      : buffers_(buffers), layouts_(layouts), varying_(varying), facts_(facts) {}

  std::optional<Skew> run(const std::vector<Stage>& stages, const Skew* outer) {
    for (const Stage& stage : stages) {
      for (const NodePtr& node : stage.nodes) {
        for (Container container : analysis::effects_of(node).writes)
          written_.insert(buffers_.family_of(container));
      }
    }
    for (const Stage& stage : stages) {
      const NodePtr above = outer ? outer->placings[surveys_.size()].map : nullptr;
      surveys_.push_back(survey(
          stage, outermost_long_map(above ? nodes_of(above->as_loop()->body) : stage.nodes)));
    }
    if (std::ranges::any_of(surveys_, &Survey::is_opaque) || !place_stages() || !measure_ring())
      return std::nullopt;
    std::vector<std::vector<Reach>> reaches;
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      auto found = reaches_of(surveys_[stage], *placings_[stage]);
      if (!found || !lies_on_ring(surveys_[stage], *placings_[stage])) return std::nullopt;
      reaches.push_back(std::move(*found));
      skew_.placings.push_back(*placings_[stage]);
    }
    find_margins(reaches);
    return std::move(skew_);
  }

 private:
  /// Which rows of an array a stage touches, counted from its own.
  struct Reach {
    Container container;
    Container family;
    sym::Interval rows;
    bool writes;
  };
  /// One axis of a family's arrays, or else one row for all of their elements.
  using RowsOf = std::variant<std::size_t, Expr>;

  Survey survey(const Stage& stage, const NodePtr& map) const {
    Survey found{{}, map, {}, facts_};
    assume(found.facts, stage.guard);
    std::set<Container> own;
    sym::Substitution lets;
    const Rewrite visit = [&](const NodePtr& node, const Facts& facts) {
      if (const auto definition = definition_in(*node)) own.insert(definition->container);
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (own.contains(access.container)) return;
        if (!access.subscripts) {
          found.is_opaque |= written_.contains(buffers_.family_of(access.container));
          return;
        }
        Touch& touch =
            found.touches.emplace_back(Touch{access.container, {}, access.writes, facts});
        for (const Expr& one : *access.subscripts)
          touch.subscripts.push_back(substitute(one, lets));
      });
      if (const auto* let = node->as<Let>()) {
        lets.erase(let->symbol);
        if (const auto expr = as_subscript(let->value))
          lets.emplace(let->symbol, substitute(*expr, lets));
      }
      map_children(node, facts, visit);
      return node;
    };
    Facts here = found.facts;
    for (const NodePtr& node : stage.nodes) {
      learn_from(here, *visit(node, here));
      found.inner.merge(analysis::symbols_defined_in(node));
    }
    for (const Touch& touch : found.touches) {
      const auto moving = std::ranges::count_if(
          touch.subscripts, [&](Expr subscript) { return uses_any(subscript, found.inner); });
      if (touch.writes && found.map) found.depth = std::max<std::size_t>(found.depth, moving);
    }
    return found;
  }

  static std::optional<std::size_t> axis_of_map(const Survey& stage, const Touch& touch) {
    if (!stage.map) return std::nullopt;
    const auto axis = std::ranges::find_if(
        touch.subscripts, [&](Expr one) { return one.uses(stage.map->as_loop()->index); });
    if (axis == touch.subscripts.end()) return std::nullopt;
    return axis - touch.subscripts.begin();
  }

  std::optional<Expr> row_of(const Touch& touch) const {
    const auto found = rows_of_.find(buffers_.family_of(touch.container));
    if (found == rows_of_.end()) return std::nullopt;
    const auto* axis = std::get_if<std::size_t>(&found->second);
    return axis ? touch.subscripts[*axis] : std::get<Expr>(found->second);
  }

  /// The deepest nest says which axis holds the rows, and each array passes that on to the other
  /// stages that touch it.
  bool place_stages() {
    placings_.resize(surveys_.size());
    for (std::size_t left = surveys_.size(); left > 0; --left) {
      const auto rank = [&](std::size_t stage) {
        const bool is_linked = std::ranges::any_of(
            surveys_[stage].touches, [&](const Touch& touch) { return row_of(touch).has_value(); });
        return std::tuple(!placings_[stage], is_linked, surveys_[stage].depth);
      };
      std::size_t next = 0;
      for (std::size_t stage = 1; stage < surveys_.size(); ++stage) {
        if (rank(stage) > rank(next)) next = stage;
      }
      if (!(placings_[next] = place(surveys_[next], std::get<1>(rank(next))))) return false;
    }
    return true;
  }

  std::optional<Placing> place(const Survey& stage, bool is_linked) {
    const bool is_along_rows =
        stage.map && (!is_linked || std::ranges::any_of(stage.touches, [&](const Touch& touch) {
          return row_of(touch).value_or(0).uses(stage.map->as_loop()->index);
        }));
    Expr fixed_row = 0;
    for (const Touch& touch : stage.touches) {
      if (const auto row = row_of(touch)) {
        fixed_row = *row;
        if (touch.writes) break;
      }
    }
    if (!is_along_rows && (uses_any(fixed_row, stage.inner) || uses_any(fixed_row, varying_)))
      return std::nullopt;
    for (const Touch& touch : stage.touches) {
      const Container family = buffers_.family_of(touch.container);
      if (!written_.contains(family)) continue;
      const auto axis = is_along_rows ? axis_of_map(stage, touch) : std::nullopt;
      rows_of_.try_emplace(family, axis ? RowsOf(*axis) : RowsOf(fixed_row));
    }
    if (!is_along_rows) return Placing{nullptr, 1, fixed_row};

    const Loop& map = *stage.map->as_loop();
    for (const Expr& bound : {map.begin, map.end}) {
      if (uses_any(bound, stage.inner) || uses_any(bound, varying_)) return std::nullopt;
    }
    for (const Touch& touch : stage.touches) {
      const auto row = touch.writes ? sym::as_linear(*row_of(touch), map.index) : std::nullopt;
      const std::int64_t slope = row ? row->slope.as_constant().value_or(0) : 0;
      if (slope > 0 && slope <= kMaxReach && !uses_any(row->rest, stage.inner) &&
          !uses_any(row->rest, varying_))
        return Placing{stage.map, slope, row->rest};
    }
    return std::nullopt;
  }

  bool measure_ring() {
    std::map<Container, std::vector<Expr>> counted;  // The factors of the bytes in a row.
    for (std::size_t stage = 0; stage < surveys_.size(); ++stage) {
      if (!placings_[stage]->map) continue;
      const Survey& found = surveys_[stage];
      for (const Touch& touch : found.touches) {
        const auto axis = axis_of_map(found, touch);
        const auto layout = layouts_.find(touch.container);
        if (!axis || layout == layouts_.end()) continue;
        const std::vector<Expr>& shape = layout->second.shape;
        if (std::ranges::any_of(shape, [&](Expr extent) { return uses_any(extent, varying_); }))
          return false;
        if (written_.contains(buffers_.family_of(touch.container)) &&
            !facts_.proves_less_equal(shape[*axis], skew_.rows)) {
          skew_.rows = facts_.simplify(sym::max(shape[*axis], skew_.rows));
        }
        std::vector<Expr> extents{size_in_bytes(touch.container.dtype)};
        for (std::size_t other = 0; other < shape.size(); ++other) {
          const bool is_whole =
              uses_any(touch.subscripts[other], found.inner) || shape[other].as_constant();
          if (other != *axis && is_whole) extents.push_back(shape[other]);
        }
        if (extents.size() > counted[touch.container].size()) counted[touch.container] = extents;
        if (layout->second.strides[*axis] == Expr(1))
          skew_.element_bytes = size_in_bytes(touch.container.dtype);
      }
    }
    for (const auto& [container, extents] : counted)
      skew_.row_bytes = skew_.row_bytes + sym::product(extents);
    const auto is_long = [](const std::optional<Placing>& placing) {
      return placing->map && !is_short(*placing->map->as_loop());
    };
    return std::ranges::any_of(placings_, is_long) && !counted.empty() &&
           skew_.rows.as_constant().value_or(INT64_MAX) > kMaxComponents;
  }

  static Expr own_row(const Placing& placing) {
    if (!placing.map) return placing.row;
    return placing.slope * Expr(placing.map->as_loop()->index) + placing.row;
  }

  bool lies_on_ring(const Survey& stage, const Placing& placing) const {
    Facts facts = stage.facts;
    if (const Loop* map = placing.map ? placing.map->as_loop() : nullptr)
      facts.declare_index(map->index, map->begin, map->end);
    return facts.proves_nonnegative(own_row(placing)) &&
           facts.proves_less(own_row(placing), skew_.rows);
  }

  std::optional<std::vector<Reach>> reaches_of(const Survey& stage, const Placing& placing) const {
    std::vector<Reach> reaches;
    for (const Touch& touch : stage.touches) {
      const auto row = row_of(touch);
      if (!row) continue;
      const Expr distance = unwrapped(*row - own_row(placing), skew_.rows, touch.facts);
      std::optional<sym::Interval> rows;
      for (const int turns : {0, 1, -1}) {
        if (!rows) rows = as_near(distance + turns * skew_.rows, touch.facts);
      }
      if (!rows) return std::nullopt;
      const auto known = std::ranges::find_if(reaches, [&](const Reach& reach) {
        return reach.container == touch.container && reach.writes == touch.writes;
      });
      if (known == reaches.end()) {
        reaches.push_back(
            {touch.container, buffers_.family_of(touch.container), *rows, touch.writes});
      } else {
        known->rows = {std::min(known->rows.low, rows->low),
                       std::max(known->rows.high, rows->high)};
      }
    }
    return reaches;
  }

  /// Widens `margins` to keep `second` clear of all that it may share an element with in `first`.
  /// `identity` tells which arrays may be the same.
  static void keep_behind(const std::vector<Reach>& first, Margins of_first,
                          const std::vector<Reach>& second, Container Reach::*identity,
                          Margins& margins) {
    for (const Reach& one : first) {
      for (const Reach& other : second) {
        if (one.*identity != other.*identity || (!one.writes && !other.writes)) continue;
        margins.low = std::max(margins.low, of_first.low + one.rows.high - other.rows.low);
        margins.high = std::max(margins.high, of_first.high + other.rows.high - one.rows.low);
      }
    }
  }

  void find_margins(const std::vector<std::vector<Reach>>& reaches) {
    std::vector<Placing>& all = skew_.placings;
    for (std::size_t later = 0; later < all.size(); ++later) {
      for (std::size_t earlier = 0; earlier < later; ++earlier)
        keep_behind(reaches[earlier], all[earlier].margins, reaches[later], &Reach::container,
                    all[later].margins);
    }
    for (std::size_t next = 0; next < all.size(); ++next) {
      Margins needed;
      for (std::size_t last = 0; last < all.size(); ++last)
        keep_behind(reaches[last], all[last].margins, reaches[next], &Reach::family, needed);
      skew_.widest.low = std::max(skew_.widest.low, all[next].margins.low);
      skew_.widest.high = std::max(skew_.widest.high, all[next].margins.high);
      skew_.growth.low = std::max(skew_.growth.low, needed.low - all[next].margins.low);
      skew_.growth.high = std::max(skew_.growth.high, needed.high - all[next].margins.high);
    }
  }

  const StepBuffers& buffers_;
  const std::map<Container, Layout>& layouts_;
  const std::set<Symbol>& varying_;
  const Facts& facts_;
  std::set<Container> written_;
  std::vector<Survey> surveys_;
  std::vector<std::optional<Placing>> placings_;
  std::map<Container, RowsOf> rows_of_;
  Skew skew_;
};

}  // namespace

std::optional<Skew> find_skew(const std::vector<Stage>& stages, const StepBuffers& buffers,
                              const std::map<Container, Layout>& layouts,
                              const std::set<Symbol>& varying, const Facts& facts,
                              const Skew* outer) try {
  return SkewFinder(buffers, layouts, varying, facts).run(stages, outer);
} catch (const sym::Overflow&) {
  return std::nullopt;
}

}  // namespace levada::transform
