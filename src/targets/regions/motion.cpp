#include "targets/regions/motion.hpp"

#include <algorithm>
#include <unordered_set>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::regions {
namespace {

using namespace ir;

constexpr std::uint32_t kAnyArray = UINT32_MAX;

/// The arrays that only ever get a loop's index, as the positions of a mask's true elements do.
std::set<Container> lists_of_positions(const NodePtr& body, const std::set<Symbol>& indices) {
  std::map<Container, bool> verdicts;
  for_each_node(body, [&](const NodePtr& node) {
    if (const auto* made = node->as<Allocate>()) verdicts.emplace(made->container, true);
    analysis::for_each_address_taken(*node, [&](Container taken) { verdicts[taken] = false; });
    if (const auto* store = node->as<Store>()) {
      const std::optional<Expr> stored = store->combine ? std::nullopt : as_expr(store->value);
      if (!stored || !stored->as_symbol() || !indices.contains(*stored->as_symbol()))
        verdicts[store->target.container] = false;
    }
  });
  std::set<Container> found;
  for (const auto& [array, is_list] : verdicts) {
    if (is_list) found.insert(array);
  }
  return found;
}

bool uses_variable(const Value& value, const std::set<Symbol>& from_registers) {
  bool found = false;
  for_each_symbol(value, [&](Symbol used) { found |= from_registers.contains(used); });
  for_each_value(value, [&](const Value& part) {
    found |= part.as<Load>() && part.as<Load>()->source.subscripts.empty();
  });
  return found;
}

/// As a bisection or a heap does, which comes back to the same places again and again.
bool halves_a_variable(const Value& value, const std::set<Symbol>& from_registers) {
  bool found = false;
  for_each_value(value, [&](const Value& part) {
    if (as_tasklet(part, Op::FloorDivide) || as_tasklet(part, Op::ShiftRight))
      found |= uses_variable(part, from_registers);
    if (!part.as<Index>()) return;
    sym::for_each_atom(part.as<Index>()->expr, [&](const sym::Atom& atom) {
      found |= atom.kind == sym::AtomKind::FloorDiv &&
               uses_variable(index(atom.operands[0]), from_registers);
    });
  });
  return found;
}

/// The names that `value` is computed from. A comparison's operands only steer it.
void collect_sources(const Value& value, const std::set<Container>& positions,
                     std::unordered_set<const ValueNode*>& seen,
                     const std::function<void(std::uint32_t)>& visit) {
  if (value.dtype() == DType::Bool || !seen.insert(value.get()).second) return;
  if (const auto* tasklet = value.as<Tasklet>()) {
    for (const Value& operand : tasklet->operands) collect_sources(operand, positions, seen, visit);
  } else if (const auto* read = value.as<Load>()) {
    const Container array = read->source.container;
    visit(read->source.subscripts.empty() || positions.contains(array) ? array.id : kAnyArray);
  } else {
    for_each_symbol(value, [&](Symbol symbol) { visit(static_cast<std::uint32_t>(symbol)); });
  }
}

}  // namespace

Origins::Origins(const NodePtr& body) {
  std::set<Symbol> indices;
  for_each_node(body, [&](const NodePtr& node) {
    if (node->as_loop()) indices.insert(node->as_loop()->index);
  });
  const std::set<Container> positions = lists_of_positions(body, indices);
  std::multimap<std::uint32_t, std::uint32_t> feeds;
  std::set<Symbol> from_registers;
  const auto note = [&](std::uint32_t name, const Value& value) {
    std::unordered_set<const ValueNode*> seen;
    if (halves_a_variable(value, from_registers)) feeds.emplace(kAnyArray, name);
    collect_sources(value, positions, seen,
                    [&](std::uint32_t source) { feeds.emplace(source, name); });
  };
  for_each_node(body, [&](const NodePtr& node) {
    if (const Loop* loop = node->as_loop()) definitions_.emplace(loop->index, node);
    if (const auto* let = node->as<Let>()) {
      definitions_.emplace(let->symbol, node);
      if (uses_variable(let->value, from_registers)) from_registers.insert(let->symbol);
      // A walk through the bits of a mask stands for the loop whose index it defines.
      if (!indices.contains(let->symbol)) note(static_cast<std::uint32_t>(let->symbol), let->value);
    }
    if (const auto* store = node->as<Store>(); store && store->target.subscripts.empty())
      note(store->target.container.id, store->value);
    if (const auto* routine = node->as<Routine>(); routine && routine->result)
      feeds.emplace(kAnyArray, routine->result->id);
  });
  for (std::vector waiting{kAnyArray}; !waiting.empty();) {
    const auto [first, last] = feeds.equal_range(waiting.back());
    waiting.pop_back();
    for (auto feed = first; feed != last; ++feed) {
      if (looked_up_.insert(feed->second).second) waiting.push_back(feed->second);
    }
  }
}

Motion::Motion(const NodePtr& loop, const Origins& origins)
    : origins_(origins), inner_(analysis::symbols_defined_in(loop)) {
  analysis::Effects effects = analysis::effects_of(loop);
  written_ = std::move(effects.writes);
  defined_ = std::move(effects.defined);
  for_each_node(loop, [&](const NodePtr& node) {
    if (node != loop && node->as_loop()) inner_indices_.insert(node->as_loop()->index);
  });
  if (loop->as_loop()) answers_[loop->as_loop()->index] = true;
}

bool Motion::is_outer(Expr expr) const {
  return std::ranges::none_of(expr.symbols(), [&](Symbol one) { return inner_.contains(one); });
}

bool Motion::moves(Expr expr) {
  return std::ranges::any_of(expr.symbols(), [&](Symbol one) { return moves(one); });
}

bool Motion::jumps(Expr expr) {
  if (std::ranges::any_of(expr.symbols(), [&](Symbol one) { return inner_indices_.contains(one); }))
    return false;
  return std::ranges::any_of(expr.symbols(),
                             [&](Symbol one) { return origins_.is_looked_up(one) && moves(one); });
}

bool Motion::moves(Symbol symbol) {
  if (!inner_.contains(symbol)) return false;
  if (const auto [known, is_new] = answers_.emplace(symbol, false); !is_new) return known->second;
  const auto [first, last] = origins_.definitions_.equal_range(symbol);
  const bool answer = std::any_of(first, last, [&](const auto& definition) {
    const Node& node = *definition.second;
    if (const Loop* loop = node.as_loop()) return moves(loop->begin) && moves(loop->end);
    return moves(node.as<Let>()->value);
  });
  return answers_[symbol] = answer;
}

bool Motion::moves(const Value& value) {
  bool answer = false;
  for_each_symbol(value, [&](Symbol one) { answer = answer || moves(one); });
  for_each_value(value, [&](const Value& part) {
    answer = answer || (part.as<Load>() && written_.contains(part.as<Load>()->source.container));
  });
  return answer;
}

}  // namespace levada::regions
