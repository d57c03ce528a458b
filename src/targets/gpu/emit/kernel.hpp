#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/aliasing.hpp"
#include "codegen/printer.hpp"
#include "transform/nests/strides.hpp"

namespace levada::gpu {

/// The bytes of scratch memory that a kernel's own arrays take.
struct Scratch {
  ir::Expr bytes = 0;
  /// The same as a `Float64`, which cannot wrap.
  ir::Value rough_bytes = ir::floating(0, ir::DType::Float64);
};

/// A kernel's text, and what the host must pass it. See `levada_kernel`.
struct Kernel {
  std::string source;
  std::vector<ir::Container> arrays;
  std::vector<ir::Value> scalars;
  std::vector<ir::Accumulator> results;
  std::vector<codegen::FailureSite> failures;
  int flags = 0;
  std::vector<ir::Expr> items;  ///< Along each axis of the grid, from x on.
  ir::Expr team_trips = 0;
  Scratch for_team;
  Scratch for_lane;
};

/// What is known of the function that a kernel is in.
struct Surroundings {
  explicit Surroundings(const ir::Function& function);

  analysis::Aliasing aliasing;
  transform::Layouts layouts;
};

/// `host` is at the place of `nest`, whose outer loop has a spread.
Kernel write_kernel(const codegen::Printer& host, const ir::NodePtr& nest,
                    const Surroundings& surroundings);

}  // namespace levada::gpu
