#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/program.hpp"
#include "targets/regions/terms.hpp"

namespace levada::regions {

/// The arrays of a function, as a walk through it has last seen them defined.
class Arrays {
 public:
  explicit Arrays(const ir::Function& function);

  /// To be called for each node, in the order of the text.
  void note(const ir::NodePtr& node);
  const ir::Layout& layout(ir::Container array) const { return layouts_.at(array); }
  /// Null for a parameter.
  const ir::Node* definition(ir::Container array) const;
  /// Whether it has data that is worth counting, as a register or a stack array has not.
  bool is_counted(ir::Container array) const;

  /// The element that an access names, or without subscripts, any of the array.
  Term term_for(ir::Container array, const std::vector<ir::Expr>* subscripts, bool writes) const;
  /// The elements of the arrays that `node` itself reads and writes.
  Terms touched_by(const ir::Node& node) const;

 private:
  std::map<ir::Container, ir::Layout> layouts_;
  std::map<ir::Container, ir::NodePtr> definitions_;
};

/// One buffer's part in a run of a region. All is in bytes.
struct Share {
  /// If set, others may overlap it: it lies `offset` from this array's first element on.
  std::optional<ir::Container> array = {};
  ir::Expr offset = 0;
  ir::Expr span = 0;
  ir::Expr read = 0;
  ir::Expr written = 0;
};

/// What a region reports after each run. See `levada_runtime::leave_region`.
struct Totals {
  ir::Expr single_flops = 0;
  ir::Expr double_flops = 0;
  ir::Expr doubtful_bytes = 0;
  std::vector<Share> shares = {};
  bool has_all_flops = true;
};

/// Sums the terms of `region` by buffer. No buffer counts for more than the box that bounds its
/// subscripts, and those that the region allocates count for nothing.
Totals totals_of(const ir::NodePtr& region, const Terms& terms, const Arrays& arrays);

}  // namespace levada::regions
