#pragma once

#include <optional>
#include <vector>

#include "transform/dense/statements.hpp"

// Statements that depend on each other in a cycle, cut into blocks in which they no longer do.
namespace levada::transform::dense {

/// Gives each iteration of each statement a stage. None must come before one of an earlier stage.
struct Staging {
  struct Staged {
    Statement statement;
    ir::Expr stage;
    /// The rows and columns of the elements that it touches, counted as stages are.
    std::vector<ir::Expr> places = {};
  };
  std::vector<Staged> statements;
  Range range;  ///< Holds all stages.
};

/// Stages by the depth of an update that reads the cycle's own results: the pivots of a
/// factorization, or the rows that a substitution has solved.
std::optional<Staging> staged_by_pivots(const Statements& cycle, const sym::Facts& facts,
                                        ir::Names& names);
/// The iterations of the stages in `block`, in pieces by whether each place is in it too.
Statements pieces_by_places(const Staging& staging, Range block, const sym::Facts& facts);

/// The iterations in which the outermost index is in `block`. Of a sum that grows with that index,
/// the terms that all of them have are a piece of their own.
Statements pieces_by_rows(const Statements& statements, Range block, const sym::Facts& facts);

}  // namespace levada::transform::dense
