#include "driver/tuning/database.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <mutex>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "driver/tuning/sqlite.hpp"
#include "runtime/fork.hpp"
#include "support/environment.hpp"
#include "support/error.hpp"

namespace fs = std::filesystem;

// The file keeps SQLite's rollback journal. With a write-ahead log, a reader would have to write
// in the folder, and could not be on another machine.
namespace levada::driver {
namespace {

using sqlite::Cell;
using sqlite::Connection;
using sqlite::Rows;

constexpr std::int64_t kApplicationId = 0x4c766461;  // "Lvda"
constexpr std::int64_t kVersion = 1;
constexpr std::int64_t kMostBytes = 64 << 20;
constexpr std::int64_t kLeastEntryBytes = 32;
constexpr std::int64_t kLastDate = 253'402'300'799;  // The end of the year 9999.

// A file's own text must equal this, so any change to it is a new version.
constexpr std::string_view kSchema =
    "CREATE TABLE winners (region TEXT, machine TEXT, size_class INTEGER, recipe TEXT, "
    "speedup REAL, default_seconds REAL, features TEXT, function TEXT, file TEXT, "
    "first_line INTEGER, last_line INTEGER, date INTEGER, "
    "PRIMARY KEY (region, machine, size_class))";
constexpr int kRowIdColumn = 12;  // In "SELECT *, rowid".

// A child must not inherit SQLite's own locks while they are held.
std::mutex finding;
const bool is_fork_safe = runtime::hold_across_fork<finding>();

/// Why an entry cannot be used, or nothing.
std::string fault_of(const TuningEntry& entry) {
  const auto is_positive = [](double number) { return std::isfinite(number) && number > 0; };
  if (entry.region.empty() || entry.machine.empty()) return "it has no region or no machine";
  if (entry.size_class < 0 || entry.size_class > kLargestSizeClass)
    return "its size class is out of range";
  if (!is_positive(entry.speedup) || !is_positive(entry.default_seconds))
    return "its speedup or its time is not a positive number";
  if (entry.date < 0 || entry.date > kLastDate) return "its date is out of range";
  try {
    transform::recipe_from_json(entry.recipe);
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
  return {};
}

TuningEntry entry_in(const Rows& row) {
  TuningEntry entry;
  int column = 0;
  const auto take = [&]<class T>(T& member, std::string_view name) {
    Cell cell = row[column++];
    if (T* value = std::get_if<T>(&cell)) {
      member = std::move(*value);
    } else if (entry.fault.empty()) {
      entry.fault = fmt::format("its {} is of the wrong type", name);
    }
  };
  std::int64_t size_class = 0;
  take(entry.region, "region");
  take(entry.machine, "machine");
  take(size_class, "size class");
  take(entry.recipe, "recipe");
  take(entry.speedup, "speedup");
  take(entry.default_seconds, "time");
  take(entry.features, "list of features");
  take(entry.function, "function");
  take(entry.file, "file");
  take(entry.first_line, "first line");
  take(entry.last_line, "last line");
  take(entry.date, "date");
  entry.size_class = std::in_range<int>(size_class) ? static_cast<int>(size_class) : -1;
  if (entry.fault.empty()) entry.fault = fault_of(entry);
  return entry;
}

void put(const Connection& file, const TuningEntry& entry) {
  file.run("INSERT OR REPLACE INTO winners VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           {entry.region, entry.machine, std::int64_t{entry.size_class}, entry.recipe,
            entry.speedup, entry.default_seconds, entry.features, entry.function, entry.file,
            entry.first_line, entry.last_line, entry.date});
}

/// The entry that has the key of `entry`, which is about to be stored.
std::optional<TuningEntry> rival_of(const Connection& file, const TuningEntry& entry) {
  if (const std::string fault = fault_of(entry); !fault.empty())
    throw Refusal(fmt::format("an entry cannot be stored: {}", fault));
  Rows rows =
      file.query("SELECT * FROM winners WHERE region = ? AND machine = ? AND size_class = ?",
                 {entry.region, entry.machine, std::int64_t{entry.size_class}});
  return rows.next() ? std::optional(entry_in(rows)) : std::nullopt;
}

/// Ties are broken, so that the order of merging makes no difference.
bool is_better(const TuningEntry& entry, const TuningEntry& rival) {
  return std::tie(entry.speedup, entry.date, entry.recipe) >
         std::tie(rival.speedup, rival.date, rival.recipe);
}

/// Throws if there is something that SQLite should not be given, such as a pipe.
bool is_present(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) return false;
    throw Refusal(std::generic_category().message(errno));
  }
  if (!S_ISREG(status.st_mode))
    throw Refusal(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
  if (status.st_size > kMostBytes)
    throw Refusal(fmt::format("it is larger than {} MiB", kMostBytes >> 20));
  return true;
}

/// False of a file with nothing in it. Throws unless it is that or one of ours.
bool has_table(const Connection& file) {
  const Cell zero = std::int64_t{0};
  const Cell id = file.run("PRAGMA application_id");
  if (id == zero && file.run("SELECT count(*) FROM sqlite_schema") == zero) return false;
  if (id != Cell(kApplicationId)) throw Refusal("it is a database of another program");
  const auto version = std::get<std::int64_t>(file.run("PRAGMA user_version"));
  if (version > kVersion) {
    throw Refusal(fmt::format("it has format version {}, and this Levada reads up to version {}",
                              version, kVersion));
  }
  // A view, a trigger, an index or a column of its own could hold code for SQLite to run.
  Rows schema = file.query("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL");
  if (version < 1 || !schema.next() || schema[0] != Cell(std::string(kSchema)) || schema.next())
    throw Refusal("its tables are not those of a tuning database");
  return true;
}

void require_integrity(const Connection& file) {
  if (file.run("PRAGMA integrity_check(1)") != Cell(std::string("ok")))
    throw Refusal("it is damaged");
}

[[noreturn]] void refuse(std::string_view action, const fs::path& path, const Refusal& cause) {
  throw Refusal(
      fmt::format("cannot {} the tuning database {}: {}", action, path.native(), cause.what()));
}

void make_room_for(const fs::path& path) {
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code error;
  fs::create_directories(folder, error);
  // SQLite would go on to try reading the file, and blame its absence.
  if (!error && faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) != 0)
    error.assign(errno, std::generic_category());
  if (error) throw Refusal(error.message());
}

