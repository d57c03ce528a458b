#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/program.hpp"
#include "transform/dense/domain.hpp"
#include "transform/nests/strides.hpp"

// A nest as a list of statements, each with the iterations in which it runs.
namespace levada::transform::dense {

/// A loop, or one arm of a branch on indices.
struct Level {
  int id;  ///< The same for all the statements that share it.
  ir::NodePtr node;
  bool is_then = true;
};

/// A store, or a branch on data with all that is in it.
struct Statement {
  ir::NodePtr node;
  std::vector<Level> around;  ///< From the outermost.
  int position;               ///< In the text of the nest.
  std::vector<ir::Symbol> indices;
  /// It may hold more than the iterations that run, if a branch is among the levels.
  Domain domain;
  /// Rows of `domain` that have been added since, to pick some of the iterations.
  Domain limits = {};

  [[nodiscard]] Statement limited_to(const Domain& part) const;
  /// Registers included.
  std::vector<ArrayAccess> accesses() const;
  /// The conditions around it that its domain does not imply, or nothing if one uses an index.
  std::optional<ir::Value> condition(const sym::Facts& facts) const;
};
using Statements = std::vector<Statement>;

/// The variables and arrays of an iteration have a place for each, so nothing ties statements
/// together but the flow of their values.
struct FlatNest {
  Statements statements;
  std::vector<ir::Allocate> expanded;
};
/// `nest` is in plain form.
std::optional<FlatNest> flatten(const ir::NodePtr& nest, const sym::Facts& facts, ir::Names& names);

/// Narrows a question about two accesses. `later` puts an expression in the second one's indices.
struct Question {
  std::function<bool(const ArrayAccess& first, const ArrayAccess& second)> counts = nullptr;
  std::function<ir::Expr(const sym::Substitution& later)> row = nullptr;
};
/// Whether an iteration of `first` may touch an element before one of `second` does, at least one
/// of them writing it. Different containers are taken to lie apart.
bool may_precede(const Statement& first, const Statement& second, const sym::Facts& facts,
                 ir::Names& names, const Question& question = {});

/// The same for iterations with different values of `index`, which both have.
bool may_precede_apart(const Statement& first, const Statement& second, ir::Symbol index,
                       const sym::Facts& facts, ir::Names& names);

/// Whether iterations with different values of `index`, which all the statements have, may
/// conflict.
bool is_carried(const Statements& statements, ir::Symbol index, const sym::Facts& facts,
                ir::Names& names);

/// The smallest groups that can run one after the other, each as a nest of its own.
std::vector<Statements> distributed(const Statements& statements, const sym::Facts& facts,
                                    ir::Names& names);

/// Loops that run these statements in their written order, within their limits.
std::vector<ir::NodePtr> write_nest(Statements statements, const sym::Facts& facts,
                                    ir::Names& names);

}  // namespace levada::transform::dense
