#include "driver/disk_cache.hpp"

#include <fmt/core.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>
#include <vector>

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace fs = std::filesystem;

// An entry is the file <key>.levada. It holds the digest of its key and value, then the value. Its
// modification time is the time of its last use.
namespace levada::driver {
namespace {

constexpr std::string_view kDefaultCapacity = "256M";
constexpr std::string_view kExtension = ".levada";

bool is_trusted(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// True of an entry, and of a draft or a claim that a killed process left behind. The folder may
/// hold other files, which are not ours to remove.
bool is_entry_name(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kDigestLength &&
         name.substr(kDigestLength).starts_with(kExtension);
}

void create_private_folders(const fs::path& folder) {
  fs::path prefix;
  for (const fs::path& part : folder) {
    prefix /= part;
    mkdir(prefix.c_str(), S_IRWXU);
  }
}

std::optional<std::uint64_t> bytes_in_unit(const std::string& unit) {
  if (unit.empty() || strcasecmp(unit.c_str(), "B") == 0) return 1;
  std::uint64_t bytes = 1;
  for (const char prefix : {'K', 'M', 'G', 'T'}) {
    bytes *= 1024;
    for (const char* ending : {"", "B", "iB"}) {
      if (strcasecmp(unit.c_str(), (prefix + std::string(ending)).c_str()) == 0) return bytes;
    }
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t parse_cache_size(std::string_view text) {
  std::uint64_t count = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, count);
  const std::optional<std::uint64_t> unit = bytes_in_unit({rest, end});
  if (error != std::errc() || !unit || count > std::numeric_limits<std::uint64_t>::max() / *unit) {
    throw Refusal(fmt::format(
        "LEVADA_CACHE_SIZE is '{}', which is not a size. Write a whole number of bytes, with K, M, "
        "G or T after it if you like, such as 500M.",
        text));
  }
  return count * *unit;
}

DiskCache::DiskCache(fs::path folder, std::uint64_t capacity)
    : folder_(std::move(folder)), capacity_(capacity) {}

std::optional<fs::path> DiskCache::configured_folder() {
  if (const auto chosen = environment_variable("LEVADA_CACHE_DIR")) return *chosen;
  // The XDG specification says to ignore a relative path.
  if (const auto xdg = environment_variable("XDG_CACHE_HOME"); xdg && xdg->starts_with('/')) {
    return fs::path(*xdg) / "levada";
  }
  if (const auto home = environment_variable("HOME")) return fs::path(*home) / ".cache" / "levada";
  return std::nullopt;
}

std::uint64_t DiskCache::configured_capacity() {
  return parse_cache_size(
      environment_variable("LEVADA_CACHE_SIZE").value_or(std::string(kDefaultCapacity)));
}

std::optional<DiskCache> DiskCache::from_environment() {
  const std::uint64_t capacity = configured_capacity();
  const std::optional<fs::path> folder = configured_folder();
  return folder ? open(*folder, capacity) : std::nullopt;
}

std::optional<DiskCache> DiskCache::open(const fs::path& folder, std::uint64_t capacity) {
  create_private_folders(folder);
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || !is_trusted(status)) {
    return std::nullopt;
  }
  return DiskCache(folder, capacity);
}

fs::path DiskCache::entry_path(const std::string& key) const {
  return folder_ / (key + std::string(kExtension));
}

std::optional<std::string> DiskCache::find(const std::string& key) const {
  try {
    const File file = File::open(entry_path(key));
    const struct stat status = file.status();
    if (!is_trusted(status) || !S_ISREG(status.st_mode) ||
        std::cmp_greater(status.st_size, capacity_)) {
      return std::nullopt;
    }
    std::string value = file.contents();
    const std::string checksum = value.substr(0, kDigestLength);
    value.erase(0, kDigestLength);
    if (checksum != digest({key, value})) return std::nullopt;
    futimens(file.descriptor(), nullptr);
    return value;
  } catch (const SystemRefusal&) {
    return std::nullopt;
  }
}

void DiskCache::store(const std::string& key, std::string_view value) const {
  const std::string entry = digest({key, value}).append(value);
  const bool fits = entry.size() <= capacity_;
  shrink_to(fits ? capacity_ - entry.size() : capacity_);
  if (!fits) return;
  try {
    replace_file(entry_path(key), entry);
  } catch (const SystemRefusal&) {
    // A full or read-only disk costs only the caching.
  }
}

std::unique_ptr<Claim> DiskCache::claim(const std::string& key) const {
  return std::make_unique<Claim>(entry_path(key) += ".claim");
}

std::vector<DiskCache::Entry> DiskCache::entries() const {
  std::vector<Entry> found;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    struct stat status {};
    const fs::path& path = file->path();
    if (!is_entry_name(path.filename().native()) || lstat(path.c_str(), &status) != 0) continue;
    const auto size = static_cast<std::uint64_t>(status.st_size);
    found.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, size, path});
  }
  return found;
}

void DiskCache::shrink_to(std::uint64_t bytes) const {
  std::vector<Entry> oldest_first = entries();
  std::uint64_t total = 0;
  for (const Entry& entry : oldest_first) total += entry.size;
  std::ranges::sort(oldest_first, {}, &Entry::last_use);
  for (const Entry& entry : oldest_first) {
    if (total <= bytes && bytes > 0) break;
    unlink(entry.path.c_str());
    total -= entry.size;
  }
}

}  // namespace levada::driver
