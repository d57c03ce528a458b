#pragma once

#include "ir/program.hpp"
#include "transform/dense/shelf.hpp"
#include "transform/remarks.hpp"

namespace levada::transform {

/// Gives nests of dense linear algebra a version for large sizes, in which each element gets its
/// updates in the written order. Products become register-tiled kernels, which go on `shelf`.
/// Factorizations and substitutions go a block at a time, so that most of their work is products.
ir::NodePtr tile_sums(const ir::Function& function, ir::Names& names, const Settings& settings,
                      Shelf& shelf);

}  // namespace levada::transform
