#pragma once

#include "lift/sketch.hpp"

namespace levada::lift {

/// Gives the stores to `Sketch::errors` their meaning: the last that is not zero counts. Wherever
/// it can, it does so by updates whose order is free, so that they keep no loop from threads.
ir::NodePtr with_errors_combined(Sketch& sketch);

}  // namespace levada::lift
