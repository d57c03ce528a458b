#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "driver/claim.hpp"

namespace levada::driver {

/// Bytes kept between runs, under keys made by `digest`. Any number of processes may share one.
///
/// What it holds gets executed, so it trusts only a folder and files that belong to this user and
/// that nobody else can write. No trouble with the disk is an error: it only causes misses.
class DiskCache {
 public:
  /// In LEVADA_CACHE_DIR, else in the XDG cache folder, and bounded by LEVADA_CACHE_SIZE. Throws
  /// `Refusal` if that size is malformed.
  static std::optional<DiskCache> from_environment();
  /// Creates the folder if need be. Returns nothing if it cannot, or if it cannot trust the folder.
  static std::optional<DiskCache> open(const std::filesystem::path& folder, std::uint64_t capacity);

  /// The folder and the capacity that `from_environment` asks for.
  static std::optional<std::filesystem::path> configured_folder();
  static std::uint64_t configured_capacity();

  struct Entry {
    std::pair<time_t, long> last_use;
    std::uint64_t size;
    std::filesystem::path path;
  };
  std::vector<Entry> entries() const;
  /// Removes entries, those used longest ago first, until the rest take no more than `bytes`.
  void shrink_to(std::uint64_t bytes) const;

  std::optional<std::string> find(const std::string& key) const;
  /// Makes room by removing the entries that were used longest ago.
  void store(const std::string& key, std::string_view value) const;
  /// Waits for any process that is making the entry, and has others wait for this one. See `Claim`.
  std::unique_ptr<Claim> claim(const std::string& key) const;

 private:
  DiskCache(std::filesystem::path folder, std::uint64_t capacity);
  std::filesystem::path entry_path(const std::string& key) const;

  std::filesystem::path folder_;
  std::uint64_t capacity_;
};

/// Reads a value of LEVADA_CACHE_SIZE, such as "4096", "500M" or "2GiB". Units are powers of 1024.
std::uint64_t parse_cache_size(std::string_view text);

}  // namespace levada::driver
