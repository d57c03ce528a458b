#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform {

/// What is asked about the function around a loop. The costly parts are found on first use.
class Surroundings {
 public:
  Surroundings(const ir::Function& function, ir::Names& fresh_names);

  const analysis::Aliasing& aliasing();
  bool may_overlap(ir::Container container, const std::set<ir::Container>& others);
  /// Whether two iterations may conflict on anything but registers.
  bool shares_elements(const ir::Loop& loop, const sym::Facts& facts);
  /// A container that is newer than this is a register if it has no subscripts.
  bool is_register(const ir::Memlet& memlet) const;
  /// Whether the element exists, so that it may be read where the program would not. An array
  /// that is opened or aliased must be known to be in use.
  bool surely_exists(const ir::Memlet& memlet, bool is_in_use, const sym::Facts& facts) const;

  ir::Names& names;

 private:
  const ir::Function& function_;
  std::optional<analysis::Aliasing> aliasing_;
  std::map<ir::Container, ir::Layout> layouts_;
  std::set<ir::Container> in_memory_;
  std::set<ir::Container> derived_;
};

/// The body of a loop with its branches turned into masks. Each operation and each load has a `Let`
/// of its own, which equal ones share, and variables have become symbols. An `IfElse` is left only
/// around a single store, or a load that might be out of bounds.
struct FlatBody {
  std::vector<ir::NodePtr> nodes;
  std::map<ir::Symbol, ir::Value> definitions;

  /// A register from outside that the body assigns. `nodes` leave it unwritten.
  struct Carried {
    ir::Value before;
    ir::Value after;
  };
  std::map<ir::Container, Carried> carried;

  /// The `Let`s that the body computed only under some condition.
  std::set<ir::Symbol> speculated;
  /// The loads that are known to be in bounds only because the iteration gets to them.
  std::set<ir::Symbol> unproved;
  /// Whether such a load, or such a store, comes after a check.
  bool leans_on_checks = false;
  /// Whether there are only `Let`s, stores and checks. If not, this is for reading, not for
  /// running.
  bool is_plain = true;

  /// The definition of `value`, if that is a symbol of this body and computes `op`.
  const ir::Tasklet* tasklet(const ir::Value& value, ir::Op op) const;
  /// The `Let`s that `roots` need, in order.
  std::vector<ir::NodePtr> slice(const std::vector<ir::Value>& roots) const;
  /// `seeds`, and every symbol that is computed from one.
  std::set<ir::Symbol> downstream(std::set<ir::Symbol> seeds) const;
  /// `nodes`, and then the stores to the carried registers.
  std::vector<ir::NodePtr> with_carried_stores(ir::Names& names) const;
};

/// Nothing if the body is very long or jumps out of the loop. `facts` hold before the loop.
std::optional<FlatBody> flatten(const ir::NodePtr& loop, const sym::Facts& facts,
                                Surroundings& around);

}  // namespace levada::transform
