#pragma once

#include <set>

#include "analysis/dependence.hpp"
#include "ir/program.hpp"

namespace levada::transform {

/// Whether `node` is a loop of modest size, with plain contents and bounds that cannot overflow,
/// whose schedule no pass has chosen. `facts` hold before it.
bool is_reshapeable(const ir::NodePtr& node, const sym::Facts& facts);

/// Which parts of different iterations of a plain loop may change places. Each iteration is taken
/// to keep its own copy of what the body defines.
class Ordering {
 public:
  /// `facts` hold before `node`.
  Ordering(ir::NodePtr node, const analysis::Aliasing& aliasing, sym::Facts facts,
           ir::Names& names);

  /// The same questions about parts of the body of `inner`, at one value of its index.
  Ordering within(const ir::Loop& inner) const;

  /// Whether `expr` is the same for all iterations.
  bool is_invariant(ir::Expr expr) const;
  bool is_invariant(const ir::Value& value) const;

  /// Whether `part` may run ahead of what earlier iterations do in `passed`.
  bool can_overtake(const ir::NodePtr& part, const ir::NodePtr& passed) const;
  /// Whether `part` may run in the order of `index`, which belongs to a loop in it.
  bool can_follow(const ir::NodePtr& part, ir::Symbol index) const;
  /// Whether in `part`, different iterations meet only at equal values of `index`.
  bool keeps_apart(const ir::NodePtr& part, ir::Symbol index) const;

 private:
  analysis::Footprint footprint(const ir::NodePtr& part) const;
  /// That of `part` in all the iterations after the present one.
  analysis::Footprint later_footprint(const ir::NodePtr& part) const;

  ir::NodePtr node_;
  const analysis::Aliasing& aliasing_;
  sym::Facts facts_;  ///< Inside the loop.
  ir::Symbol later_;
  std::set<ir::Symbol> varying_;
  std::set<ir::Container> own_;
};

}  // namespace levada::transform
