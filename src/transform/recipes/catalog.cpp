#include "transform/recipes/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/error.hpp"

namespace levada::transform {
namespace {

template <std::int64_t... values>
constexpr std::array kValues{values...};

// In the order of the passes.
constexpr auto kTransformations = std::to_array<std::string_view>({
    "recognize products",
    "expand product",
    "use own kernels",
    "use library",
    "tile sums",
    "block pivots",
    "block rows",
    "fuse loops",
    "fuse unlike loops",
    "privatize rows",
    "share matrix passes",
    "block substitutions",
    "push terms",
    "tile time",
    "pipeline sweeps",
    "skew sweeps",
    "split scatters",
    "fuse in strips",
    "sink in strips",
    "free parallel statements",
    "move maps outwards",
    "distribute",
    "interchange",
    "tile loops",
    "tile transposes",
    "jam pairs",
    "collapse nests",
    "split ranges",
    "write out windows",
    "unroll and jam",
    "jam dots",
    "jam updates",
    "fix length",
    "write out loop",
    "run in lanes",
    "use masks",
    "walk over selected",
    "compute math ahead",
    "unroll",
    "vectorize",
    "use threads",
    "thread inner loops",
    "offload",
    "stage tiles",
    "split sums",
});

// For a size, zero leaves it to be worked out from the machine and the arrays.
constexpr std::array kKnobs{
    Knob{"recognize products", "rows", kValues<0, 16, 32, 64, 128, 256, 512, 1024, 4096>},
    Knob{"tile sums", "rows", kValues<0, 2, 4, 5, 6, 8, 12, 14>},
    Knob{"tile sums", "depth", kValues<0, 32, 64, 128, 192, 256, 384, 512>},
    Knob{"block pivots", "pivots", kValues<4, 16, 24, 32, 48, 64, 96, 128>},
    Knob{"block rows", "rows", kValues<8, 16, 32, 64, 128, 256>},
    Knob{"share matrix passes", "block bytes", kValues<4096, 16384, 65536, 262144, 1048576>},
    Knob{"block substitutions", "rows", kValues<8, 16, 32, 64, 128, 256>},
    Knob{"tile time", "depth", kValues<0, 2, 4, 8, 16, 32, 64>},
    Knob{"tile time", "front bytes", kValues<0, 2048, 8192, 32768, 65536, 131072, 524288>},
    Knob{"tile time", "band", kValues<0, 16, 64, 128, 256, 512, 1024, 65536>},
    Knob{"skew sweeps", "rows", kValues<4, 8, 12, 16, 24, 32>},
    Knob{"split scatters", "chunks", kValues<0, 2, 4, 8, 16, 64>},
    Knob{"fuse in strips", "cache percent", kValues<3, 6, 12, 25, 50, 100, 400, 1600>},
    Knob{"sink in strips", "width", kValues<0, 8, 16, 32, 64, 128, 256, 512, 1024, 2048>},
    Knob{"free parallel statements", "block", kValues<16, 64, 256, 1024>},
    Knob{"move maps outwards", "width", kValues<0, 4, 8, 16, 64, 256, 512, 1024, 4096>},
    Knob{"interchange", "depth", kValues<1, 2, 3>},
    Knob{"tile loops", "first", kValues<0, 4, 8, 16, 32, 64, 128, 256, 1024>},
    Knob{"tile loops", "second", kValues<0, 8, 16, 32, 64, 128, 256, 1024, 4096>},
    Knob{"tile loops", "third", kValues<0, 16, 32, 64, 128, 256, 1024, 4096>},
    Knob{"tile transposes", "rows", kValues<0, 8, 16, 32, 64, 128, 256, 512>},
    Knob{"tile transposes", "columns", kValues<0, 4, 8, 16, 32, 64, 128, 256>},
    Knob{"jam pairs", "rows", kValues<2, 3, 4, 6, 8>},
    Knob{"unroll and jam", "factor", kValues<2, 3, 4, 6, 8>},
    Knob{"jam dots", "rows", kValues<2, 3, 4, 6, 8>},
    Knob{"jam updates", "rows", kValues<2, 4, 6, 8, 12>},
    Knob{"fix length", "length", kValues<0, 8, 16, 32, 64, 128>},
    Knob{"run in lanes", "vectors", kValues<0, 1, 2, 3, 4, 6, 8, 16>},
    Knob{"run in lanes", "whole blocks", kValues<0, 1>},
    Knob{"run in lanes", "rows", kValues<2, 3, 4, 6, 8>},
    Knob{"unroll", "factor", kValues<2, 4, 8>},
    Knob{"vectorize", "abreast", kValues<0, 1, 2, 4, 8>},
    Knob{"use threads", "dynamic", kValues<0, 1>},
    Knob{"use threads", "always", kValues<0, 1>},
    Knob{"use threads", "chunks", kValues<0, 4, 16, 64>},
    Knob{"offload", "always", kValues<0, 1>},
    Knob{"stage tiles", "side", kValues<8, 16, 32, 48, 64>},
};

}  // namespace

std::span<const std::string_view> transformations() { return kTransformations; }

std::span<const Knob> knobs() { return kKnobs; }

const Knob* find_knob(std::string_view transformation, std::string_view name) {
  const auto* const found = std::ranges::find_if(kKnobs, [&](const Knob& each) {
    return each.transformation == transformation && each.name == name;
  });
  return found == kKnobs.end() ? nullptr : found;
}

const Knob& knob(std::string_view transformation, std::string_view name) {
  if (const Knob* found = find_knob(transformation, name)) return *found;
  throw InternalError(fmt::format("the catalog lacks \"{}\" of \"{}\"", name, transformation));
}

}  // namespace levada::transform
