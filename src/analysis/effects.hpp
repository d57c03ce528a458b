#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "ir/program.hpp"

namespace levada::analysis {

/// Stands for every array that a reference in a list may point at. A callee can reach those through
/// its arguments, so a `Call` that passes any memory reads and writes this too. It has no layout.
inline constexpr ir::Container kListedArrays{UINT32_MAX, ir::DType::Reference};

/// One read or write of a container.
struct Access {
  ir::Container container;
  /// Null where any element may be touched. It points into the node that was visited.
  const std::vector<ir::Expr>* subscripts = nullptr;
  bool writes = false;
  std::optional<ir::Op> combine = std::nullopt;
};

/// Visits the accesses of `node` itself, its children's aside. Taking an address is none.
void for_each_access(const ir::Node& node, const std::function<void(const Access&)>& visit);

/// Visits the containers whose address `node` itself takes, so that they may be reached by another
/// name or by a library.
void for_each_address_taken(const ir::Node& node, const std::function<void(ir::Container)>& visit);

/// What running a whole subtree may do.
struct Effects {
  std::set<ir::Container> reads;
  std::set<ir::Container> writes;
  std::set<ir::Container> addressed;
  std::set<ir::Container> defined;
  bool may_fail = false;  ///< For any cause but a lack of memory.
  /// Also set by an observable routine, which pins order as a jump does.
  bool may_jump_out = false;
  bool has_loop = false;

  bool touches(ir::Container container) const {
    return reads.contains(container) || writes.contains(container) || addressed.contains(container);
  }
};

Effects effects_of(const ir::NodePtr& root);

/// The symbols that `root` uses, wherever they are defined.
std::set<ir::Symbol> symbols_used_in(const ir::NodePtr& root);
/// The indices of the loops in `root`, and the symbols of its `Let`s.
std::set<ir::Symbol> symbols_defined_in(const ir::NodePtr& root);
/// Those of its `Let`s alone.
std::set<ir::Symbol> lets_in(const ir::NodePtr& root);

/// The entry function's array parameters that a run may write.
std::vector<ir::Container> written_parameters(const ir::Program& program);

}  // namespace levada::analysis
