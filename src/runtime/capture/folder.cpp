#include "runtime/capture/folder.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <sstream>

#include "runtime/capture/format.hpp"
#include "support/files.hpp"

namespace fs = std::filesystem;

namespace levada::runtime::capture {
namespace {

constexpr const char* kUnlistedName = ".unlisted";
/// Of the brackets around the entries, and of what parts two of them.
constexpr std::size_t kFrameBytes = 64;
constexpr std::size_t kSeparatorBytes = 3;
/// Up to this many entries, the index is written for each. Past it, that takes a tenth of the time.
constexpr std::size_t kFewEntries = 64;
constexpr int kPatience = 10;

void write_whole(const fs::path& draft, const fs::path& path, std::string_view text) {
  try {
    File::create(draft).append(text);
    if (std::rename(draft.c_str(), path.c_str()) != 0)
      throw SystemRefusal("write", path.native(), errno);
  } catch (const Refusal&) {
    unlink(draft.c_str());
    throw;
  }
}

/// The entries that the index lacks so far, a line each. They are in a file, so that a process that
/// ends abruptly leaves them for another to list. Whoever has this object has the folder's lock.
class Unlisted {
 public:
  explicit Unlisted(const fs::path& folder) : file_(File::open_to_append(folder / kUnlistedName)) {
    if (TEMP_FAILURE_RETRY(flock(file_.descriptor(), LOCK_EX)) != 0 && errno != ENOSYS)
      throw SystemRefusal("lock", file_.name(), errno);
  }
  // A child that was forked meanwhile would hold the lock for as long as it lives.
  ~Unlisted() { flock(file_.descriptor(), LOCK_UN); }
  Unlisted(const Unlisted&) = delete;
  Unlisted& operator=(const Unlisted&) = delete;

  void add(const std::string& entry) const {
    const off_t before = file_.status().st_size;
    try {
      file_.append(entry + '\n');
    } catch (const Refusal&) {
      cut_to(before);
      throw;
    }
  }

  std::vector<std::string> entries() const {
    std::vector<std::string> found;
    std::istringstream lines(file_.contents());
    for (std::string line; std::getline(lines, line);) {
      if (nlohmann::json::accept(line)) found.push_back(line);
    }
    return found;
  }

  void cut_to(off_t bytes) const {
    if (ftruncate(file_.descriptor(), bytes) != 0) throw SystemRefusal("cut", file_.name(), errno);
  }

