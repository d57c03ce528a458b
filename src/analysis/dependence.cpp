#include "analysis/dependence.hpp"

#include <algorithm>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "symbolic/polyhedral.hpp"

namespace levada::analysis {
namespace {

using namespace ir;

/// The second of two runs of some code gets symbols of its own, far above any real one.
constexpr std::uint32_t kSecondRun = 1U << 30U;

Symbol in_second_run(Symbol symbol) {
  return Symbol{static_cast<std::uint32_t>(symbol) + kSecondRun};
}

class SiteCollector {
 public:
  explicit SiteCollector(Footprint& footprint) : footprint_(footprint) {}

  void visit(const NodePtr& node) {
    for_each_access(*node, [&](const Access& access) { record(access); });
    if (const auto* let = node->as<Let>()) footprint_.inner_symbols.insert(let->symbol);
    if (const auto definition = definition_in(*node)) {
      (node->as<Allocate>() ? footprint_.inner_allocations : footprint_.inner_aliases)
          .insert(definition->container);
    }
    if (const auto* loop = node->as_loop()) {
      footprint_.inner_symbols.insert(loop->index);
      visit_under({Expr(loop->index) - loop->begin, loop->end - 1 - loop->index}, loop->body);
    } else if (const auto* choice = node->as<IfElse>()) {
      visit_under(consequences(choice->condition, true), choice->then);
      visit_under(consequences(choice->condition, false), choice->otherwise);
    } else {
      for_each_child(*node, [&](const NodePtr& child) { visit(child); });
    }
  }

 private:
  void visit_under(const std::vector<Expr>& more, const NodePtr& body) {
    constraints_.insert(constraints_.end(), more.begin(), more.end());
    visit(body);
    constraints_.resize(constraints_.size() - more.size());
  }

  void record(const Access& access) {
    if (footprint_.inner_allocations.contains(access.container)) return;
    footprint_.sites.push_back({access, constraints_});
    footprint_.may_export |= access.writes && access.container.dtype == DType::Reference;
  }

  Footprint& footprint_;
  std::vector<Expr> constraints_;
};

/// Whether equal values of this subscript mean equal values of `index`.
bool identifies(Expr subscript, Symbol index, const std::set<Symbol>& inner) {
  const auto linear = sym::as_linear(subscript, index);
  return linear && linear->slope.as_constant().value_or(0) != 0 && !uses_any(linear->rest, inner);
}

}  // namespace

Footprint::Footprint(NodePtr subtree) : root(std::move(subtree)) {
  SiteCollector(*this).visit(root);
}

bool Dependences::may_share_memory(const Footprint& first, Container one, const Footprint& second,
                                   Container other) const {
  const bool is_inner = first.inner_aliases.contains(one);
  if (!is_inner || !second.inner_aliases.contains(other)) return aliasing_.may_overlap(one, other);
  // The two may never be in scope together, so ask about what lies behind them.
  for (Container origin : aliasing_.origins(one)) {
    const bool gets_out = first.may_export && aliasing_.escapes(origin);
    if (first.inner_allocations.contains(origin) && !gets_out) continue;
    for (Container counterpart : aliasing_.origins(other)) {
      if (aliasing_.may_overlap(origin, counterpart)) return true;
    }
  }
  return false;
}

bool Dependences::may_meet(const Footprint& first, const Site& one, const Footprint& second,
                           const Site& other, std::optional<Symbol> ahead) const try {
  const Access& a = one.access;
  const Access& b = other.access;
  if (!a.writes && !b.writes) return false;
  if (!may_share_memory(first, a.container, second, b.container)) return false;
  const bool moves = first.inner_aliases.contains(a.container);
  if (a.container != b.container || moves || !a.subscripts || !b.subscripts) return true;
  if (a.subscripts->empty()) return true;

  for (std::size_t axis = 0; axis < a.subscripts->size(); ++axis) {
    const Expr left = (*a.subscripts)[axis];
    const Expr right = (*b.subscripts)[axis];
    if (ahead && left == right && identifies(left, *ahead, first.inner_symbols)) return false;
    const bool varies = uses_any(left, first.inner_symbols) || (ahead && left.uses(*ahead));
    if (!varies && (left - right).as_constant().value_or(0) != 0) return false;
  }

  sym::Substitution renaming;
  for (Symbol symbol : second.inner_symbols) renaming.emplace(symbol, in_second_run(symbol));
  if (ahead) renaming.emplace(*ahead, in_second_run(*ahead));
  std::vector<Expr> nonnegative = one.constraints;
  for (const Expr& constraint : other.constraints)
    nonnegative.push_back(substitute(constraint, renaming));
  if (ahead) nonnegative.push_back(Expr(in_second_run(*ahead)) - *ahead - 1);
  std::vector<Expr> zero;
  for (std::size_t axis = 0; axis < a.subscripts->size(); ++axis) {
    zero.push_back((*a.subscripts)[axis] - substitute((*b.subscripts)[axis], renaming));
  }

  std::set<Symbol> outer;
  for (const auto* list : {&nonnegative, &zero}) {
    for (const Expr& expr : *list) outer.insert(expr.symbols().begin(), expr.symbols().end());
  }
  std::erase_if(outer, [&](Symbol symbol) {
    return static_cast<std::uint32_t>(symbol) >= kSecondRun || first.inner_symbols.contains(symbol);
  });
  for (const Expr& fact : facts_.constraints_on(std::vector(outer.begin(), outer.end()))) {
    nonnegative.push_back(fact);
    if (ahead && fact.uses(*ahead)) nonnegative.push_back(substitute(fact, renaming));
  }
  return sym::has_solution(nonnegative, zero) != sym::Answer::No;
} catch (const sym::Overflow&) {
  return true;
}

bool Dependences::may_conflict(const Footprint& first, const Site& one, const Footprint& second,
                               const Site& other) const {
  return may_meet(first, one, second, other, std::nullopt);
}

bool Dependences::may_conflict_ahead(Symbol index, const Footprint& first, const Footprint& second,
                                     const std::set<Container>& ignored) const {
  for (const Site& one : first.sites) {
    if (ignored.contains(one.access.container)) continue;
    for (const Site& other : second.sites) {
      if (may_meet(first, one, second, other, index)) return true;
    }
  }
  return false;
}

bool carries_dependence(const Loop& loop, const Aliasing& aliasing, sym::Facts facts,
                        const std::set<Container>& ignored) {
  facts.declare_index(loop.index, loop.begin, loop.end);
  const Footprint body(loop.body);
  return Dependences(aliasing, std::move(facts))
      .may_conflict_ahead(loop.index, body, body, ignored);
}

}  // namespace levada::analysis
