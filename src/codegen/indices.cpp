#include "codegen/indices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "codegen/operations.hpp"
#include "ir/walk.hpp"
#include "support/error.hpp"

namespace levada::codegen {
namespace {

using ir::DType;
using sym::AtomKind;

std::string print_compound(Printer& printer, const sym::Atom& atom) {
  std::vector<Scalar> operands;
  for (const ir::Expr& operand : atom.operands) {
    operands.push_back({DType::Int64, name_index(printer, operand), {}, operand.as_constant()});
  }
  const auto spell = [&](ir::Op op) { return spell_real_operation(printer, op, operands); };
  switch (atom.kind) {
    case AtomKind::FloorDiv:
      return spell(ir::Op::FloorDivide);
    case AtomKind::Mod:
      return spell(ir::Op::Remainder);
    case AtomKind::Min:
      return spell(ir::Op::Minimum);
    case AtomKind::Max:
      return spell(ir::Op::Maximum);
    case AtomKind::Select:
      return fmt::format("{} >= 0 ? {} : {}", operands[0].real, operands[1].real, operands[2].real);
    case AtomKind::Symbol:
      break;
  }
  throw InternalError("a symbol is not a compound atom");
}

std::string remember(Printer& printer, ir::Expr expr, const std::string& text) {
  const Variable variable = printer.out.declare("x", "long", text);
  printer.scopes.back().expressions.emplace(expr, variable);
  return variable.name;
}

std::string name_atom(Printer& printer, const sym::Atom& atom) {
  if (atom.kind == AtomKind::Symbol) return printer.out.read(printer.parts(atom.symbol).real);
  const ir::Expr expr = sym::to_expr(atom);
  if (const Variable* known = printer.find(expr)) return printer.out.read(*known);
  return remember(printer, expr, print_compound(printer, atom));
}

void append_term(std::string& sum, std::int64_t coefficient, std::vector<std::string> factors) {
  if (coefficient == std::numeric_limits<std::int64_t>::min()) {
    factors.insert(factors.begin(), integer_literal(coefficient, DType::Int64));
    coefficient = 1;
  }
  if (std::abs(coefficient) != 1 || factors.empty()) {
    factors.insert(factors.begin(), fmt::to_string(std::abs(coefficient)));
  }
  if (!sum.empty()) {
    sum += coefficient < 0 ? " - " : " + ";
  } else if (coefficient < 0) {
    sum += '-';
  }
  sum += fmt::to_string(fmt::join(factors, " * "));
}

}  // namespace

std::string print_index(Printer& printer, ir::Expr expr) {
  std::string sum;
  for (const sym::Term& term : expr.terms()) {
    std::vector<std::string> factors;
    for (const sym::Atom& atom : term.factors) factors.push_back(name_atom(printer, atom));
    append_term(sum, term.coefficient, std::move(factors));
  }
  if (expr.constant_term() != 0 || sum.empty()) append_term(sum, expr.constant_term(), {});
  return sum;
}

std::string name_index(Printer& printer, ir::Expr expr) {
  if (const auto constant = expr.as_constant()) return integer_literal(*constant, DType::Int64);
  if (const Variable* known = printer.find(expr)) return printer.out.read(*known);
  const std::string text = print_index(printer, expr);
  return text.find_first_of(" -") == std::string::npos ? text : remember(printer, expr, text);
}

void hoist_divisions(Printer& printer, const ir::NodePtr& body) {
  const auto in_scope = [&](ir::Symbol symbol) { return printer.find(symbol) != nullptr; };
  const auto hoist = [&](const sym::Atom& atom) {
    if (atom.kind != AtomKind::FloorDiv && atom.kind != AtomKind::Mod) return;
    const sym::Expr whole = sym::to_expr(atom);
    if (std::ranges::all_of(whole.symbols(), in_scope)) name_atom(printer, atom);
  };
  ir::for_each_node(body, [&](const ir::NodePtr& node) {
    ir::for_each_expr(*node, [&](ir::Expr expr) { sym::for_each_atom(expr, hoist); });
  });
}

}  // namespace levada::codegen