/// Makes all of a change, or none of it.
void change(const fs::path& path, const std::function<void(const Connection&)>& edit) {
  if (path.empty())
    throw Refusal("there is no tuning database, since neither LEVADA_TUNING_DB nor HOME is set");
  try {
    if (!is_present(path)) make_room_for(path);
    const Connection file(path, Connection::Mode::Write);
    file.run("BEGIN IMMEDIATE");
    if (has_table(file)) {
      require_integrity(file);
    } else {
      file.run(fmt::format("PRAGMA application_id = {}", kApplicationId));
      file.run(fmt::format("PRAGMA user_version = {}", kVersion));
      file.run(kSchema);
    }
    edit(file);
    const auto number = [&](std::string_view sql) { return std::get<std::int64_t>(file.run(sql)); };
    if (number("PRAGMA page_count") * number("PRAGMA page_size") > kMostBytes)
      throw Refusal(fmt::format("it would grow past {} MiB", kMostBytes >> 20));
    file.run("COMMIT");
  } catch (const Refusal& cause) {
    refuse("write", path, cause);
  }
}

/// What the file has for these regions, on any machine.
std::vector<TuningEntry> entries_for(const fs::path& path, const std::set<std::string>& regions) {
  const std::lock_guard lock(finding);
  const Connection file(path, Connection::Mode::Read);
  file.run("BEGIN");
  if (!has_table(file)) return {};
  std::vector<TuningEntry> found;
  std::int64_t bytes = 0;
  for (const std::string& region : regions) {
    Rows rows =
        file.query("SELECT * FROM winners WHERE region = ? ORDER BY machine, size_class", {region});
    while (rows.next()) {
      TuningEntry entry = entry_in(rows);
      // There is no time to check the whole file, and a damaged index can lead to any row, often.
      bytes += kLeastEntryBytes + std::ssize(entry.machine) + std::ssize(entry.recipe) +
               std::ssize(entry.features) + std::ssize(entry.function) + std::ssize(entry.file);
      if (entry.region != region || bytes > kMostBytes) throw Refusal("it is damaged");
      if (entry.fault.empty()) found.push_back(std::move(entry));
    }
  }
  return found;
}

}  // namespace

