#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lift/scope.hpp"

// Recovering `a[i][j]` from `a[i * n + j]`. Any split gives the same addresses. That different
// subscripts are different elements is tested at run time.
namespace levada::lift {

/// An index expression, with what is known where it is used.
struct Subscript {
  Expr expr;
  const Scope* scope;
};

struct Dimension {
  Expr stride;
  std::vector<Subscript> subscripts;  ///< One for each offset.
};

/// The slowest dimension comes first. Some may have one subscript alone.
std::vector<Dimension> dimensions_of(std::vector<Subscript> offsets);

/// A bound on all the subscripts, over the inputs. None if data decides one of them.
std::optional<Expr> extreme_of(std::span<const Subscript> subscripts, End end);

/// A low bound that is a constant wherever a plausible bet allows, since every subscript gets it.
std::optional<Expr> origin_of(std::span<const Subscript> subscripts);

}  // namespace levada::lift
