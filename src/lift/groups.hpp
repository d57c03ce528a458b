#pragma once

#include <vector>

#include "lift/visit.hpp"

namespace levada::lift {

using Group = std::vector<const Access*>;

/// The accesses that belong to one array each. Those of different groups are expected to stay
/// apart, which the guard tests. Throws `Unliftable` where they plainly do not.
std::vector<Group> groups_of(const std::vector<Access>& accesses, const ir::NodePtr& body,
                             const Sketch& sketch);

/// The rotation that `base` takes turns in, or null.
const Rotation* rotation_of(BaseId base, const Sketch& sketch);

}  // namespace levada::lift
