#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace levada::transform {

/// What one transformation does at one place.
struct Step {
  std::string transformation;
  /// The loop or product, counted from zero through the region's normal form. None means all.
  std::optional<std::uint32_t> loop;
  /// None leaves it to the heuristics.
  std::optional<bool> applies;
  std::map<std::string, std::int64_t> parameters;
  bool is_tuned = false;  ///< It departs from what the heuristics would have done.
  bool operator==(const Step&) const = default;
};

/// A later step overrides an earlier one.
using Recipe = std::vector<Step>;

std::string to_json(const Recipe& recipe);
/// Throws `Refusal`.
Recipe recipe_from_json(std::string_view text);

/// For people, such as "tile time at loop 0: depth 16".
std::string to_string(const Step& step);

}  // namespace levada::transform
