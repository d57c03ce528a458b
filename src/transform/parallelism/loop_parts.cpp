#include "transform/parallelism/loop_parts.hpp"

#include <algorithm>

#include "ir/walk.hpp"

namespace levada::transform {

using namespace ir;

bool has_part_for_each_iteration(const Loop& loop, Container array) {
  std::optional<std::vector<std::optional<Expr>>> common;
  for_each_node(loop.body, [&](const NodePtr& node) {
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      if (access.container != array) return;
      if (!common) common.emplace();
      if (!access.subscripts) return common->assign(1, std::nullopt);
      if (common->empty()) common->assign(access.subscripts->begin(), access.subscripts->end());
      for (std::size_t axis = 0; axis < common->size(); ++axis) {
        if ((*common)[axis] != (*access.subscripts)[axis]) (*common)[axis].reset();
      }
    });
  });
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
  return common && std::ranges::any_of(*common, [&](std::optional<Expr> subscript) {
           const auto linear = subscript ? sym::as_linear(*subscript, loop.index) : std::nullopt;
           return linear && linear->slope != Expr(0) && !uses_any(*subscript, inner);
         });
}

bool has_countable_range(const Loop& loop, const sym::Facts& facts) {
  return facts.proves_nonnegative(loop.begin) || (facts.fits(loop.begin) && facts.fits(loop.end));
}

}  // namespace levada::transform