 private:
  File file_;
};

void require_room(std::size_t entries, std::size_t bytes) {
  if (entries > kMostEntries || bytes > kIndex.max_bytes) {
    throw Refusal(fmt::format("a capture's index holds at most {} entries and {} MiB", kMostEntries,
                              kIndex.max_bytes >> 20U));
  }
}

}  // namespace

Folder::Folder(fs::path path, std::optional<std::uint64_t> most_bytes)
    : path_(std::move(path)), most_bytes_(most_bytes), claimed_(kFrameBytes) {}

void Folder::claim(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (most_bytes_ && claimed_ + bytes > *most_bytes_) {
    throw Refusal(
        fmt::format("it would pass the size limit of max_bytes={}, with at least {} bytes",
                    *most_bytes_, claimed_ + bytes));
  }
  claimed_ += bytes;
}

void Folder::prepare() {
  if (is_prepared_) return;
  std::error_code error;
  is_new_ |= fs::create_directories(path_, error);
  if (error) throw SystemRefusal("create", path_.native(), error.value());
  for (const std::string& entry : listed_entries()) {
    ++entries_;
    index_bytes_ += entry.size() + kSeparatorBytes;
  }
  is_prepared_ = true;
}

fs::path Folder::new_draft() {
  const std::scoped_lock lock(mutex_);
  prepare();
  // Processes on several machines may have one id.
  while (true) {
    fs::path draft = path_ / fmt::format(".partial-{}-{}", getpid(), drafts_++);
    if (mkdir(draft.c_str(), 0777) == 0) return draft;
    if (errno != EEXIST) throw SystemRefusal("create", draft.native(), errno);
  }
}

std::string Folder::keep(const fs::path& draft, const std::string& stem) const {
  for (int attempt = 1;; ++attempt) {
    std::string name = attempt == 1 ? stem : fmt::format("{}.{}", stem, attempt);
    // A folder with files in it is never replaced.
    if (std::rename(draft.c_str(), (path_ / name).c_str()) == 0) return name;
    if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
      throw SystemRefusal("rename", draft.native(), errno);
  }
}

void Folder::discard(const fs::path& draft, std::uint64_t bytes) {
  std::error_code ignored;
  if (!draft.empty()) fs::remove_all(draft, ignored);
  const std::scoped_lock lock(mutex_);
  claimed_ -= bytes;
}

std::string Folder::keep_program(const StoredProgram& program) {
  std::string name = fmt::format("program-{}.json", program.digest);
  const std::scoped_lock lock(mutex_);
  if (programs_.contains(name)) return name;
  claim(program.text.size());
  fs::path draft;
  try {
    draft = new_draft();
    write_whole(draft / name, path_ / name, program.text);
  } catch (const Refusal&) {
    discard(draft, program.text.size());
    throw;
  }
  discard(draft, 0);
  programs_.insert(name);
  return name;
}

void Folder::add(const std::string& entry) {
  const std::scoped_lock lock(mutex_);
  const std::size_t bytes = entry.size() + kSeparatorBytes;
  require_room(entries_ + 1, kFrameBytes + index_bytes_ + bytes);
  claim(bytes);
  const auto start = std::chrono::steady_clock::now();
  try {
    if (entries_ >= kFewEntries && start < next_listing_ && !is_closed_) {
      Unlisted(path_).add(entry);
    } else {
      write_index(entry);
      next_listing_ = start + kPatience * (std::chrono::steady_clock::now() - start);
    }
  } catch (const Refusal&) {
    claimed_ -= bytes;
    throw;
  }
  ++entries_;
  index_bytes_ += bytes;
}

std::vector<std::string> Folder::listed_entries() const {
  std::vector<std::string> entries;
  const fs::path index = path_ / kIndexName;
  if (access(index.c_str(), F_OK) != 0) return entries;
  try {
    const Document document(read_file(index), kIndex);
    const Field root = document.root();
    root["entries"].for_each([&](const Field& entry) { entries.push_back(entry.json().dump()); });
  } catch (const Refusal& refusal) {
    throw Refusal(
        fmt::format("{} is in the way, and is left as it is: {}", index.native(), refusal.what()));
  }
  return entries;
}

void Folder::write_index(const std::optional<std::string>& newest) {
  const Unlisted unlisted(path_);
  std::vector<std::string> entries = listed_entries();
  std::ranges::move(unlisted.entries(), std::back_inserter(entries));
  if (newest) entries.push_back(*newest);
  const std::string text =
      fmt::format("{{\"format\": \"{}\", \"version\": {}, \"entries\": [\n {}\n]}}\n",
                  kIndex.format, kIndex.version, fmt::join(entries, ",\n "));
  require_room(entries.size(), text.size());
  write_whole(path_ / ".partial-index", path_ / kIndexName, text);
  unlisted.cut_to(0);
}

void Folder::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  std::error_code missing;
  if (fs::file_size(path_ / kUnlistedName, missing) > 0 && !missing) write_index(std::nullopt);
  if (is_new_ && rmdir(path_.c_str()) == 0) is_prepared_ = false;
}

void Folder::give_up(const RegionPlan& region) {
  const std::scoped_lock lock(mutex_);
  given_up_.insert(region.program.digest);
}

bool Folder::has_given_up(const RegionPlan& region) const {
  const std::scoped_lock lock(mutex_);
  return given_up_.contains(region.program.digest);
}

}  // namespace levada::runtime::capture
