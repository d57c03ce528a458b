#pragma once

#include <optional>
#include <vector>

#include "lift/writer.hpp"

namespace levada::lift {

/// Something that a loop carries from one iteration to the next.
struct Variable {
  ir::Memlet home;
  bool owns_home;  ///< Else that is the register of a variable of an outer loop.
  bool is_index;   ///< Its values are index expressions.
  /// The type that it has in memory, in case it is only a copy of an element.
  std::optional<ir::DType> stored_as;
  ir::Value initial;
  ir::Value current;  ///< A symbol.
  ir::Value next;
  /// What it is at the top of each iteration, if it need not be carried.
  std::optional<ir::Value> formula = std::nullopt;
};

/// Finds the variables that are functions of the loop's index, and those that LLVM has made of
/// loads from earlier iterations. Both would keep the loop in order for nothing. `body` is
/// complete, and `before` is what leads up to the loop. Gives the formulas that are index
/// expressions.
sym::Substitution solve_recurrences(std::vector<Variable>& variables, Symbol index, Expr begin,
                                    const Frame& before, const Scope& at_top, const Frame& body,
                                    const Writer& writer, const Sketch& sketch);

}  // namespace levada::lift
