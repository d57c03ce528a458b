#include "transform/parallelism/coverage.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "symbolic/polyhedral.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;
using Region = std::vector<Expr>;
using Regions = std::vector<Region>;

constexpr std::int64_t kThickestMargin = 8;
// Past these, further writes are overlooked, and further questions to isl are answered with "no".
constexpr std::size_t kMostRegions = 40;
constexpr std::size_t kMostConstraints = 24;
constexpr int kMostQuestions = 200;

void add(Regions& regions, Region region) {
  std::erase_if(region, [](Expr expr) { return expr.as_constant().value_or(-1) >= 0; });
  if (regions.size() < kMostRegions && region.size() <= kMostConstraints &&
      std::ranges::find(regions, region) == regions.end()) {
    regions.push_back(std::move(region));
  }
}

void add_all(Regions& regions, Regions more) {
  for (Region& region : more) add(regions, std::move(region));
}

Region both(Region first, const Region& second) {
  std::ranges::copy_if(second, std::back_inserter(first),
                       [&](Expr expr) { return std::ranges::count(first, expr) == 0; });
  return first;
}

/// The union of each region over a range of `index`. Pairing the bounds on it is exact, even for
/// integers, so long as its coefficients are 1 or -1.
Regions over_range(const Regions& regions, Symbol index, Expr begin, Expr end) {
  Regions result;
  for (const Region& region : regions) {
    std::vector<Expr> lowest{begin};
    std::vector<Expr> highest{end - 1};
    Region kept;
    const bool is_exact = std::ranges::all_of(region, [&](Expr constraint) {
      const auto linear = sym::as_linear(constraint, index);
      const std::int64_t slope = linear ? linear->slope.as_constant().value_or(2) : 2;
      if (slope == 0) kept.push_back(constraint);
      if (slope == 1) lowest.push_back(-linear->rest);
      if (slope == -1) highest.push_back(linear->rest);
      return slope >= -1 && slope <= 1;
    });
    for (const Expr& low : lowest) {
      for (const Expr& high : highest) kept.push_back(high - low);
    }
    if (is_exact) add(result, std::move(kept));
  }
  return result;
}

}  // namespace

Coverage::Coverage(const NodePtr& body, const Facts& facts, Container array, const Layout& layout,
                   Names& names)
    : body_(body), array_(array), shape_(layout.shape) {
  while (element_.size() < shape_.size()) element_.emplace_back(names.symbol());
  untouched_.low.assign(shape_.size(), kThickestMargin);
  untouched_.high = untouched_.low;
  collect(body, facts, {});
}

Box Coverage::core() const {
  Box box;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    box.begin.emplace_back(untouched_.low[axis]);
    box.end.push_back(shape_[axis] - untouched_.high[axis]);
  }
  return box;
}

Regions Coverage::written_by(const NodePtr& node) const {
  Regions regions;
  if (const auto* store = node->as<Store>(); store && store->target.container == array_) {
    Region& point = regions.emplace_back();
    for (std::size_t axis = 0; axis < element_.size(); ++axis) {
      point.push_back(element_[axis] - store->target.subscripts[axis]);
      point.push_back(-point.back());
    }
  } else if (node->as<Sequence>()) {
    std::set<Symbol> local;
    for (const NodePtr& child : nodes_of(node)) {
      if (!child->as<Block>() && analysis::effects_of(child).may_jump_out) break;
      if (const auto* let = child->as<Let>()) local.insert(let->symbol);
      add_all(regions, written_by(child));
    }
    std::erase_if(regions, [&](const Region& region) {
      return std::ranges::any_of(region, [&](Expr expr) { return uses_any(expr, local); });
    });
  } else if (const auto* choice = node->as<IfElse>()) {
    return written_by_choice(*choice);
  } else if (const Loop* loop = node->as_loop(); loop && !is_broken_from(node)) {
    return over_range(written_by(loop->body), loop->index, loop->begin, loop->end);
  }
  return regions;
}

