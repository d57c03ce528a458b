#include "transform/nests/hidden_dependence.hpp"

#include <algorithm>

#include "analysis/dependence.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Access;
using analysis::Site;

bool differ_by_constants(const Access& one, const Access& other) {
  return std::ranges::equal(*one.subscripts, *other.subscripts, [](Expr left, Expr right) {
    return (left - right).as_constant().has_value();
  });
}

}  // namespace

bool has_hidden_dependence(const Loop& loop, const analysis::Aliasing& aliasing,
                           const Layouts& layouts, sym::Facts facts) try {
  const analysis::Footprint body(loop.body);
  const Motion motion(loop, layouts);
  const auto step_of = [&](const Access& access) {
    return motion.step({access.container, *access.subscripts});
  };
  const auto may_be_merged = [&](const Access& access) {
    if (is_complex(access.container.dtype)) return true;  // its two parts are neighbors
    const auto is_opaque = [&](Expr subscript) { return uses_any(subscript, body.inner_symbols); };
    if (layouts.contains(access.container) && std::ranges::none_of(*access.subscripts, is_opaque) &&
        motion.pace({access.container, *access.subscripts}) <= Pace::Unit)
      return false;
    return std::ranges::any_of(body.sites, [&](const Site& site) {
      const Access& other = site.access;
      return other.container == access.container &&
             (other.writes == access.writes || other.combine || access.combine) &&
             *other.subscripts != *access.subscripts && step_of(other) == step_of(access);
    });
  };

  facts.declare_index(loop.index, loop.begin, loop.end);
  const analysis::Dependences dependences(aliasing, std::move(facts));
  for (auto write = body.sites.begin(); write != body.sites.end(); ++write) {
    const auto is_hidden = [&](const Site& later) {
      return later.access.container == write->access.container &&
             !differ_by_constants(write->access, later.access) &&
             (may_be_merged(write->access) || may_be_merged(later.access)) &&
             dependences.may_conflict(body, *write, body, later);
    };
    if (write->access.writes && std::any_of(write + 1, body.sites.end(), is_hidden)) return true;
  }
  return false;
} catch (const sym::Overflow&) {
  return true;
}

}  // namespace levada::transform
