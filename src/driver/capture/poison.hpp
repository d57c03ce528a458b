#pragma once

#include <set>

#include "driver/scaffold.hpp"

namespace levada::driver {

/// Fills with the mark of an unwritten element each array that may be saved before all of it has
/// been written: those in `saved`, those that escape, and what is copied into them. A replay can
/// then leave such elements out.
/// Adds their types to `marked`.
ir::NodePtr poison_allocations(const ir::Function& function, const std::set<ir::Container>& saved,
                               const Scaffold& make, std::set<ir::DType>& marked);

}  // namespace levada::driver
