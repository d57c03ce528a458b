#include "transform/dense/panels.hpp"

#include <algorithm>
#include <map>

#include "ir/walk.hpp"
#include "transform/dense/update.hpp"

namespace levada::transform::dense {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::size_t kMostStatements = 6;

/// Whether it is a store of plain arithmetic that runs in all of its domain.
bool suits_vectors(const Statement& statement, const Facts& facts) {
  const auto* store = statement.node->as<Store>();
  const auto condition = store ? statement.condition(facts) : std::nullopt;
  if (!condition || as_boolean(*condition) != true) return false;
  bool is_plain = true;
  for_each_value(store->value, [&](const Value& part) {
    const auto* tasklet = part.as<Tasklet>();
    is_plain &= (fills_vectors(part.dtype()) || part.dtype() == DType::Bool) &&
                (!tasklet || (tasklet->op <= Op::Sqrt && tasklet->op != Op::Power));
  });
  return is_plain && fills_vectors(store->value.dtype());
}

/// The range of `index` in a pruned domain, if the statement's other indices have no bearing on it.
std::optional<Range> own_range(const Statement& statement, Symbol index) {
  const Domain own = statement.domain.on(index);
  const auto is_tied = [&](Symbol other) {
    return other != index && !own.on(other).rows().empty();
  };
  return std::ranges::any_of(statement.indices, is_tied) ? std::nullopt : own.range(index);
}

Statement with_index_renamed(Statement statement, Symbol index, Symbol name) {
  const sym::Substitution renaming{{index, name}};
  statement.node = substitute(statement.node, renaming);
  statement.domain = statement.domain.substituted(renaming);
  statement.limits = statement.limits.substituted(renaming);
  std::ranges::replace(statement.indices, index, name);
  for (Level& level : statement.around) {
    level.node = substitute(level.node, renaming);
    const Loop* loop = level.node->as_loop();
    if (loop && loop->index == index)
      level.node = with_loop(level.node, {name, loop->begin, loop->end, loop->body});
  }
  return statement;
}

/// Whether each loop that they share has one name for its index.
bool agree_on_loops(const Statement& one, const Statement& other) {
  for (std::size_t level = 0; level < std::min(one.around.size(), other.around.size()); ++level) {
    const Loop* loop = one.around[level].node->as_loop();
    if (loop && one.around[level].id == other.around[level].id &&
        loop->index != other.around[level].node->as_loop()->index)
      return false;
  }
  return true;
}

class PanelFinder {
 public:
  PanelFinder(const Layouts& layouts, const Facts& facts, Names& names)
      : layouts_(layouts), facts_(facts), names_(names) {}

  /// With `index` of `deepest` for the columns.
  std::optional<Panel> find(const Statements& group, const Statement& deepest, Symbol index) {
    const auto columns = own_range(deepest, index);
    if (!columns) return std::nullopt;
    Panel panel{{}, deepest, names_.symbol(), *columns, {}, {}};
    if (!add(panel, group, 0)) return std::nullopt;
    const Statements written = panel.statements;
    std::map<std::pair<Container, bool>, std::vector<Use>> uses_of;
    for (const Statement& statement : written) {
      for (const ArrayAccess& access : statement.accesses()) {
        uses_of[{access.element.container, uses(access.element, panel.column)}].push_back(
            {&statement, access});
      }
    }
    std::vector<std::vector<std::pair<Memlet, Memlet>>> moves(written.size());
    for (const auto& [kind, all] : uses_of) {
      const auto& [container, by_column] = kind;
      const auto found = patch_for(all, by_column ? std::optional(panel.column) : std::nullopt);
      if (!found && by_column) return std::nullopt;
      if (!found) continue;
      (by_column ? panel.by_column : panel.shared).push_back(found->patch);
      for (std::size_t n = 0; n < all.size(); ++n)
        moves[all[n].statement - written.data()].emplace_back(all[n].access.element,
                                                              found->places[n]);
    }
    for (std::size_t n = 0; n < written.size(); ++n) {
      const auto moved = [&](const Memlet& memlet) {
        const auto move = std::ranges::find(moves[n], memlet, &std::pair<Memlet, Memlet>::first);
        return move == moves[n].end() ? memlet : move->second;
      };
      panel.statements[n].node = rewrite_tree(written[n].node, {.memlet = moved});
    }
    return panel;
  }

 private:
  struct Use {
    const Statement* statement;
    ArrayAccess access;
  };
  struct Placement {
    Patch patch;
    std::vector<Memlet> places;  ///< In the copy, for each use.
  };

  /// Chooses the column of each statement from `next` on.
  bool add(Panel& panel, const Statements& group, std::size_t next) {
    if (next == group.size()) return true;
    for (const Symbol index : group[next].indices) {
      const auto range = own_range(group[next], index);
      if (!range || !uses(group[next].node->as<Store>()->target, index) ||
          !facts_.proves_equal(range->begin, panel.columns.begin) ||
          !facts_.proves_equal(range->end, panel.columns.end))
        continue;
      const Statement own = with_index_renamed(group[next], index, panel.column);
      panel.statements.push_back(own);
      const auto keeps_apart = [&](const Statement& other) {
        return agree_on_loops(own, other) && !links_columns(own, other, panel.column) &&
               !links_columns(other, own, panel.column);
      };
      if (std::ranges::all_of(panel.statements, keeps_apart) && add(panel, group, next + 1))
        return true;
      panel.statements.pop_back();
    }
    return false;
  }

