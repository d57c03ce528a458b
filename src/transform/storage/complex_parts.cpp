#include <algorithm>
#include <map>

#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/storage/storage.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// Whether `alias` is the whole of a complex array, with a last axis for the two parts.
bool shows_parts(const Alias& alias, Layout whole) {
  const DType dtype = alias.source.container.dtype;
  if (!is_complex(dtype) || alias.container.dtype != real_part(dtype)) return false;
  for (Expr& stride : whole.strides) stride = 2 * stride;
  whole.shape.emplace_back(2);
  whole.strides.emplace_back(1);
  return alias.layout == whole &&
         std::ranges::all_of(alias.source.subscripts, [](Expr one) { return one == Expr(0); });
}

}  // namespace

NodePtr see_through_parts(const Function& function, Names& /*names*/) {
  const std::map<Container, Layout> layouts = layouts_of(function);
  std::map<Container, Container> wholes;
  for_each_node(function.body, [&](const NodePtr& node) {
    const auto* alias = node->as<Alias>();
    const auto layout = alias ? layouts.find(alias->source.container) : layouts.end();
    if (layout != layouts.end() && shows_parts(*alias, layout->second))
      wholes.emplace(alias->container, alias->source.container);
  });
  if (wholes.empty()) return function.body;
  const auto from_whole = [&](const Value& value) {
    const auto* read = value.as<Load>();
    if (!read || !wholes.contains(read->source.container)) return value;
    const std::vector<Expr>& subscripts = read->source.subscripts;
    const auto part = subscripts.back().as_constant();
    if (!part) return value;
    const Memlet element{wholes.at(read->source.container),
                         {subscripts.begin(), subscripts.end() - 1}};
    return apply(*part == 0 ? Op::Real : Op::Imag, {load(element)});
  };
  return rewrite_tree(function.body, {.value = from_whole});
}

}  // namespace levada::transform
