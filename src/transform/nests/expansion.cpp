#include "transform/nests/expansion.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// Some `Let`s and a store as that store alone, which is how array expressions come.
Piece as_one_store(Piece body) {
  constexpr std::size_t kMaxBlocks = 32;
  const auto is_number = [](const NodePtr& node) {
    return node->as<Let>() && node->as<Let>()->value.dtype() != DType::Int64;
  };
  if (body.size() > kMaxBlocks || !body.back()->as<Store>() ||
      !std::all_of(body.begin(), body.end() - 1, is_number))
    return body;
  std::map<Symbol, Value> values;
  const Rewriter forward{.value = [&](const Value& value) {
    const auto found = value.as<Use>() ? values.find(value.as<Use>()->symbol) : values.end();
    return found == values.end() ? value : found->second;
  }};
  for (const NodePtr& node : body) {
    if (const auto* let = node->as<Let>())
      values.emplace(let->symbol, rewrite(let->value, forward));
  }
  return {rewrite_operands(body.back(), forward)};
}

}  // namespace

Expansion::Expansion(const std::vector<Piece>& pieces, const analysis::Aliasing& aliasing)
    : aliasing_(aliasing) {
  for (const Piece& piece : pieces) {
    for (const NodePtr& node : piece) written_.merge(analysis::effects_of(node).writes);
  }
  std::map<Container, Layout> earlier;
  for (const Piece& piece : pieces) {
    std::set<Symbol> seen;
    for (Symbol symbol : imports_of(piece)) require(symbol, seen);
    std::set<Container> own;
    for (const NodePtr& node : piece) {
      analysis::Effects effects = analysis::effects_of(node);
      own.merge(effects.defined);
      effects.reads.merge(effects.writes);
      for (Container used : effects.reads) {
        if (own.contains(used) || !earlier.contains(used) || !shared_.insert(used).second) continue;
        if (!earlier.at(used).shape.empty()) widened_.push_back(earlier.at(used));
      }
      if (const auto* let = node->as<Let>()) lets_.insert_or_assign(let->symbol, node);
      if (const auto* made = node->as<Allocate>())
        earlier.insert_or_assign(made->container, made->layout);
    }
  }
  lets_.clear();
}

std::set<Symbol> Expansion::imports_of(const Piece& nodes) const {
  std::set<Symbol> used;
  std::set<Symbol> own;
  for (const NodePtr& node : nodes) {
    used.merge(analysis::symbols_used_in(node));
    own.merge(analysis::symbols_defined_in(node));
  }
  std::erase_if(used, [&](Symbol each) { return own.contains(each) || !lets_.contains(each); });
  return used;
}

bool Expansion::is_cheap(const Value& value) const {
  if (const auto* read = value.as<Load>()) {
    return std::ranges::none_of(written_, [&](Container written) {
      return aliasing_.may_overlap(written, read->source.container);
    });
  }
  // An operation on two values would need both of them carried.
  int carried = 0;
  for_each_symbol(value, [&](Symbol used) { carried += lets_.contains(used) ? 1 : 0; });
  return !value->reads_memory && carried == 0 && analysis::cost_of(value) <= 2;
}

void Expansion::require(Symbol symbol, std::set<Symbol>& seen) {
  if (!seen.insert(symbol).second) return;
  const NodePtr& let = lets_.at(symbol);
  if (is_cheap(let->as<Let>()->value)) {
    for (Symbol operand : imports_of({let})) require(operand, seen);
  } else {
    stored_.insert(symbol);
  }
}

void Expansion::fetch(Symbol symbol, Expr slot, std::set<Symbol>& seen, Piece& body) const {
  if (!seen.insert(symbol).second) return;
  const NodePtr& let = lets_.at(symbol);
  if (stored_.contains(symbol)) {
    body.push_back(
        with_kind(*let, Block{Let{symbol, load({array_of_symbol_.at(symbol), {slot}})}}));
  } else {
    for (Symbol operand : imports_of({let})) fetch(operand, slot, seen, body);
    body.push_back(let);
  }
}

Container Expansion::allocate(const Node& origin, DType dtype, Layout layout, Slots slots,
                              Names& names, Result& result) {
  const Placement placement = layout.shape.empty() ? Placement::Stack : Placement::Heap;
  // A long private array in a loop of few trips would otherwise take far more room than the data.
  const Expr count = placement == Placement::Stack ? Expr(slots.most)
                                                   : sym::min(slots.most, sym::max(slots.trips, 1));
  for (Expr& stride : layout.strides) stride = stride * count;
  layout.shape.push_back(count);
  layout.strides.emplace_back(1);
  const Container array = names.container(dtype);
  result.allocations.push_back(NodeMaker(names, origin).block(Allocate{array, layout, placement}));
  return array;
}

Expansion::Result Expansion::rewrite(const Piece& piece, Expr slot, Slots slots, Names& names) {
  Result result;
  if (piece.empty()) return result;
  const NodeMaker make(names, *piece.front());
  const analysis::Effects effects = analysis::effects_of(make.sequence(piece));
  // A name may come back in another scope, for something else.
  for (Container own : effects.defined) homes_.erase(own);
  std::set<Symbol> seen;
  for (Symbol symbol : imports_of(piece)) fetch(symbol, slot, seen, result.body);

  // Under a branch or in a short loop, a variable stays one: a blend beats a masked store.
  const bool has_control =
      !std::ranges::all_of(piece, [](const NodePtr& node) { return node->as<Block>(); });
  const auto stays = [&](const Home& home) {
    return has_control && home.definition->as<Allocate>()->placement == Placement::Register;
  };
  for (const auto& [variable, home] : homes_) {
    if (!stays(home) || !effects.touches(variable)) continue;
    result.body.push_back(home.definition);
    result.body.push_back(make.block(Store{{variable, {}}, load({home.array, {slot}}), {}}));
  }
  const Rewriter widen{.memlet = [&](Memlet memlet) {
    const auto found = homes_.find(memlet.container);
    if (found == homes_.end() || stays(found->second)) return memlet;
    memlet.subscripts.push_back(slot);
    return Memlet{found->second.array, std::move(memlet.subscripts)};
  }};

  for (const NodePtr& node : piece) {
    if (const auto* made = node->as<Allocate>(); made && shared_.contains(made->container)) {
      const Container array =
          allocate(*node, made->container.dtype, made->layout, slots, names, result);
      if (!stays(homes_[made->container] = {node, array})) continue;
    }
    result.body.push_back(rewrite_tree(node, widen));
    const auto* let = node->as<Let>();
    if (!let) continue;
    lets_.insert_or_assign(let->symbol, node);
    if (!stored_.contains(let->symbol)) continue;
    const DType dtype = let->value.dtype();
    const Container array = allocate(*node, dtype, {}, slots, names, result);
    array_of_symbol_[let->symbol] = array;
    result.body.push_back(make.block(Store{{array, {slot}}, use(let->symbol, dtype), {}}));
  }
  for (const auto& [variable, home] : homes_) {
    if (stays(home) && effects.writes.contains(variable))
      result.body.push_back(make.block(Store{{home.array, {slot}}, load({variable, {}}), {}}));
  }
  while (!result.body.empty() && result.body.back()->as<Let>()) result.body.pop_back();
  if (!result.body.empty()) result.body = as_one_store(std::move(result.body));
  return result;
}

}  // namespace levada::transform
