#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace levada::python {

/// Quickselect for several ranks at once: each ends up holding the item that a sort would put
/// there, with no larger item before it and no smaller one after.
template <class Item, class Before, class Sort>
struct Selection {
  Item* items;
  Before before;
  Sort sort;                  ///< Finishes a range that is short or that splits badly.
  std::int64_t short_length;  ///< At least 3.

  /// Reorders the ranks too, which may repeat.
  void run(std::int64_t count, std::int64_t* first_rank, std::int64_t* last_rank) const {
    const int depth = 2 * static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count)));
    narrow(0, count, first_rank, last_rank, depth);
  }

  void narrow(std::int64_t low, std::int64_t high, std::int64_t* first_rank,
              std::int64_t* last_rank, int depth) const {
    while (first_rank != last_rank && high - low > 1) {
      if (high - low <= short_length || depth-- == 0) return sort(items + low, items + high);
      const Item pivot = pivot_near(first_rank[(last_rank - first_rank) / 2], low, high);
      std::int64_t middle = split(low, high, [&](Item item) { return before(item, pivot); });
      const bool is_least = middle == low;  // then its equals are set apart, and are in place
      if (is_least) middle = split(low, high, [&](Item item) { return !before(pivot, item); });
      std::int64_t* upper_ranks =
          std::partition(first_rank, last_rank, [=](std::int64_t rank) { return rank < middle; });
      if (!is_least) narrow(low, middle, first_rank, upper_ranks, depth);
      low = middle;
      first_rank = upper_ranks;
    }
  }

  /// Lomuto's scheme with no branch on the data.
  template <class Predicate>
  std::int64_t split(std::int64_t low, std::int64_t high, Predicate goes_first) const {
    Item* boundary = items + low;
    for (Item *next = boundary, *end = items + high; next != end; ++next) {
      const Item item = *next;
      *next = *boundary;
      *boundary = item;
      boundary += goes_first(item);
    }
    return boundary - items;
  }

  /// Aims a little to the center of `rank`, so that the rank falls in the smaller part.
  Item pivot_near(std::int64_t rank, std::int64_t low, std::int64_t high) const {
    constexpr std::int64_t kMostSamples = 127, kItemsPerSample = 128;
    const std::int64_t length = high - low;
    const std::int64_t count = std::clamp<std::int64_t>(length / kItemsPerSample, 3, kMostSamples);
    const std::int64_t step = length / count;
    std::array<Item, kMostSamples> samples;
    for (std::int64_t k = 0; k < count; ++k) samples[k] = items[low + k * step + step / 2];
    const std::int64_t aim = (rank - low) / step, margin = 1 + count / 16, center = count / 2;
    const std::int64_t chosen = std::clamp(center, aim - margin, aim + margin);
    const auto pivot = samples.begin() + std::min(chosen, count - 1);
    std::nth_element(samples.begin(), pivot, samples.begin() + count, before);
    return *pivot;
  }
};

template <class Item, class Before, class Sort>
Selection(Item*, Before, Sort, std::int64_t) -> Selection<Item, Before, Sort>;

}  // namespace levada::python
