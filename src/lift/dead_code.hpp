#pragma once

#include "lift/sketch.hpp"

namespace levada::lift {

/// Keeps only what bears on a store to the sketch's memory or on a `Return`.
ir::NodePtr without_dead_code(const ir::NodePtr& body, const Sketch& sketch);

}  // namespace levada::lift
