#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::driver {

/// What computes the matrix products that loops spell out, where their sums may be reordered.
enum class Products : std::uint8_t {
  ByRuntime,
  Generated,  ///< For a runtime that has no routine for them.
};

/// Gives the normal form, which is the same for every target. Regions are cut from it, and recipes
/// start from it.
ir::Program normalize(ir::Program program, const transform::Settings& settings = {});

/// From the normal form, gives a program that the target can print.
ir::Program specialize(ir::Program program, const transform::Settings& settings = {},
                       Products products = Products::ByRuntime);

/// Both, and so every pass.
ir::Program optimize(ir::Program program, const transform::Settings& settings = {},
                     Products products = Products::ByRuntime);

}  // namespace levada::driver
