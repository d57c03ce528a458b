#pragma once

#include <map>
#include <set>

#include "ir/program.hpp"

namespace levada::regions {

/// Where the symbols and registers of a function get their values.
class Origins {
 public:
  explicit Origins(const ir::NodePtr& body);

  /// Whether its value comes from an array's elements, and not from counting.
  bool is_looked_up(ir::Symbol symbol) const {
    return looked_up_.contains(static_cast<std::uint32_t>(symbol));
  }

 private:
  friend class Motion;

  /// A symbol may have several definitions, in disjoint scopes.
  std::multimap<ir::Symbol, ir::NodePtr> definitions_;
  std::set<std::uint32_t> looked_up_;  ///< The ids of symbols and of registers.
};

/// What changes from one iteration of a loop to the next.
class Motion {
 public:
  Motion(const ir::NodePtr& loop, const Origins& origins);

  /// Whether all the symbols of `expr` are in scope before the loop.
  bool is_outer(ir::Expr expr) const;
  /// The index of an inner loop moves if both ends of its range do. Other ranges nest.
  bool moves(ir::Expr expr);
  /// Whether it moves to single places that are looked up. A run from such a place is no jump.
  bool jumps(ir::Expr expr);
  bool defines(ir::Container container) const { return defined_.contains(container); }

 private:
  bool moves(ir::Symbol symbol);
  bool moves(const ir::Value& value);

  const Origins& origins_;
  std::set<ir::Symbol> inner_;
  std::set<ir::Symbol> inner_indices_;
  std::set<ir::Container> written_;
  std::set<ir::Container> defined_;
  std::map<ir::Symbol, bool> answers_;
};

}  // namespace levada::regions
