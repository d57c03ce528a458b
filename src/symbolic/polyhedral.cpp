#include "symbolic/polyhedral.hpp"

#include <isl/ctx.h>
#include <isl/mat.h>
#include <isl/options.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "symbolic/occurrence.hpp"
#include "symbolic/polynomial.hpp"

namespace levada::sym {
namespace {

constexpr unsigned long kMaxOperations = 200'000;
constexpr int kMaxCases = 256;
constexpr std::size_t kMaxRowSize = 512;

isl_ctx* context() {
  thread_local const auto owner = [] {
    std::unique_ptr<isl_ctx, decltype(&isl_ctx_free)> made(isl_ctx_alloc(), isl_ctx_free);
    isl_options_set_on_error(made.get(), ISL_ON_ERROR_CONTINUE);
    isl_ctx_set_max_operations(made.get(), kMaxOperations);
    return made;
  }();
  return owner.get();
}

/// Affine constraints, in which every monomial is a variable.
struct Rows {
  std::vector<Expr> nonnegative;
  std::vector<Expr> zero;
};

/// The constraints as a conjunction, and the `min`, `max` and `select` that split it into cases.
class Encoding {
 public:
  void require_nonnegative(Expr row) {
    // The usual loop bounds, `max(a, b) <= i` and `i < min(c, d)`, need no cases.
    for (const Summand& summand : parts(row).summands) {
      const Polynomial& monomial = parts(summand.monomial);
      if (!monomial.atom || !monomial.has_compound_atoms || splits_ == kMaxCases) continue;
      const Occurrence occurrence(row, summand.monomial);
      if (!occurrence.needs_both_arms()) continue;
      ++splits_;
      for (const Expr& arm : monomial.atom->operands) require_nonnegative(occurrence.with(arm));
      return;
    }
    rows_.nonnegative.push_back(row);
    define_variables(row);
  }

  void require_zero(Expr row) {
    rows_.zero.push_back(row);
    define_variables(row);
  }

  void skip_row() { is_exact_ = false; }

  Answer solve() {
    isl_ctx_reset_operations(context());
    isl_ctx_reset_error(context());
    const Answer answer = search(to_set(rows_), choices_);
    return answer == Answer::Yes && !is_exact_ ? Answer::Unknown : answer;
  }

 private:
  using Set = std::unique_ptr<isl_basic_set, decltype(&isl_basic_set_free)>;
  using Cases = std::pair<Rows, Rows>;

  void define_variables(Expr expr) {
    for (const Summand& summand : parts(expr).summands) {
      const int column = static_cast<int>(columns_.size()) + 1;
      if (columns_.emplace(summand.monomial, column).second) define(summand.monomial);
    }
  }

  void define(Expr variable) {
    const std::optional<Atom>& atom = parts(variable).atom;
    if (atom && atom->kind == AtomKind::Symbol) return;
    if (atom && atom->kind != AtomKind::FloorDiv && atom->kind != AtomKind::Mod) {
      for (const Expr& operand : atom->operands) define_variables(operand);
      const auto [test, usual, rare] = as_choice(*atom);
      choices_.emplace_back(Rows{{test}, {variable - usual}}, Rows{{-1 - test}, {variable - rare}});
    } else if (atom && atom->operands[1].as_constant()) {
      define_division(variable, *atom);
    } else {
      is_exact_ = false;
    }
  }

  void define_division(Expr variable, const Atom& atom) {
    const Expr divisor = atom.operands[1];
    const Expr quotient = intern_atom({AtomKind::FloorDiv, {}, atom.operands});
    const Expr remainder = atom.operands[0] - divisor * quotient;
    if (atom.kind == AtomKind::Mod) {
      require_zero(variable - remainder);
      return;
    }
    const std::int64_t sign = divisor.constant_term() > 0 ? 1 : -1;
    require_nonnegative(sign * remainder);
    require_nonnegative(sign * (divisor - remainder) - 1);
  }

  isl_mat* to_matrix(const std::vector<Expr>& rows) const {
    const int width = static_cast<int>(columns_.size()) + 1;
    isl_mat* matrix = isl_mat_alloc(context(), rows.size(), width);
    for (int row = 0; row < std::ssize(rows); ++row) {
      std::vector<std::int64_t> entries(width);
      entries[0] = rows[row].constant_term();
      for (const auto& [coefficient, monomial] : parts(rows[row]).summands) {
        entries[columns_.at(monomial)] = coefficient;
      }
      for (int column = 0; column < width; ++column) {
        const std::int64_t entry = entries[column];
        matrix = entry == static_cast<int>(entry)
                     ? isl_mat_set_element_si(matrix, row, column, static_cast<int>(entry))
                     : isl_mat_set_element_val(matrix, row, column,
                                               isl_val_int_from_si(context(), entry));
      }
    }
    return matrix;
  }

  /// Null once the quota is spent, which isl passes through every later call.
  Set to_set(const Rows& rows) const {
    return {isl_basic_set_from_constraint_matrices(
                isl_space_set_alloc(context(), 0, columns_.size()), to_matrix(rows.zero),
                to_matrix(rows.nonnegative), isl_dim_cst, isl_dim_param, isl_dim_set, isl_dim_div),
            isl_basic_set_free};
  }

  /// Depth first, so that an empty set cuts off all the cases below it.
  Answer search(const Set& set, std::span<const Cases> open) {
    if (++cases_ > kMaxCases) return Answer::Unknown;
    const isl_bool is_empty = isl_basic_set_is_empty(set.get());
    if (is_empty == isl_bool_error || isl_ctx_last_error(context()) != isl_error_none) {
      return Answer::Unknown;
    }
    if (is_empty == isl_bool_true) return Answer::No;
    if (open.empty()) return Answer::Yes;
    for (const Rows* rows : {&open[0].first, &open[0].second}) {
      const Set part(
          isl_basic_set_intersect(isl_basic_set_copy(set.get()), to_set(*rows).release()),
          isl_basic_set_free);
      if (const Answer answer = search(part, open.subspan(1)); answer != Answer::No) return answer;
    }
    return Answer::No;
  }

  Rows rows_;
  std::vector<Cases> choices_;
  std::unordered_map<Expr, int> columns_;
  bool is_exact_ = true;
  int splits_ = 0;
  int cases_ = 0;
};

}  // namespace

Answer has_solution(std::span<const Expr> nonnegative, std::span<const Expr> zero) {
  const auto is_negative = [](Expr row) { return row.as_constant().value_or(0) < 0; };
  const auto is_never_zero = [](Expr row) {
    return row.as_constant() ? row != 0 : row.constant_term() % common_divisor(row) != 0;
  };
  if (std::ranges::any_of(nonnegative, is_negative) || std::ranges::any_of(zero, is_never_zero)) {
    return Answer::No;
  }
  try {
    Encoding encoding;
    // Equalities come first, so that the cases that decide a dependence are split first.
    for (const Expr& row : zero)
      row.size() > kMaxRowSize ? encoding.skip_row() : encoding.require_zero(row);
    for (const Expr& row : nonnegative) {
      row.size() > kMaxRowSize ? encoding.skip_row() : encoding.require_nonnegative(row);
    }
    return encoding.solve();
  } catch (const Overflow&) {
    return Answer::Unknown;
  }
}

}  // namespace levada::sym
