#pragma once

#include <optional>
#include <vector>

#include "transform/dense/statements.hpp"

// Statements that update each element again and again, as the sums of a product do.
namespace levada::transform::dense {

bool fills_vectors(ir::DType dtype);

/// What the target holds after `store`. With `reorder`, the products that it gains are fused.
ir::Value updated_value(const ir::Store& store, bool reorder);

/// The one index along which `statement` updates the same element, if each of its other indices
/// picks another element.
std::optional<ir::Symbol> depth_of(const Statement& statement);

/// `target(row, column) = value`, for each `depth` in rising order. `value` is a cheap function of
/// the target, of factors on the left, which are the same along a row, and of factors on the right,
/// which are the same down a column.
struct Update {
  ir::NodePtr store;
  ir::Symbol row;
  ir::Symbol column;
  ir::Symbol depth;
  /// Exactly the iterations that run, if `condition` holds. A row has two unit slopes at most.
  Domain domain;
  ir::Value condition;
  std::vector<ir::Value> left = {};
  std::vector<ir::Value> right = {};
  int operations = 0;  ///< Those that are done for each of the three indices.

  const ir::Memlet& target() const { return store->as<ir::Store>()->target; }
  std::vector<ir::Symbol> indices() const { return {row, column, depth}; }
};

/// Nothing unless the factors can be read ahead: those on the left before any update, and those on
/// the right before the updates of their column and depth. With `reorder`, products are fused.
std::optional<Update> as_update(const Statement& statement, const Layouts& layouts,
                                const sym::Facts& facts, ir::Names& names, bool reorder);

/// One update for two that are independent, if they differ only in adjoining domains.
std::optional<Update> joined(const Update& first, const Update& second, const sym::Facts& facts);

}  // namespace levada::transform::dense
