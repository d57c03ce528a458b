#include "transform/strips/halos.hpp"

#include <algorithm>
#include <numeric>

#include "transform/motion.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// The scale of the last link, so that earlier ones can be on coarser grids.
constexpr std::int64_t kFirstScale = 48;
constexpr std::int64_t kMaxScale = 64 * kFirstScale;
constexpr std::int64_t kMaxHalo = 32;

std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return dividend / divisor + (dividend % divisor > 0 ? 1 : 0);
}

Reach rows_of(const RowAccess& access, const Reach& indices) {
  return {access.step * indices.scale, access.step * indices.first + access.offset,
          access.step * (indices.last - 1) + access.offset + 1};
}

/// The indices at which `access` falls within `rows`.
std::optional<Reach> indices_of(const RowAccess& access, const Reach& rows) {
  if (rows.scale % access.step != 0) return std::nullopt;
  return Reach{rows.scale / access.step, divide_up(rows.first - access.offset, access.step),
               divide_up(rows.last - access.offset, access.step)};
}

bool widen(std::optional<Reach>& reach, const Reach& more) {
  if (!reach) reach = more;
  reach->first = std::min(reach->first, more.first);
  reach->last = std::max(reach->last, more.last);
  return reach->scale == more.scale;
}

/// Works from the last link to the first.
class HaloFinder {
 public:
  HaloFinder(std::span<const Link> links, const std::set<Container>& temporaries)
      : links_(links), temporaries_(temporaries) {
    for (const Link& link : links) {
      for (const RowAccess& access : link.accesses) {
        touched_.insert(access.container);
        if (access.writes) written_.insert(access.container);
      }
    }
  }

  bool names_tell_arrays_apart(const analysis::Aliasing& aliasing) const {
    std::set<Container> accumulators;
    for (const Link& link : links_) {
      for (const auto& [variable, combiner] : link.accumulators) {
        if (touched_.contains(variable) || !accumulators.insert(variable).second) return false;
      }
    }
    return std::ranges::none_of(written_, [&](Container one) {
      return !temporaries_.contains(one) && std::ranges::any_of(touched_, [&](Container other) {
        return one != other && aliasing.may_overlap(one, other);
      });
    });
  }

  std::optional<Halos> run() {
    Halos halos;
    for (const Link& link : links_) {
      const auto indices = indices_for(link);
      if (!indices || indices->scale > kMaxScale || !note_accesses(link, *indices))
        return std::nullopt;
      const bool is_repeated = indices->last > indices->first;
      if (is_repeated && !is_reproducible(link.node)) return std::nullopt;
      halos.links.push_back(*indices);
    }
    for (const Container array : written_) {
      const Reach& rows = *rows_[array];
      const bool is_private = temporaries_.contains(array);
      if (rows.last - rows.first > (is_private ? kMaxHalo : 0)) return std::nullopt;
      if (is_private) halos.temporaries.emplace(array, rows);
    }
    std::int64_t unit = 0;
    for (const Reach& reach : halos.links) unit = std::gcd(unit, reach.scale);
    for (Reach& reach : halos.links) reach.scale /= unit;
    for (auto& [array, reach] : halos.temporaries) reach.scale /= unit;
    return halos;
  }

 private:
  std::optional<Reach> indices_for(const Link& link) {
    std::optional<Reach> indices;
    for (const RowAccess& access : link.accesses) {
      if (!access.writes || !needed_[access.container]) continue;
      const auto wanted = indices_of(access, *needed_[access.container]);
      if (!wanted || !widen(indices, *wanted)) return std::nullopt;
    }
    if (!indices) return in_line_with_others(link);
    indices->last = std::max(indices->last, indices->first);
    const bool is_once = indices->first == indices->last;
    return is_once || !has_output(link, temporaries_) ? indices : std::nullopt;
  }

  /// Nothing asks for more than each index once, so the link can start where its arrays do.
  Reach in_line_with_others(const Link& link) {
    Reach best{kFirstScale, 0, 0};
    int best_rank = 0;
    for (const RowAccess& access : link.accesses) {
      const std::optional<Reach>& rows = rows_[access.container];
      if (!rows || access.step == 0) continue;
      const auto indices = indices_of(access, *rows);
      const int rank = temporaries_.contains(access.container) ? 2
                       : written_.contains(access.container)   ? 3
                                                               : 1;
      if (!indices || rank < best_rank) continue;
      const std::int64_t first =
          rank > best_rank ? indices->first : std::max(best.first, indices->first);
      best = {indices->scale, first, first};
      best_rank = rank;
    }
    return best;
  }

  bool note_accesses(const Link& link, const Reach& indices) {
    return std::ranges::all_of(link.accesses, [&](const RowAccess& access) {
      const Container array = access.container;
      const Reach rows = rows_of(access, indices);
      if (access.step == 0 || !widen(rows_[array], rows)) return !written_.contains(array);
      if (!access.writes && temporaries_.contains(array)) widen(needed_[array], rows);
      return true;
    });
  }

  std::span<const Link> links_;
  const std::set<Container>& temporaries_;
  std::set<Container> touched_;
  std::set<Container> written_;
  // For the links so far.
  std::map<Container, std::optional<Reach>> rows_;
  std::map<Container, std::optional<Reach>> needed_;  ///< The rows of temporaries that they read.
};

}  // namespace

bool has_output(const Link& link, const std::set<Container>& temporaries) {
  return !link.accumulators.empty() ||
         std::ranges::any_of(link.accesses, [&](const RowAccess& access) {
           return access.writes && !temporaries.contains(access.container);
         });
}

std::optional<Halos> find_halos(std::span<const Link> links, const std::set<Container>& temporaries,
                                const analysis::Aliasing& aliasing) {
  HaloFinder finder(links, temporaries);
  std::optional<Halos> halos = finder.run();
  return halos && finder.names_tell_arrays_apart(aliasing) ? halos : std::nullopt;
}

}  // namespace levada::transform
