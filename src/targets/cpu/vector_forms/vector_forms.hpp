#pragma once

#include <optional>
#include <string_view>

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::cpu {

/// Why the C compiler would leave a loop scalar although it holds nothing but arithmetic, stores
/// and branches.
std::optional<std::string_view> scalar_part_of(const ir::Loop& loop);

/// Where the positions in a mask serve one light map, runs that map's body as each is found.
ir::NodePtr select_without_positions(const ir::Function& function, ir::Names& names,
                                     const transform::Settings& settings);

/// Rewrites innermost loops so that all of each, or its costly part, can run in vectors.
ir::NodePtr choose_vector_forms(const ir::Function& function, ir::Names& names,
                                const transform::Settings& settings);

}  // namespace levada::cpu
