#pragma once

#include <map>
#include <optional>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"

namespace levada::analysis {

/// What of each container optimized code may touch, beyond what the program touches as written.
/// An alias or a run-time array has the least reach of the parameters that it may be a part of.
/// Allocations, and containers that are newer than this analysis, are `Whole`.
class Reaches {
 public:
  explicit Reaches(const ir::Function& function);

  ir::Reach of(ir::Container container) const;
  /// Whether an element within its layout may be read where the program would not read it.
  bool may_read_any(ir::Container container) const { return of(container) != ir::Reach::AsWritten; }
  /// Whether such an element may also be written, with the value that it has.
  bool may_rewrite_any(ir::Container container) const { return of(container) == ir::Reach::Whole; }

 private:
  std::map<ir::Container, ir::Reach> limited_;  ///< The parameters that are not `Whole`.
  std::optional<Aliasing> aliasing_;            ///< Only if there are some.
};

}  // namespace levada::analysis
