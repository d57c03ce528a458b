#pragma once

#include <optional>
#include <span>
#include <vector>

#include "symbolic/facts.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::transform::dense {

/// The integer points at which each of some expressions, its rows, is at least zero.
class Domain {
 public:
  const std::vector<ir::Expr>& rows() const { return rows_; }

  /// A `min` or `max` that only means two rows is taken apart.
  [[nodiscard]] Domain with(ir::Expr row) const;
  [[nodiscard]] Domain with(const Domain& other) const;
  [[nodiscard]] Domain with(ir::Symbol index, Range range) const;
  [[nodiscard]] Domain substituted(const sym::Substitution& replacements) const;
  /// The rows that use `index`, or else the others.
  Domain on(ir::Symbol index) const;
  Domain apart_from(ir::Symbol index) const;

  /// Holds where some value of `index` is in the domain. It is exact if all slopes are -1, 0 or 1.
  Domain projected(ir::Symbol index) const;
  Domain projected(std::span<const ir::Symbol> indices) const;
  /// Nothing unless `index` is linear in each row, and has a bound on both sides.
  std::optional<Range> range(ir::Symbol index) const;
  /// A range around `index` for all values of the other `indices`.
  std::optional<Range> hull(ir::Symbol index, std::span<const ir::Symbol> indices,
                            const sym::Facts& facts) const;

  /// False means unknown.
  bool is_empty(const sym::Facts& facts) const;
  bool implies(ir::Expr row, const sym::Facts& facts) const;
  /// Without the rows that follow from the others, where `known` and `facts` hold.
  Domain pruned(const sym::Facts& facts, const Domain& known = {}) const;

  ir::Value condition() const;

 private:
  std::vector<ir::Expr> rows_;
};

}  // namespace levada::transform::dense