fs::path tuning_database_path() {
  if (const auto chosen = environment_variable("LEVADA_TUNING_DB")) return *chosen;
  const fs::path ending = "levada/tuning.db";
  // The XDG specification says to ignore a relative path.
  if (const auto xdg = environment_variable("XDG_DATA_HOME"); xdg && xdg->starts_with('/'))
    return *xdg / ending;
  if (const auto home = environment_variable("HOME"))
    return fs::path(*home) / ".local/share" / ending;
  return {};
}

std::vector<Winner> find_winners(std::span<const std::string> regions,
                                 std::string_view target) try {
  const fs::path path = tuning_database_path();
  if (regions.empty() || !is_present(path)) return {};
  const std::vector<TuningEntry> entries = entries_for(path, {regions.begin(), regions.end()});
  // Naming the machine opens the device, or settles which OpenMP library is used.
  if (entries.empty()) return {};
  const std::string machine = machine_key(target);
  std::vector<Winner> winners;
  for (const TuningEntry& entry : entries) {
    if (entry.machine != machine) continue;
    winners.push_back(
        {entry.region, entry.size_class, transform::recipe_from_json(entry.recipe), entry.speedup});
  }
  return winners;
} catch (const Refusal&) {
  return {};
} catch (const DeviceError&) {
  return {};
}

TuningDatabase::TuningDatabase(fs::path path) : path_(std::move(path)) {}

std::vector<TuningEntry> TuningDatabase::entries() const try {
  if (!is_present(path_)) return {};
  const Connection file(path_, Connection::Mode::Read);
  file.run("BEGIN");
  if (!has_table(file)) return {};
  require_integrity(file);
  std::vector<TuningEntry> found;
  Rows rows = file.query("SELECT * FROM winners ORDER BY region, machine, size_class");
  while (rows.next()) found.push_back(entry_in(rows));
  return found;
} catch (const Refusal& cause) {
  refuse("read", path_, cause);
}

void TuningDatabase::prepare_to_write() const {
  // Only a real write finds out whether the journal can be made.
  change(path_, [](const Connection& file) {
    file.run(fmt::format("PRAGMA user_version = {}", kVersion));
  });
}

bool TuningDatabase::store(const TuningEntry& entry,
                           const std::optional<std::string>& beaten) const {
  bool is_stored = false;
  change(path_, [&](const Connection& file) {
    const std::optional<TuningEntry> rival = rival_of(file, entry);
    is_stored =
        !rival || (rival->fault.empty() && (rival->recipe == beaten || is_better(entry, *rival)));
    if (is_stored) put(file, entry);
  });
  return is_stored;
}

TuningDatabase::Merged TuningDatabase::merge(std::span<const TuningEntry> incoming) const {
  Merged counts;
  change(path_, [&](const Connection& file) {
    for (const TuningEntry& entry : incoming) {
      const std::optional<TuningEntry> rival = rival_of(file, entry);
      const bool wins = !rival || (rival->fault.empty() && is_better(entry, *rival));
      if (wins) put(file, entry);
      ++(!rival ? counts.added : wins ? counts.replaced : counts.kept);
    }
  });
  return counts;
}

std::vector<TuningEntry> TuningDatabase::forget(
    const std::function<bool(const TuningEntry&)>& is_chosen) const {
  std::vector<TuningEntry> forgotten;
  if (std::error_code error; !fs::exists(path_, error) && !error) return forgotten;
  change(path_, [&](const Connection& file) {
    // By row, since the key of a damaged entry may be anything.
    std::vector<Cell> chosen;
    for (Rows rows = file.query("SELECT *, rowid FROM winners"); rows.next();) {
      TuningEntry entry = entry_in(rows);
      if (!is_chosen(entry)) continue;
      chosen.push_back(rows[kRowIdColumn]);
      forgotten.push_back(std::move(entry));
    }
    for (const Cell& row : chosen) file.run("DELETE FROM winners WHERE rowid = ?", {row});
  });
  return forgotten;
}

}  // namespace levada::driver
