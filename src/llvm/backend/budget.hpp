#pragma once

#include <span>

#include "llvm/exchange.hpp"

namespace levada::backend {

/// Declines the nests of small gain that the file has no time to compile, those with the least work
/// first. It goes by estimates, so that a build gives the same code each time.
void keep_to_budget(const exchange::Request& request, std::span<exchange::Answer> answers);

}  // namespace levada::backend
