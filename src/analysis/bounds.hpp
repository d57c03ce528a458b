#pragma once

#include <map>
#include <optional>

#include "ir/node.hpp"

namespace levada::analysis {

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

}  // namespace levada::analysis
