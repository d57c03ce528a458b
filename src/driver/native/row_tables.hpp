#pragma once

#include <set>

#include "ir/program.hpp"

namespace levada::driver {

/// Has an optimized nest find the rows of its arrays in tables, as runtime/native/nest.h describes.
/// Those are the arrays that have parameters for their leading strides, and that it takes only
/// element by element. Gives them.
std::set<ir::Container> use_row_tables(ir::Program& program);

}  // namespace levada::driver
