#include "symbolic/polyhedral.hpp"

namespace levada::sym {

// This keeps the real one out of the plugin, where it would call LLVM's isl in the place of ours.
Answer has_solution(std::span<const Expr> /*nonnegative*/, std::span<const Expr> /*zero*/) {
  return Answer::Unknown;
}

}  // namespace levada::sym
