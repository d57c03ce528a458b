// Walks over expressions: rebuilding, evaluating and printing.
#include "symbolic/expr.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "support/error.hpp"
#include "symbolic/polynomial.hpp"

namespace levada::sym {
namespace {

// Each walk remembers the compound atoms that it has met: the written-out form of an expression
// can be exponentially larger than its graph.

class Substituter {
 public:
  explicit Substituter(const Substitution& replacements) : replacements_(replacements) {}

  Expr rewrite(const Expr& expr) {
    const auto is_replaced = [&](Symbol symbol) { return replacements_.contains(symbol); };
    if (std::ranges::none_of(expr.symbols(), is_replaced)) return expr;
    const std::optional<Atom>& atom = parts(expr).atom;
    const auto recurse = [this](const Expr& part) { return rewrite(part); };
    if (!atom) return map_atoms(expr, recurse);
    if (atom->kind == AtomKind::Symbol) return replacements_.at(atom->symbol);
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    return done_.emplace(expr, map_operands(*atom, recurse)).first->second;
  }

 private:
  const Substitution& replacements_;
  std::unordered_map<Expr, Expr> done_;
};

class Evaluator {
 public:
  explicit Evaluator(const std::function<std::int64_t(Symbol)>& value_of) : value_of_(value_of) {}

  std::int64_t value(const Expr& expr) {
    __int128 total = expr.constant_term();
    for (const auto& [coefficient, monomial] : parts(expr).summands) {
      __int128 term = coefficient;
      for (const Expr& factor : parts(monomial).factors) {
        if (__builtin_mul_overflow(term, atom_value(factor), &term)) throw Overflow();
      }
      if (__builtin_add_overflow(total, term, &total)) throw Overflow();
    }
    if (total != static_cast<std::int64_t>(total)) throw Overflow();
    return static_cast<std::int64_t>(total);
  }

 private:
  std::int64_t atom_value(const Expr& expr) {
    const Atom& atom = *parts(expr).atom;
    if (atom.kind == AtomKind::Symbol) return value_of_(atom.symbol);
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    return done_.emplace(expr, compound_value(atom)).first->second;
  }

  std::int64_t compound_value(const Atom& atom) {
    const std::int64_t first = value(atom.operands[0]);
    if (atom.kind == AtomKind::Select) return value(atom.operands[first >= 0 ? 1 : 2]);
    const std::int64_t second = value(atom.operands[1]);
    if (atom.kind == AtomKind::FloorDiv) return floor_quotient(first, second);
    if (atom.kind == AtomKind::Mod) return floor_remainder(first, second);
    return atom.kind == AtomKind::Min ? std::min(first, second) : std::max(first, second);
  }

  const std::function<std::int64_t(Symbol)>& value_of_;
  std::unordered_map<Expr, std::int64_t> done_;
};

void visit_atoms(const Expr& expr, const std::function<void(const Atom&)>& visit,
                 std::unordered_set<Expr>& seen) {
  for (const Summand& summand : parts(expr).summands) {
    for (const Expr& factor : parts(summand.monomial).factors) {
      if (!seen.insert(factor).second) continue;
      const Atom& atom = *parts(factor).atom;
      for (const Expr& operand : atom.operands) visit_atoms(operand, visit, seen);
      visit(atom);
    }
  }
}

std::string atom_text(const Atom& atom) {
  if (atom.kind == AtomKind::Symbol) return fmt::format("s{}", static_cast<unsigned>(atom.symbol));
  constexpr std::array kNames = {"", "floor_div", "mod", "min", "max", "select"};
  std::vector<std::string> operands;
  for (const Expr& operand : atom.operands) operands.push_back(to_string(operand));
  return fmt::format("{}({})", kNames[static_cast<int>(atom.kind)], fmt::join(operands, ", "));
}

void append_term(std::string& text, std::int64_t coefficient, std::span<const Expr> factors) {
  if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
  if (text.empty() && coefficient < 0) text += "-";
  const std::string digits = std::to_string(coefficient).substr(coefficient < 0);
  std::vector<std::string> pieces;
  if (digits != "1" || factors.empty()) pieces.push_back(digits);
  for (const Expr& factor : factors) pieces.push_back(atom_text(*parts(factor).atom));
  text += fmt::to_string(fmt::join(pieces, "*"));
}

}  // namespace

Expr to_expr(const Atom& atom) {
  const std::vector<Expr>& operands = atom.operands;
  switch (atom.kind) {
    case AtomKind::Symbol:
      return atom.symbol;
    case AtomKind::FloorDiv:
      return floor_div(operands.at(0), operands.at(1));
    case AtomKind::Mod:
      return mod(operands.at(0), operands.at(1));
    case AtomKind::Min:
      return min(operands.at(0), operands.at(1));
    case AtomKind::Max:
      return max(operands.at(0), operands.at(1));
    case AtomKind::Select:
      return select(operands.at(0), operands.at(1), operands.at(2));
  }
  throw InternalError("an atom has no kind");
}

Expr to_expr(const Term& term) {
  Expr result = term.coefficient;
  for (const Atom& factor : term.factors) result = result * to_expr(factor);
  return result;
}

Expr map_atoms(const Expr& expr, const std::function<Expr(Expr)>& replace) {
  std::vector<Summand> kept;
  Expr replaced = 0;
  for (const Summand& summand : parts(expr).summands) {
    std::vector<Expr> factors = parts(summand.monomial).factors;
    for (Expr& factor : factors) factor = replace(factor);
    if (factors == parts(summand.monomial).factors) {
      kept.push_back(summand);
    } else {
      replaced = combine(1, replaced, summand.coefficient, product(factors));
    }
  }
  return intern_sum(expr.constant_term(), kept) + replaced;
}

Expr map_operands(const Atom& atom, const std::function<Expr(Expr)>& replace) {
  Atom rebuilt = atom;
  for (Expr& operand : rebuilt.operands) operand = replace(operand);
  return to_expr(rebuilt);
}

Expr substitute(const Expr& expr, const Substitution& replacements) {
  return Substituter(replacements).rewrite(expr);
}

std::optional<Linear> as_linear(const Expr& expr, Symbol symbol) {
  if (!expr.uses(symbol)) return Linear{0, expr};
  const auto [slope, rest] = divide(expr, symbol);
  if (slope.uses(symbol) || rest.uses(symbol)) return std::nullopt;
  return Linear{slope, rest};
}

std::optional<std::int64_t> slope_of(const Expr& expr, Symbol symbol) {
  const auto linear = as_linear(expr, symbol);
  return linear ? linear->slope.as_constant() : std::nullopt;
}

bool uses_any(const Expr& expr, const std::set<Symbol>& symbols) {
  return std::ranges::any_of(expr.symbols(), [&](Symbol each) { return symbols.contains(each); });
}

void for_each_atom(const Expr& expr, const std::function<void(const Atom&)>& visit) {
  std::unordered_set<Expr> seen;
  visit_atoms(Expr(expr), visit, seen);  // A copy, since `visit` may assign to the original.
}

std::int64_t evaluate(const Expr& expr, const std::function<std::int64_t(Symbol)>& value_of) {
  return Evaluator(value_of).value(expr);
}

std::string to_string(const Expr& expr) {
  std::string text;
  for (const auto& [coefficient, monomial] : parts(expr).summands) {
    append_term(text, coefficient, parts(monomial).factors);
  }
  if (text.empty() || expr.constant_term() != 0) append_term(text, expr.constant_term(), {});
  return text;
}

}  // namespace levada::sym
