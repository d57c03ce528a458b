#include <algorithm>

#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;

NodePtr in_order(const NodePtr& original) {
  const NodePtr node = map_children(original, in_order);
  const auto* store = node->as<Store>();
  if (store && store->combine && depends_on_order(*store->combine, store->value.dtype())) {
    const Value updated = apply(*store->combine, {load(store->target), store->value});
    return with_kind(*node, Block{Store{store->target, updated, std::nullopt}});
  }
  const auto* reduce = node->as<Reduce>();
  const auto rounds = [](const Accumulator& accumulator) {
    return depends_on_order(accumulator.combiner, accumulator.container.dtype);
  };
  if (reduce && std::ranges::any_of(reduce->accumulators, rounds))
    return with_kind(*node, For{*reduce});
  return node;
}

}  // namespace

NodePtr keep_written_order(const Function& function, Names& /*names*/) {
  return in_order(function.body);
}

}  // namespace levada::transform