  bool links_columns(const Statement& first, const Statement& second, Symbol column) const {
    const auto is_shared = [&](const ArrayAccess& one, const ArrayAccess& other) {
      return !uses(one.element, column) || !uses(other.element, column);
    };
    return may_precede_apart(first, second, column, facts_, names_) ||
           may_precede(first, second, facts_, names_, {is_shared});
  }

  std::optional<Placement> patch_for(const std::vector<Use>& all, std::optional<Symbol> column) {
    const bool is_written =
        std::ranges::any_of(all, [](const Use& use) { return use.access.writes; });
    for (const Use& widest : all) {
      auto patch = widest.access.writes == is_written ? patch_of(widest, column) : std::nullopt;
      if (!patch) continue;
      const Domain touched = widest.statement->domain.projected(widest.statement->indices);
      patch->is_touched = touched.condition();
      Placement placement{*patch, {}};
      for (const Use& use : all) {
        const auto is_implied = [&](Expr row) {
          return use.statement->domain.implies(row, facts_);
        };
        const auto place = place_in(*patch, use, column.has_value());
        if (place && std::ranges::all_of(touched.rows(), is_implied))
          placement.places.push_back(*place);
      }
      if (placement.places.size() == all.size()) return placement;
    }
    return std::nullopt;
  }

  /// What one access of a statement over a box covers. Without a column, it takes the innermost
  /// index, and only if that has a stride.
  std::optional<Patch> patch_of(const Use& use, std::optional<Symbol> column) {
    const Statement& statement = *use.statement;
    const Memlet& element = use.access.element;
    std::vector<Symbol> sides;
    for (const Symbol index : statement.indices) {
      const auto is_own = [&](Expr subscript) {
        return unit_slope(subscript, index).value_or(0) != 0 &&
               std::ranges::count_if(statement.indices,
                                     [&](Symbol each) { return subscript.uses(each); }) == 1;
      };
      const auto axes =
          std::ranges::count_if(element.subscripts, [&](Expr each) { return each.uses(index); });
      const bool has_unit_slopes = std::ranges::all_of(
          statement.domain.rows(), [&](Expr row) { return unit_slope(row, index).has_value(); });
      if (!has_unit_slopes || !own_range(statement, index) ||
          axes != std::ranges::count_if(element.subscripts, is_own) || axes > 1)
        return std::nullopt;
      if (axes == 1) sides.push_back(index);
    }
    if (sides.size() > 2 || (!column && sides.size() != 2) || !layouts_.contains(element.container))
      return std::nullopt;
    const Symbol across = column.value_or(sides.back());
    std::erase(sides, across);
    const Loop along{across, 0, 0, with_kind(*statement.node, Sequence{})};
    const bool is_contiguous = Motion(along, layouts_).pace(element) == Pace::Unit;
    if (!column && is_contiguous) return std::nullopt;
    return Patch{element,
                 sides.empty() ? names_.symbol() : sides.front(),
                 sides.empty() ? Range{0, 1} : *own_range(statement, sides.front()),
                 across,
                 *own_range(statement, across),
                 boolean(true),
                 use.access.writes,
                 is_contiguous,
                 names_.container(element.container.dtype)};
  }

  std::optional<Memlet> place_in(const Patch& patch, const Use& use, bool is_by_column) const {
    Memlet place{patch.copy, {0, patch.column}};
    for (std::size_t axis = 0; axis < patch.element.subscripts.size(); ++axis) {
      const Expr model = patch.element.subscripts[axis];
      const Expr subscript = use.access.element.subscripts[axis];
      const bool is_row = model.uses(patch.row);
      if (!is_row && (is_by_column || !model.uses(patch.column))) {
        if (subscript != model) return std::nullopt;
        continue;
      }
      const Symbol index = is_row ? patch.row : patch.column;
      const Range range = is_row ? patch.rows : patch.columns;
      const Expr value = *unit_slope(model, index) * (subscript - substitute(model, {{index, 0}}));
      const Domain& domain = use.statement->domain;
      if ((is_by_column && value.uses(patch.column)) ||
          !domain.implies(value - range.begin, facts_) ||
          !domain.implies(range.end - 1 - value, facts_))
        return std::nullopt;
      place.subscripts[is_row ? 0 : 1] = value - range.begin;
    }
    return place;
  }

  const Layouts& layouts_;
  const Facts& facts_;
  Names& names_;
};

}  // namespace

std::optional<Panel> as_panel(const Statements& group, const Layouts& layouts, const Facts& facts,
                              Names& names) {
  const auto is_deep = [](const Statement& each) {
    return each.indices.size() == 3 && depth_of(each);
  };
  const auto is_known = [&](const ArrayAccess& access) {
    return access.element.subscripts.empty() || layouts.contains(access.element.container);
  };
  const auto is_suitable = [&](const Statement& each) {
    return suits_vectors(each, facts) && std::ranges::all_of(each.accesses(), is_known);
  };
  if (group.size() > kMostStatements || std::ranges::none_of(group, is_deep) ||
      !std::ranges::all_of(group, is_suitable))
    return std::nullopt;
  Statements pruned = group;
  for (Statement& statement : pruned) statement.domain = statement.domain.pruned(facts);
  const Statement& deepest = *std::ranges::find_if(pruned, is_deep);
  for (const Symbol index : deepest.indices) {
    if (index == depth_of(deepest)) continue;
    if (auto panel = PanelFinder(layouts, facts, names).find(pruned, deepest, index)) return panel;
  }
  return std::nullopt;
}

}  // namespace levada::transform::dense
