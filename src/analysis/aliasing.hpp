#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/bindings.hpp"
#include "ir/program.hpp"

namespace levada::analysis {

/// Which containers of a function may share memory.
class Aliasing {
 public:
  explicit Aliasing(const ir::Function& function);

  /// Whether they may share memory at a moment when both are in scope. This follows the flow of
  /// control, so it knows that two arrays stay apart however often they are swapped.
  bool may_overlap(ir::Container first, ir::Container second) const;
  /// The parameters and allocations whose memory `container` may be, in rising order. Memory that a
  /// callee allocated counts as `kListedArrays`. A container that is newer than this analysis is
  /// taken to be an allocation.
  std::vector<ir::Container> origins(ir::Container container) const;
  bool is_parameter(ir::Container container) const { return parameters_.contains(container); }
  /// Whether the caller may see a write to `container`, even after a failure.
  bool is_visible_to_caller(ir::Container container) const;
  /// Whether a reference to an allocation may be kept or returned.
  bool escapes(ir::Container allocation) const { return escaping_.contains(allocation); }

 private:
  void propagate(const std::vector<Binding>& bindings);
  bool have_common_origin(ir::Container first, ir::Container second) const;

  Binder binder_;
  std::set<ir::Container> parameters_;
  std::vector<std::pair<ir::Container, ir::Container>> overlapping_parameters_;
  std::map<ir::Container, std::vector<ir::Container>> origins_;
  std::set<ir::Container> escaping_;
  /// For a container, some that are in scope where it is defined and surely lie elsewhere.
  std::map<ir::Container, std::vector<ir::Container>> apart_;
};

}  // namespace levada::analysis
