#pragma once

#include <span>

#include "symbolic/expr.hpp"
#include "symbolic/facts.hpp"

namespace levada::sym {

/// Whether some integer values of the symbols make all of `nonnegative` at least zero and all of
/// `zero` zero. isl decides, under an operation quota. A part that is not quasi-affine stands for
/// an arbitrary integer (the same one wherever it occurs), and then only `No` and `Unknown` are
/// answered.
Answer has_solution(std::span<const Expr> nonnegative, std::span<const Expr> zero);

}  // namespace levada::sym
