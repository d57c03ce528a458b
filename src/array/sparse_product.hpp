#pragma once

#include "array/operand.hpp"

namespace levada::array {

/// A matrix as SciPy stores it. See `ir::SparseProduct` for the parts.
struct SparseMatrix {
  View starts;
  View columns;
  View blocks;
  Expr stored_rows;  ///< Counted in elements, and before any transposition.
  Expr stored_columns;
  bool transposes;
  bool conjugates;
};

/// `left @ right` in C order, with the type and rank of `right`, whose rows match. The code
/// is specialized on the shape of a block. It raises `ValueError` if `left` is malformed.
View sparse_product(Builder& builder, const SparseMatrix& left, const View& right);

}  // namespace levada::array
