#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "analysis/aliasing.hpp"
#include "transform/strips/links.hpp"

namespace levada::transform {

/// For the strip from `low` to just below `high`: `[scale * low + first, scale * high + last)`.
struct Reach {
  std::int64_t scale = 1;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

struct Halos {
  std::vector<Reach> links;                    ///< The values of each link's index.
  std::map<ir::Container, Reach> temporaries;  ///< The rows that a strip keeps of each.
};

/// What each strip must compute so as to need no other, if there is a way. `links` are in reverse
/// order. Each strip gets its own `temporaries`, while a row of any other array that is written
/// belongs to one strip alone.
std::optional<Halos> find_halos(std::span<const Link> links,
                                const std::set<ir::Container>& temporaries,
                                const analysis::Aliasing& aliasing);

/// Whether the link has a result that outlives the strip.
bool has_output(const Link& link, const std::set<ir::Container>& temporaries);

}  // namespace levada::transform
