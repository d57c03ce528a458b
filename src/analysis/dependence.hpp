#pragma once

#include <set>
#include <vector>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "symbolic/facts.hpp"

namespace levada::analysis {

/// An access, with what holds (`>= 0`) of the inner symbols whenever it is made.
struct Site {
  Access access;
  std::vector<ir::Expr> constraints;
};

/// The accesses of a subtree to memory that exists outside it.
struct Footprint {
  explicit Footprint(ir::NodePtr subtree);

  ir::NodePtr root;
  std::vector<Site> sites;
  std::set<ir::Symbol> inner_symbols;
  std::set<ir::Container> inner_aliases;
  std::set<ir::Container> inner_allocations;
  /// Whether a reference that outlives the subtree may be pointed at one of those.
  bool may_export = false;
};

/// Answers whether two pieces of code may touch one element, at least one of them writing it. Each
/// answer errs towards "may".
class Dependences {
 public:
  /// `facts` hold at the place of both pieces.
  Dependences(const Aliasing& aliasing, sym::Facts facts)
      : aliasing_(aliasing), facts_(std::move(facts)) {}

  /// Whether these two accesses may conflict, for any values of the inner symbols.
  bool may_conflict(const Footprint& first, const Site& one, const Footprint& second,
                    const Site& other) const;

  /// Whether `first`, run for one value of `index`, may conflict with `second` run for a higher
  /// one. `index` is declared in the facts or inner to both. Accesses to `ignored` do not count.
  bool may_conflict_ahead(ir::Symbol index, const Footprint& first, const Footprint& second,
                          const std::set<ir::Container>& ignored = {}) const;

 private:
  bool may_share_memory(const Footprint& first, ir::Container one, const Footprint& second,
                        ir::Container other) const;
  bool may_meet(const Footprint& first, const Site& one, const Footprint& second, const Site& other,
                std::optional<ir::Symbol> ahead) const;

  const Aliasing& aliasing_;
  sym::Facts facts_;
};

/// Whether two iterations of a loop may conflict, other than on `ignored`. `facts` hold before it.
bool carries_dependence(const ir::Loop& loop, const Aliasing& aliasing, sym::Facts facts,
                        const std::set<ir::Container>& ignored = {});

}  // namespace levada::analysis
