#pragma once

#include "lift/sketch.hpp"

namespace levada::lift {

/// LLVM turns `for` into `do`, puts a test before it, and moves code in under that test. This gives
/// back plain loops. A test of inputs becomes a bet that the loop is not empty. Any other goes if
/// empty loops would do just what its other branch does.
ir::NodePtr without_loop_guards(Sketch& sketch);

}  // namespace levada::lift
