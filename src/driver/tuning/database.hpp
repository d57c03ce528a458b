#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transform/recipes/recipe.hpp"

namespace levada::driver {

inline constexpr int kLargestSizeClass = 63;

/// The nearest power of two to the bytes of a region's arrays, as its exponent.
int size_class(double bytes);

/// Names what a timing holds for: the kind of processor and the number of threads, or the
/// device. Throws `DeviceError` if there is no such device.
std::string machine_key(std::string_view target);

/// The best recipe that is known for a region.
struct Winner {
  std::string region;  ///< Its fingerprint.
  int size_class;
  transform::Recipe recipe;
  double speedup;  ///< Over the heuristics, when it was tuned.
};

/// LEVADA_TUNING_DB, or else a file in the XDG data folder. Empty if there is no home folder.
std::filesystem::path tuning_database_path();

/// What the database has for these regions on the target's machine, in a fixed order. A missing or
/// damaged database has nothing, and neither has an entry that cannot be read. With no database,
/// this costs one system call.
std::vector<Winner> find_winners(std::span<const std::string> regions, std::string_view target);

/// A winner as it is stored.
struct TuningEntry {
  // The key.
  std::string region;
  std::string machine;
  int size_class = 0;

  std::string recipe;  ///< In JSON.
  double speedup = 1;
  double default_seconds = 0;
  /// Words that describe the region. Regions that share many of them seed each other's search.
  std::string features = {};

  // For people.
  std::string function = {};
  std::string file = {};
  std::int64_t first_line = 0;
  std::int64_t last_line = 0;
  std::int64_t date = 0;  ///< In seconds since 1970.

  /// Why it cannot be used, if it cannot. The other members then hold what could be read.
  std::string fault = {};
  bool operator==(const TuningEntry&) const = default;
};

/// A file of winners, which any number of processes may share. Each function is one transaction.
/// They throw `Refusal` if the file is damaged, newer or of another kind, and leave it as it is.
class TuningDatabase {
 public:
  explicit TuningDatabase(std::filesystem::path path);
  const std::filesystem::path& path() const { return path_; }

  /// All of them, in the order of their keys. A missing file has none, and is not created.
  std::vector<TuningEntry> entries() const;

  /// Creates the file if need be, and throws unless it can be written.
  void prepare_to_write() const;

  /// Takes the place of the entry with its key if that has the recipe `beaten`, or a lower speedup.
  /// Says whether it was stored. An entry with a fault is never replaced.
  bool store(const TuningEntry& entry, const std::optional<std::string>& beaten) const;

  struct Merged {
    int added = 0;
    int replaced = 0;
    int kept = 0;  ///< What was there is as good, or has a fault.
  };
  /// Of two entries with one key, keeps that with the higher speedup. None may have a fault.
  Merged merge(std::span<const TuningEntry> incoming) const;

  /// Removes the chosen entries, and gives them.
  std::vector<TuningEntry> forget(const std::function<bool(const TuningEntry&)>& is_chosen) const;

 private:
  std::filesystem::path path_;
};

}  // namespace levada::driver
