#pragma once

#include "analysis/aliasing.hpp"
#include "transform/idioms/sums.hpp"

namespace levada::transform::idioms {

/// Whether anyone could tell, in the digits of a float64, that the float32 products of `sum` were
/// left unrounded. Nobody can where the sum is only widened on its way to a float32.
bool shows_unrounded_products(const Sum& sum, const ir::Function& function,
                              const analysis::Aliasing& aliasing);

}  // namespace levada::transform::idioms
