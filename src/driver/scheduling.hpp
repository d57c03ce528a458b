#pragma once

#include <cstdint>

#include "ir/program.hpp"

namespace levada::driver {

enum class Scheduling : std::uint8_t { None, ForCpu, ForDevice };

/// Which target's passes have left their mark. They cannot be run again, or undone.
Scheduling scheduling_of(const ir::Program& program);

}  // namespace levada::driver
