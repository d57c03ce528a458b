#include "transform/lanes/relays.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// A shorter array would be taken apart into variables, and the loop over the lanes with it.
constexpr std::int64_t kLeastLength = 32;

const Memlet* source_of(const NodePtr& block) {
  const auto* let = block->as<Let>();
  const Load* read = let ? let->value.as<Load>() : nullptr;
  return read ? &read->source : nullptr;
}

bool may_be_same(const Memlet& one, const Memlet& other, const analysis::Aliasing& aliasing) {
  if (one.container != other.container) return aliasing.may_overlap(one.container, other.container);
  return std::ranges::equal(one.subscripts, other.subscripts, [](Expr left, Expr right) {
    return (left - right).as_constant().value_or(0) == 0;
  });
}

/// What `element` holds at the end of the cell, if the cell has a name for that.
std::optional<Value> last_value_of(const Memlet& element, const std::vector<NodePtr>& cell,
                                   const analysis::Aliasing& aliasing) {
  for (auto block = cell.rbegin(); block != cell.rend(); ++block) {
    if (const Memlet* source = source_of(*block); source && *source == element)
      return use((*block)->as<Let>()->symbol, element.container.dtype);
    const auto* store = (*block)->as<Store>();
    if (store && store->target == element && !store->combine && !store->value->reads_memory)
      return store->value;
    if (any_node(*block, [&](const Node& node) {
          return node.as<Store>() && may_be_same(node.as<Store>()->target, element, aliasing);
        }))
      break;
  }
  return std::nullopt;
}

}  // namespace

Relay with_relays(std::vector<NodePtr> cell, Symbol column, Symbol lane, std::int64_t lanes,
                  const analysis::Aliasing& aliasing, Names& names) {
  std::set<Symbol> inner;
  for (const NodePtr& block : cell) inner.merge(analysis::symbols_defined_in(block));
  Relay relay{{}, {}, cell};
  // Only the loads that come before all stores find what the cell before has left.
  for (std::size_t place = 0; place < cell.size() && cell[place]->as<Let>(); ++place) {
    const Memlet* source = source_of(cell[place]);
    if (!source || is_complex(source->container.dtype) || uses_any(*source, inner)) continue;
    const Memlet next = substitute(*source, {{column, Expr(column) + 1}});
    const auto value = next == *source ? std::nullopt : last_value_of(next, cell, aliasing);
    if (!value) continue;
    const NodeMaker make(names, *cell[place]);
    const Memlet home{names.container(value->dtype()), {lane}};
    relay.allocations.push_back(make.block(
        Allocate{home.container, dense_layout({std::max(lanes, kLeastLength)}), Placement::Stack}));
    relay.start.push_back(make.block(Store{home, load(*source), std::nullopt}));
    relay.cell[place] = make.block(Let{cell[place]->as<Let>()->symbol, load(home)});
    relay.cell.push_back(make.block(Store{home, *value, std::nullopt}));
  }
  return relay;
}

}  // namespace levada::transform
