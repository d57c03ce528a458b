#pragma once

#include "lift/sketch.hpp"

namespace levada::lift {

/// A loop over all `n * m` elements of an array that others take by rows becomes a nest, as does a
/// `memcpy` of it. The array then has two subscripts everywhere.
ir::NodePtr with_flat_loops_nested(Sketch& sketch);

}  // namespace levada::lift
