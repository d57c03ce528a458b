#pragma once

#include <optional>
#include <vector>

#include "transform/dense/statements.hpp"
#include "transform/remarks.hpp"

// Statements that take each column of some matrices through many updates, and no two columns
// together, as when reflections are applied or a triangular system is solved for many vectors.
namespace levada::transform::dense {

/// A rectangle of an array that is worked on in a copy.
struct Patch {
  ir::Memlet element;  ///< At `row` and `column`.
  ir::Symbol row;
  Range rows;
  ir::Symbol column;
  Range columns;
  ir::Value is_touched;  ///< Then all of it is, and otherwise none.
  bool is_written;
  bool is_contiguous;  ///< Along its rows.
  ir::Container copy;
};

struct Panel {
  /// They use the copies of the patches, each indexed by a place in `rows` and then by a column.
  Statements statements;
  Statement deepest;
  ir::Symbol column;  ///< In place of each statement's own index for it.
  Range columns;
  std::vector<Patch> by_column;
  std::vector<Patch> shared;  ///< Those that would be read with a stride. Columns count from zero.
};

std::optional<Panel> as_panel(const Statements& group, const Layouts& layouts,
                              const sym::Facts& facts, ir::Names& names);

/// Finished code that copies a few vectors of columns at a time, and runs the statements on those.
std::vector<ir::NodePtr> write_panels(const Panel& panel, const ir::Node& site,
                                      const sym::Facts& facts, ir::Names& names,
                                      const Settings& settings);

}  // namespace levada::transform::dense
