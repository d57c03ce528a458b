#include "runtime/device/geometry.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace levada::runtime::device {
namespace {

constexpr int kBlock = 256;
constexpr std::array<std::size_t, 3> kMostBlocks = {(1U << 23) - 1, 65535, 65535};
/// With more than this for each block, too few blocks fit on a multiprocessor.
constexpr long kAmpleScratch = 16 << 10;
constexpr long kMostSharedScratch = 32 << 10;
/// What the exchange of partial results takes of shared memory, at most.
constexpr long kExchangeBytes = 16 * kBlock;
/// Blocks for each multiprocessor, where each walks through many iterations. The first fills whole
/// waves at any usual occupancy. A search needs all its blocks running from the start.
constexpr std::size_t kStridingBlocks = 24;
constexpr std::size_t kSearchingBlocks = 4;

int team_for(const levada_kernel& kernel, const levada_extent& extent, const Capabilities& device) {
  if ((kernel.flags & LEVADA_HAS_TEAMS) == 0) return 1;
  struct Step {
    int threads;
    long least_trips;
  };
  constexpr Step kSteps[] = {{8, 8}, {32, 64}, {kBlock, 2048}};
  double items = 1;
  for (int axis = 0; axis < extent.axes; ++axis) items *= static_cast<double>(extent.items[axis]);
  const int warp = warp_threads(device.dialect);
  int team = 1;
  for (const auto [threads, least_trips] : kSteps) {
    if (threads < 32 && warp == 1) continue;  // it would be a block by itself
    const bool has_work = extent.team_trips >= threads;
    const bool favors_teams = (kernel.flags & LEVADA_FAVORS_TEAMS) != 0;
    const bool leaves_idle = items * team < static_cast<double>(resident_threads(device)) / 8;
    const bool is_cramped = extent.team_bytes > kAmpleScratch / (team > warp ? 1 : kBlock / team);
    if ((favors_teams && extent.team_trips >= least_trips) ||
        (has_work && (leaves_idle || (favors_teams && is_cramped))))
      team = threads;
  }
  return team;
}

/// Few shapes, since some drivers compile a kernel again for each.
std::array<std::size_t, 3> threads_for(const levada_extent& extent) {
  std::array<std::size_t, 3> threads = {1, 1, 1};
  std::size_t left = kBlock;
  for (int axis = 0; axis + 1 < extent.axes; ++axis) {
    threads[axis] = axis == 0 ? 4 : 1;
    while (threads[axis] < left && std::cmp_less(threads[axis], extent.items[axis]))
      threads[axis] *= 4;
    // Neighboring rows share what they read.
    if (axis == 0 && extent.items[1] >= 4) threads[0] = std::min<std::size_t>(threads[0], 64);
    left /= threads[axis];
  }
  threads[extent.axes - 1] = left;
  return threads;
}

}  // namespace

long resident_threads(const Capabilities& device) { return 2048L * device.multiprocessors; }

Geometry geometry_for(const levada_kernel& kernel, const levada_extent& extent,
                      const Capabilities& device) {
  Geometry geometry;
  Shape& shape = geometry.shape;
  Grid& grid = geometry.grid;
  shape.team = team_for(kernel, extent, device);
  shape.block = shape.team > warp_threads(device.dialect) ? shape.team : kBlock;
  const std::size_t teams = shape.block / shape.team;
  std::array<std::size_t, 3> items_in_block = {teams, 1, 1};
  if (shape.team == 1) {
    grid.threads = items_in_block = threads_for(extent);
  } else {
    grid.threads = {static_cast<std::size_t>(shape.team), teams, 1};
  }
  for (int axis = 0; axis < extent.axes; ++axis) {
    const auto items = static_cast<std::size_t>(std::max(extent.items[axis], 1L));
    grid.blocks[axis] = std::min((items - 1) / items_in_block[axis] + 1, kMostBlocks[axis]);
  }

  const std::size_t scratch =
      teams * extent.team_bytes + static_cast<std::size_t>(shape.block) * extent.lane_bytes;
  const auto room = static_cast<long>(std::bit_ceil(std::max<std::size_t>(scratch, 4096)));
  const bool is_shared = scratch > 0 && room <= kMostSharedScratch &&
                         std::cmp_less_equal(room + kExchangeBytes, device.shared_bytes);
  if (is_shared) shape.shared_scratch = room;

  std::size_t most = SIZE_MAX;
  if (kernel.partial_words > 0)
    most = device.multiprocessors *
           ((kernel.flags & LEVADA_SEARCHES) != 0 ? kSearchingBlocks : kStridingBlocks);
  if (scratch > 0 && !is_shared)
    most = std::clamp<std::size_t>(device.memory_bytes / 16 / scratch, 1,
                                   std::min(most, 8UL * device.multiprocessors));
  for (int axis = 0; grid.block_count() > most;) {
    // The last axis gives way first, so that neighbors in memory stay neighbors in time.
    std::size_t& blocks = grid.blocks[extent.axes - 1 - axis++];
    blocks = std::max<std::size_t>(most / (grid.block_count() / blocks), 1);
  }
  if (!is_shared) geometry.global_scratch = scratch * grid.block_count();
  return geometry;
}

}  // namespace levada::runtime::device
