#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transform/recipes/recipe.hpp"

namespace levada::driver {

/// The nearest power of two to the bytes of a region's arrays, as its exponent.
int size_class(double bytes);

/// Names what a timing holds for: the kind of processor and their number, or the device.
std::string machine_key(std::string_view target);

/// The best recipe that is known for a region.
struct Winner {
  std::string region;  ///< Its fingerprint.
  int size_class;
  transform::Recipe recipe;
  double speedup;  ///< Over the heuristics, when it was tuned.
};

/// LEVADA_TUNING_DB, or else a file in the XDG data folder.
std::filesystem::path tuning_database_path();

/// What the database has for these regions on the target's machine, in a fixed order. A missing or
/// damaged database has nothing, and neither has an entry that cannot be read. With no database,
/// this costs one system call.
std::vector<Winner> find_winners(std::span<const std::string> regions, std::string_view target);

}  // namespace levada::driver
