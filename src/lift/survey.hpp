#pragma once

#include "lift/arrays.hpp"

namespace levada::lift {

/// The part of the sketch's body that finds the wanted ends, and returns them in order. It writes
/// no memory. Throws `Unliftable` if it would have to read what the nest writes.
ir::NodePtr survey_for(const std::vector<Wanted>& wanted, Sketch& sketch);

}  // namespace levada::lift
