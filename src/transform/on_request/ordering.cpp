#include "transform/on_request/ordering.hpp"

#include <algorithm>

#include "ir/walk.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::transform {

using namespace ir;
using analysis::Dependences;
using analysis::Footprint;

namespace {

/// Each pair of accesses to one array may cost a search, and a body that has been jammed has many.
bool has_few_pairs(const Loop& loop) {
  constexpr std::ptrdiff_t kMostPairs = 128;
  const Footprint body(loop.body);
  std::ptrdiff_t pairs = 0;
  for (const analysis::Site& site : body.sites) {
    if (!site.access.writes || site.access.subscripts->empty()) continue;
    pairs += std::ranges::count_if(body.sites, [&](const analysis::Site& other) {
      return other.access.container == site.access.container;
    });
  }
  return pairs <= kMostPairs;
}

}  // namespace

bool is_reshapeable(const NodePtr& node, const sym::Facts& facts) {
  constexpr int kMostNodes = 400;
  const Loop* loop = node->as_loop();
  return loop && (node->as<For>() || is_free_parallel(*node)) &&
         !has_more_nodes(node, kMostNodes) && is_plain(node) && facts.fits(loop->begin) &&
         facts.fits(loop->end) && (!node->as<For>() || has_few_pairs(*loop));
}

Ordering::Ordering(NodePtr node, const analysis::Aliasing& aliasing, sym::Facts facts, Names& names)
    : node_(std::move(node)),
      aliasing_(aliasing),
      facts_(std::move(facts)),
      later_(names.symbol()),
      varying_(analysis::symbols_defined_in(node_->as_loop()->body)),
      own_(analysis::effects_of(node_).defined) {
  const Loop& loop = *node_->as_loop();
  facts_.declare_index(loop.index, loop.begin, loop.end);
}

Ordering Ordering::within(const Loop& inner) const {
  Ordering result = *this;
  result.facts_.declare_index(inner.index, inner.begin, inner.end);
  result.varying_.erase(inner.index);
  return result;
}

bool Ordering::is_invariant(Expr expr) const {
  return !expr.uses(node_->as_loop()->index) && !uses_any(expr, varying_);
}

bool Ordering::is_invariant(const Value& value) const {
  bool is_fixed = !value->reads_memory;
  for_each_symbol(value, [&](Symbol used) { is_fixed &= is_invariant(Expr(used)); });
  return is_fixed;
}

Footprint Ordering::footprint(const NodePtr& part) const {
  Footprint result(part);
  result.inner_symbols.insert(varying_.begin(), varying_.end());
  return result;
}

Footprint Ordering::later_footprint(const NodePtr& part) const {
  const Loop& loop = *node_->as_loop();
  return footprint(with_loop(
      node_, {later_, Expr(loop.index) + 1, loop.end, substitute(part, {{loop.index, later_}})}));
}

bool Ordering::can_overtake(const NodePtr& part, const NodePtr& passed) const {
  return !node_->as<For>() || !Dependences(aliasing_, facts_)
                                   .may_conflict_ahead(node_->as_loop()->index, footprint(passed),
                                                       footprint(part), own_);
}

bool Ordering::can_follow(const NodePtr& part, Symbol index) const {
  return !node_->as<For>() ||
         !Dependences(aliasing_, facts_)
              .may_conflict_ahead(index, later_footprint(part), footprint(part), own_);
}

bool Ordering::keeps_apart(const NodePtr& part, Symbol index) const {
  return !node_->as<For>() ||
         (can_follow(part, index) &&
          !Dependences(aliasing_, facts_)
               .may_conflict_ahead(index, footprint(part), later_footprint(part), own_));
}

}  // namespace levada::transform
