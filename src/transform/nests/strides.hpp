#pragma once

#include <map>
#include <set>
#include <vector>

#include "ir/node.hpp"

// How the accesses of a nest move through memory.
namespace levada::transform {

using Layouts = std::map<ir::Container, ir::Layout>;

struct ArrayAccess {
  ir::Memlet element;
  bool writes;
  bool operator==(const ArrayAccess&) const = default;
};
/// The distinct elements of arrays that `nodes` read or write.
std::vector<ArrayAccess> array_accesses(const std::vector<ir::NodePtr>& nodes);

enum class Pace : std::uint8_t {
  Still,
  Unit,
  Near,  ///< A cache line serves several steps.
  Far,
};

/// What one step of a loop does to the accesses in it.
class Motion {
 public:
  Motion(const ir::Loop& loop, const Layouts& layouts);

  /// The distance in elements. A subscript that is not linear in the index counts as moving by one,
  /// and an array without a known layout as still.
  ir::Expr step(const ir::Memlet& element) const;
  Pace pace(const ir::Memlet& element) const;

 private:
  ir::Symbol index_;
  std::set<ir::Symbol> followers_;  ///< The `Let`s that depend on the index.
  const Layouts& layouts_;
};

/// What some accesses cost in an innermost loop, in loads of consecutive elements.
struct Traffic {
  double far = 0;
  double all = 0;

  void add(Pace pace, bool writes, double times = 1);
};

}  // namespace levada::transform
