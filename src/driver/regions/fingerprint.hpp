#pragma once

#include <map>
#include <span>
#include <string>

#include "ir/program.hpp"

namespace levada::driver {

/// A digest of what decides how a region is best compiled: its loops, operations, types and access
/// patterns. Names, sizes, the values of floats and the scalar code between the loops do not count,
/// so a region has the same one in its function and cut out.
std::string fingerprint(std::span<const ir::NodePtr> nodes,
                        const std::map<ir::Container, ir::Layout>& layouts);

/// Of a whole entry function in normal form.
std::string fingerprint(const ir::Function& entry);

}  // namespace levada::driver
