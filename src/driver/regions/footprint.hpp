#pragma once

#include <functional>
#include <vector>

#include "driver/regions/outline.hpp"

namespace levada::driver {

/// The bytes of a region's arrays, as far as the function's parameters give their extents. So it is
/// known before anything has run.
class Footprint {
 public:
  Footprint(const Outline& outline, Region region,
            const std::map<ir::Container, ir::Layout>& layouts);

  /// A `Float64` that depends on the parameters alone.
  ir::Value formula() const;
  /// What the formula gives. Throws `sym::Overflow`.
  double bytes(const std::function<std::int64_t(ir::Symbol)>& value_of) const;

 private:
  struct Array {
    int item_bytes;
    std::vector<ir::Expr> shape;
  };
  std::vector<Array> arrays_;
};

}  // namespace levada::driver
