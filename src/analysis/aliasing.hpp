#pragma once

#include <map>
#include <set>

#include "ir/program.hpp"

namespace levada::analysis {

/// Which containers of a function may share memory, wherever both are in scope.
class Aliasing {
 public:
  explicit Aliasing(const ir::Function& function);

  /// True of a container and itself.
  bool may_overlap(ir::Container first, ir::Container second) const;
  /// The others that `container` may overlap.
  const std::set<ir::Container>& partners(ir::Container container) const;
  /// The parameters and allocations whose memory `container` may be. Memory that a callee
  /// allocated counts as the `Call`'s result container.
  const std::set<ir::Container>& origins(ir::Container container) const;

 private:
  friend class AliasTracker;
  std::map<ir::Container, std::set<ir::Container>> partners_;
  std::map<ir::Container, std::set<ir::Container>> origins_;
};

}  // namespace levada::analysis
