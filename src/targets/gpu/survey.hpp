#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ir/node.hpp"
#include "transform/nests/strides.hpp"

// Questions about code for a device, which both the passes and the printer ask.
namespace levada::gpu {

bool is_kernel(const ir::Node& node);
/// A `Map` or a `Reduce` with more iterations than are written out.
bool is_wide(const ir::Node& node);

struct Usage {
  bool reads = false;
  bool writes = false;
};
/// The containers from outside `root` whose data it uses, by whatever name. For a `Reference`, that
/// is the data of the arrays that it leads to.
std::map<ir::Container, Usage> outer_usage(const ir::NodePtr& root);

/// Bounds on what varies within some code, in terms of what is known before it.
class Bounds {
 public:
  explicit Bounds(const ir::NodePtr& root);

  bool varies(ir::Expr expr) const;
  std::optional<ir::Expr> most(ir::Expr expr) const { return extreme(expr, true); }
  /// The most iterations of a loop, or a guess if data decide.
  ir::Expr trips(const ir::Loop& loop) const;

 private:
  struct Range {
    ir::Expr low;
    ir::Expr high;
    bool operator==(const Range&) const = default;
  };
  std::optional<ir::Expr> extreme(ir::Expr expr, bool is_upper) const;
  std::optional<ir::Expr> extreme(const sym::Atom& atom, bool is_upper) const;

  std::map<ir::Symbol, std::optional<Range>> inner_;
};

/// Whether neighboring iterations of `loop` are mostly far apart in memory, so that neighboring
/// threads had better share one of them.
bool favors_teams(const ir::Loop& loop, const transform::Layouts& layouts);

}  // namespace levada::gpu
