#pragma once

#include <optional>
#include <string_view>

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::cpu {

/// Where the number of chunks follows from the work of a loop, the smallest has this many.
inline constexpr int kFewestChunks = 4;

/// Why a parallel loop cannot use vector units, in words for the user.
std::optional<std::string_view> obstacle_to_vectors(const ir::Loop& loop);

/// Gives the outermost parallel loops to threads and the innermost to vector units.
ir::NodePtr schedule_loops(const ir::Function& function, ir::Names& names,
                           const transform::Settings& settings = {});

}  // namespace levada::cpu
