#pragma once

#include <cstdint>
#include <string_view>

#include "ir/program.hpp"

namespace levada::driver {

enum class Scheduling : std::uint8_t { None, ForCpu, ForDevice };

/// Which target's passes have left their mark. They cannot be run again, or undone.
Scheduling scheduling_of(const ir::Program& program);

/// A stored program as `target` takes it. Throws `Refusal` if it is scheduled for another kind.
ir::Program scheduled_for(const ir::Program& program, std::string_view target);

}  // namespace levada::driver
