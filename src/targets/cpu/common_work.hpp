#pragma once

#include "ir/program.hpp"

namespace levada::cpu {

/// Gives the threaded loops of a time step that have about the same range one estimate of work, the
/// largest, so that all go to threads or none does. Otherwise, near the threshold, their arrays
/// would move between the processors' caches in every step.
ir::NodePtr share_work_estimates(const ir::Function& function, ir::Names& names);

}  // namespace levada::cpu
