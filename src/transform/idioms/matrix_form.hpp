#pragma once

#include <optional>
#include <vector>

#include "transform/idioms/sums.hpp"

// The loops of a sum, read as the rows, columns and depth of a matrix product.
namespace levada::transform::idioms {

/// One loop of the nest. The factors are written in terms of `symbol`, which is the loop's index
/// plus `shift`, so that `x[i:]` and `range(i, n)` look alike. At most one of its bounds depends on
/// the outermost index, and linearly.
struct Axis {
  ir::NodePtr loop;
  ir::Symbol symbol;
  ir::Expr shift;
  ir::Expr begin;
  ir::Expr end;

  ir::Expr extent() const { return end - begin; }
};
using Axes = std::vector<Axis>;

/// Each left factor depends on rows and depth alone, and each right one on depth and columns.
struct MatrixForm {
  Sum sum;
  Axes rows;  ///< The first is the outermost loop of the nest, and has no shift.
  Axes columns;
  Axes depth;
  std::vector<Factors> products;
  /// Whether the range of the one axis of that kind changes from row to row.
  bool has_ragged_columns = false;
  bool has_ragged_depth = false;
};

/// `sum.around` is not empty.
std::optional<MatrixForm> as_matrix_form(const Sum& sum, ir::Names& names);

/// The rectangular product that serves the iterations from `first` to just below `last` of the
/// outermost loop. It has the columns that any of them needs, and the terms that all of them take.
MatrixForm panel_of(MatrixForm form, ir::Expr first, ir::Expr last);

/// A nest that does the work of `sum` alone, with the loops that it runs over innermost.
std::optional<ir::NodePtr> with_terms_innermost(const Sum& sum, const sym::Facts& facts,
                                                ir::Names& names);

}  // namespace levada::transform::idioms