Regions Coverage::written_by_choice(const IfElse& choice) const {
  const Regions then = written_by(choice.then);
  const Regions otherwise = written_by(choice.otherwise);
  Regions regions;
  for (const Region& one : then) {
    for (const Region& other : otherwise) add(regions, both(one, other));
  }
  // An arm surely runs where a consequence of taking the other is false.
  for (const bool truth : {true, false}) {
    for (const Expr& consequence : consequences(choice.condition, !truth)) {
      for (const Region& one : truth ? then : otherwise)
        add(regions, both(one, {-consequence - 1}));
    }
  }
  return regions;
}

void Coverage::collect(const NodePtr& node, const Facts& facts, Regions written) {
  analysis::for_each_access(*node, [&](const analysis::Access& access) {
    if (access.container != array_) return;
    const std::vector<Expr>& subscripts = access.subscripts ? *access.subscripts : element_;
    if (!access.writes || access.combine) reads_.push_back({subscripts, facts, written});
    for (std::size_t axis = 0; access.writes && axis < shape_.size(); ++axis) {
      const auto narrow = [&](std::int64_t& margin, Expr gap) {
        std::int64_t proved = 0;
        while (proved < margin && facts.proves_less(proved, gap)) ++proved;
        margin = proved;
      };
      narrow(untouched_.low[axis], subscripts[axis]);
      narrow(untouched_.high[axis], shape_[axis] - 1 - subscripts[axis]);
    }
  });
  if (const auto* loop = node->as<For>()) {
    add_all(written, over_range(written_by(loop->body), loop->index, loop->begin, loop->index));
  }
  map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
    collect(child, inside, written);
    if (node->as<Sequence>() && (child->as<Block>() || !analysis::effects_of(child).may_jump_out))
      add_all(written, written_by(child));
    return child;
  });
}

bool Coverage::writes_before_reading(const Box& box) {
  return std::ranges::all_of(reads_, [&](const Read& read) { return is_covered(read, box); });
}

bool Coverage::writes_all(const Box& box, const Facts& facts) {
  return is_covered({element_, facts, written_by(body_)}, box);
}

bool Coverage::is_covered(const Read& read, const Box& box) {
  sym::Substitution place;
  Region inside;
  for (std::size_t axis = 0; axis < element_.size(); ++axis) {
    place.emplace(*element_[axis].as_symbol(), read.subscripts[axis]);
    inside.push_back(read.subscripts[axis] - box.begin[axis]);
    inside.push_back(box.end[axis] - 1 - read.subscripts[axis]);
  }
  Facts facts = read.facts;
  for (const Expr& bound : inside) facts.assume_nonnegative(bound);
  Regions open;
  for (Region region : read.written) {
    for (Expr& constraint : region) constraint = substitute(constraint, place);
    std::erase_if(region, [&](Expr constraint) { return facts.proves_nonnegative(constraint); });
    if (region.empty()) return true;
    if (std::ranges::none_of(region, [&](Expr one) { return facts.proves_less(one, 0); }))
      open.push_back(std::move(region));
  }
  return is_covered(std::move(inside), open, read.facts);
}

/// What lies outside the first region, beyond each of its faces in turn, must lie in the others.
bool Coverage::is_covered(Region part, std::span<const Region> regions, const Facts& facts) {
  if (++questions_ > kMostQuestions) return false;
  std::set<Symbol> symbols;
  for (const Expr& expr : part) symbols.insert(expr.symbols().begin(), expr.symbols().end());
  const Region known = facts.constraints_on(std::vector(symbols.begin(), symbols.end()));
  if (sym::has_solution(both(part, known), {}) == sym::Answer::No) return true;
  return !regions.empty() && std::ranges::all_of(regions.front(), [&](Expr face) {
    const Region beyond = both(part, {-face - 1});
    part.push_back(face);
    return is_covered(beyond, regions.subspan(1), facts);
  });
}

}  // namespace levada::transform
