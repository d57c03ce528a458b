#pragma once

#include <set>

#include "ir/node.hpp"

namespace levada::transform {

/// Whether `value` is a call of a real function of libm, whose vector version rounds differently.
bool calls_math(const ir::Value& value);
/// Whether such a call occurs anywhere under `root`.
bool has_math(const ir::NodePtr& root);

/// How values change from one iteration of a loop to the next. It bears on speed alone, and so
/// takes containers with different names to be apart.
class Variation {
 public:
  explicit Variation(const ir::Loop& loop);

  /// Takes in a `Let` that the loop's body did not have.
  void learn(const ir::Let& let);
  bool varies(const ir::Value& value) const;
  /// Whether the element moves by uneven steps, as in a gather or a scatter.
  bool is_scattered(const ir::Memlet& memlet) const;

 private:
  bool is_uneven(ir::Expr expr) const;

  std::set<ir::Container> written_;
  std::set<ir::Symbol> varying_;
  std::set<ir::Symbol> uneven_;
};

}  // namespace levada::transform
