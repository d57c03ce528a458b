#include "transform/dense/blocks.hpp"

#include <algorithm>
#include <map>

#include "transform/dense/update.hpp"

namespace levada::transform::dense {
namespace {

using namespace ir;
using sym::Facts;
using Staged = Staging::Staged;

constexpr std::size_t kMostInCycle = 8;
constexpr int kMostTrials = 48;

/// How the subscripts of an axis count stages.
struct Ruler {
  int slope;
  Expr origin;
};
using Rulers = std::map<Container, std::map<std::size_t, Ruler>>;

bool uses_an_index(Expr expr, const Statement& statement) {
  return std::ranges::any_of(statement.indices, [&](Symbol index) { return expr.uses(index); });
}

/// From the axes along which `update` walks through arrays that `cycle` writes.
Rulers rulers_of(const Statement& update, Symbol depth, const Statements& cycle) {
  std::set<Container> written;
  for (const Statement& statement : cycle) {
    for (const ArrayAccess& access : statement.accesses()) {
      if (access.writes) written.insert(access.element.container);
    }
  }
  Rulers rulers;
  for (const auto& [element, writes] : update.accesses()) {
    for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis) {
      const int slope = unit_slope(element.subscripts[axis], depth).value_or(0);
      const Expr origin = element.subscripts[axis] - slope * Expr(depth);
      if (slope != 0 && written.contains(element.container) && !uses_an_index(origin, update))
        rulers[element.container].emplace(axis, Ruler{slope, origin});
    }
  }
  return rulers;
}

/// The likeliest stages come first: a depth, and then what is written.
std::vector<Expr> places_of(const Statement& statement, const Rulers& rulers) {
  std::vector<ArrayAccess> accesses = statement.accesses();
  std::ranges::stable_partition(accesses, &ArrayAccess::writes);
  std::vector<Expr> places;
  for (const auto& [element, writes] : accesses) {
    const auto axes = rulers.find(element.container);
    for (std::size_t axis = 0; axes != rulers.end() && axis < element.subscripts.size(); ++axis) {
      const auto own = axes->second.find(axis);
      const Ruler& ruler = (own != axes->second.end() ? own : axes->second.begin())->second;
      const Expr place = ruler.slope * (element.subscripts[axis] - ruler.origin);
      if (std::ranges::count(places, place) == 0) places.push_back(place);
    }
  }
  if (places.empty()) places.assign(statement.indices.begin(), statement.indices.end());
  if (const auto depth = depth_of(statement))
    std::ranges::stable_partition(places, [&](Expr place) { return place.uses(*depth); });
  return places;
}

class StageFinder {
 public:
  StageFinder(const Facts& facts, Names& names) : facts_(facts), names_(names) {}

  /// Chooses among its places the stage of each statement from `next` on.
  bool choose(std::vector<Staged>& all, std::size_t next) {
    if (next == all.size()) return true;
    Staged& own = all[next];
    const bool is_update = next == 0;
    for (const Expr& place : is_update ? std::vector{own.stage} : own.places) {
      if (++trials_ > kMostTrials) return false;
      own.stage = place;
      const auto agrees = [&](const Staged& other) {
        return !goes_back(own, other) && !goes_back(other, own);
      };
      if (!goes_back(own, own) && std::all_of(all.data(), &own, agrees) && choose(all, next + 1))
        return true;
    }
    return false;
  }

 private:
  bool goes_back(const Staged& first, const Staged& second) const {
    const auto is_earlier = [&](const sym::Substitution& later) {
      return first.stage - substitute(second.stage, later) - 1;
    };
    return may_precede(first.statement, second.statement, facts_, names_, {.row = is_earlier});
  }

  const Facts& facts_;
  Names& names_;
  int trials_ = 0;
};

std::optional<Range> range_of(const std::vector<Staged>& all, const Facts& facts, Names& names) {
  std::optional<Range> whole;
  for (const Staged& each : all) {
    const Symbol stage = names.symbol();
    const auto own = each.statement.domain.with(stage, {each.stage, each.stage + 1})
                         .hull(stage, each.statement.indices, facts);
    if (!own) return std::nullopt;
    whole = whole ? Range{sym::min(whole->begin, own->begin), sym::max(whole->end, own->end)} : own;
  }
  whole = {facts.simplify(whole->begin), facts.simplify(whole->end)};
  return facts.fits(whole->begin) && facts.fits(whole->end) ? whole : std::nullopt;
}

/// Splits each piece into the part where `row` holds and the rest, if it has both.
Statements split(const Statements& pieces, Expr row, const Facts& facts) {
  Statements parts;
  for (const Statement& piece : pieces) {
    if (piece.domain.implies(row, facts) || piece.domain.implies(-1 - row, facts)) {
      parts.push_back(piece);
      continue;
    }
    for (const Expr& side : {row, -1 - row}) parts.push_back(piece.limited_to(Domain().with(side)));
  }
  return parts;
}

Domain within(Expr expr, Range range) {
  return Domain().with(expr - range.begin).with(range.end - 1 - expr);
}

}  // namespace

std::optional<Staging> staged_by_pivots(const Statements& cycle, const Facts& facts, Names& names) {
  if (cycle.size() > kMostInCycle) return std::nullopt;
  for (const Statement& update : cycle) {
    const auto depth = update.indices.size() == 3 ? depth_of(update) : std::nullopt;
    const Rulers rulers = depth ? rulers_of(update, *depth, cycle) : Rulers{};
    if (rulers.empty()) continue;
    std::vector<Staged> all{{update, *depth, places_of(update, rulers)}};
    for (const Statement& statement : cycle) {
      if (&statement != &update) all.push_back({statement, 0, places_of(statement, rulers)});
    }
    if (!StageFinder(facts, names).choose(all, 0)) continue;
    if (const auto range = range_of(all, facts, names)) return Staging{std::move(all), *range};
  }
  return std::nullopt;
}

Statements pieces_by_places(const Staging& staging, Range block, const Facts& facts) {
  Statements all;
  for (const auto& [statement, stage, places] : staging.statements) {
    Statements pieces{statement.limited_to(within(stage, block))};
    for (const Expr& place : places) {
      if (statement.domain.implies(place - stage, facts)) {
        pieces = split(pieces, block.end - 1 - place, facts);
      } else if (statement.domain.implies(stage - place, facts)) {
        pieces = split(pieces, place - block.begin, facts);
      }
    }
    all.insert(all.end(), pieces.begin(), pieces.end());
  }
  return all;
}

Statements pieces_by_rows(const Statements& statements, Range block, const Facts& facts) {
  Statements all;
  for (const Statement& statement : statements) {
    const Symbol outer = statement.indices.front();
    Statements pieces{statement.limited_to(within(outer, block))};
    const auto depth = depth_of(statement);
    for (const Expr& row : statement.domain.rows()) {
      if (depth && depth != outer && row.uses(*depth) && unit_slope(row, outer) == 1)
        pieces = split(pieces, substitute(row, {{outer, block.begin}}), facts);
    }
    all.insert(all.end(), pieces.begin(), pieces.end());
  }
  return all;
}

}  // namespace levada::transform::dense
