#pragma once

#include <filesystem>
#include <span>

#include "llvm/exchange.hpp"

namespace levada::backend {

/// Has clang turn each unit in `folder` from C into optimized bitcode. An answer whose units it
/// cannot compile gets a cause in their place.
void compile_units(const std::filesystem::path& folder, const exchange::Request& request,
                   std::span<exchange::Answer> answers);

}  // namespace levada::backend
