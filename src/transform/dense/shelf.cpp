#include "transform/dense/shelf.hpp"

#include <algorithm>
#include <map>
#include <string_view>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::string_view kStandIn = "shelved code";

Memlet origin_of(const ArrayParameter& array) {
  return {array.container, std::vector<Expr>(array.layout.shape.size())};
}

NodePtr without_threads(const NodePtr& original) {
  const NodePtr node = ir::map_children(original, without_threads);
  if (!node->schedule()) return node;
  Schedule schedule = *node->schedule();
  schedule.threaded_work.reset();
  return with_schedule(node, schedule);
}

/// With indices of its own, code can stand in any scope.
NodePtr with_new_indices(const NodePtr& original, Names& names) {
  const NodePtr node = ir::map_children(
      original, [&](const NodePtr& child) { return with_new_indices(child, names); });
  const Loop* loop = node->as_loop();
  if (!loop) return node;
  const Symbol own = names.symbol();
  return with_loop(node,
                   {own, loop->begin, loop->end, substitute(loop->body, {{loop->index, own}})});
}

}  // namespace

NodePtr Shelf::put(const NodePtr& code, const Layouts& layouts, Names& names) {
  const analysis::Effects effects = analysis::effects_of(code);
  Item item;
  std::map<Symbol, Value> scalars;
  std::map<Container, Symbol> registers;
  std::set<Container> touched = effects.reads;
  touched.insert(effects.writes.begin(), effects.writes.end());
  for (const Container container : touched) {
    if (effects.defined.contains(container)) continue;
    if (layouts.contains(container) && !layouts.at(container).shape.empty()) {
      item.arrays.push_back({container, layouts.at(container)});
    } else {
      scalars.emplace(registers[container] = names.symbol(), load({container, {}}));
    }
  }
  const auto note_value = [&](const Value& value) {
    if (const auto* used = value.as<Use>()) scalars.emplace(used->symbol, value);
    const auto* read = value.as<Load>();
    const auto found = read ? registers.find(read->source.container) : registers.end();
    return found == registers.end() ? value : use(found->second, value.dtype());
  };
  item.code = rewrite_tree(with_new_indices(code, names), {.value = note_value});
  std::set<Symbol> used = analysis::symbols_used_in(item.code);
  for (const ArrayParameter& array : item.arrays) {
    for (const auto* list : {&array.layout.shape, &array.layout.strides}) {
      for (const Expr& expr : *list) used.insert(expr.symbols().begin(), expr.symbols().end());
    }
  }
  for (const Symbol inner : analysis::symbols_defined_in(item.code)) used.erase(inner);

  Routine stand_in{std::string(kStandIn), integer(std::ssize(items_), DType::UInt64), {}, {}, {}};
  for (const Symbol symbol : used) {
    item.scalars.push_back(symbol);
    stand_in.arguments.emplace_back(scalars.contains(symbol) ? scalars.at(symbol) : index(symbol));
  }
  for (const ArrayParameter& array : item.arrays) {
    if (effects.writes.contains(array.container))
      stand_in.written.push_back(static_cast<std::uint32_t>(stand_in.arguments.size()));
    stand_in.arguments.emplace_back(origin_of(array));
  }
  items_.push_back(std::move(item));
  return NodeMaker(names, *code).block(std::move(stand_in));
}

NodePtr Shelf::restored(const NodePtr& body, Names& names) const {
  return items_.empty() ? body : restored(body, false, names);
}

NodePtr Shelf::restored(const NodePtr& node, bool has_threads, Names& names) const {
  const auto* stand_in = node->as<Routine>();
  // A real routine's address is a parameter.
  const Constant* place = stand_in ? stand_in->address.as<Constant>() : nullptr;
  if (!place || stand_in->name != kStandIn) {
    has_threads = has_threads || (node->schedule() && node->schedule()->threaded_work);
    return ir::map_children(
        node, [&](const NodePtr& child) { return restored(child, has_threads, names); });
  }
  const Item& item = items_.at(static_cast<std::size_t>(place->bits));
  const NodeMaker make(names, *node);
  std::vector<NodePtr> nodes;
  sym::Substitution scalars;
  auto argument = stand_in->arguments.begin();
  for (const Symbol formal : item.scalars) {
    const Value& given = std::get<Value>(*argument++);
    if (const auto expr = as_expr(given)) {
      scalars.emplace(formal, *expr);
    } else {
      const Symbol own = names.symbol();
      nodes.push_back(make.block(Let{own, given}));
      scalars.emplace(formal, own);
    }
  }
  std::map<Container, Container> arrays;
  for (ArrayParameter formal : item.arrays) {
    const Memlet& given = std::get<Memlet>(*argument++);
    if (given == origin_of(formal)) continue;
    for (auto* list : {&formal.layout.shape, &formal.layout.strides}) {
      for (Expr& expr : *list) expr = substitute(expr, scalars);
    }
    const Container own = arrays[formal.container] = names.container(formal.container.dtype);
    nodes.push_back(make.block(Alias{own, formal.layout, given}));
  }
  const auto redirect = [&](Memlet memlet) {
    if (arrays.contains(memlet.container)) memlet.container = arrays.at(memlet.container);
    return memlet;
  };
  const NodePtr code = rewrite_tree(substitute(item.code, scalars), {.memlet = redirect});
  std::ranges::copy(nodes_of(has_threads ? without_threads(code) : code),
                    std::back_inserter(nodes));
  return make.sequence(std::move(nodes));
}

}  // namespace levada::transform
