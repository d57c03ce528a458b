#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/capture/plan.hpp"

namespace levada::runtime::capture {

/// The folder of a capture, to which any number of threads and processes may add. Its index lists
/// only whole entries, and is replaced in one step. Every failure is a `Refusal`.
class Folder {
 public:
  /// Nothing is made before the first entry. `most_bytes` bounds what this object adds.
  Folder(std::filesystem::path path, std::optional<std::uint64_t> most_bytes);

  const std::filesystem::path& path() const { return path_; }

  /// Counts bytes that are about to be written, unless they would pass the limit.
  void claim(std::uint64_t bytes);
  /// A new hidden folder, for the files of an entry that is not whole yet.
  std::filesystem::path new_draft();
  /// Gives a draft a name that starts with `stem`, and returns that name.
  std::string keep(const std::filesystem::path& draft, const std::string& stem) const;
  /// Removes a draft or a kept one, and takes back the bytes that were claimed for it.
  void discard(const std::filesystem::path& draft, std::uint64_t bytes);
  /// Stores a program unless it is there already, and returns the name of its file.
  std::string keep_program(const StoredProgram& program);

  /// Takes an entry in JSON. The index gets it now or, when entries come quickly, a little later.
  void add(const std::string& entry);
  /// Brings the index up to date. With no entry, leaves nothing of what it has made.
  void close();

  /// A region that could not be recorded is not tried again.
  void give_up(const RegionPlan& region);
  bool has_given_up(const RegionPlan& region) const;

 private:
  void prepare();
  std::vector<std::string> listed_entries() const;
  void write_index(const std::optional<std::string>& newest);

  const std::filesystem::path path_;
  const std::optional<std::uint64_t> most_bytes_;
  mutable std::recursive_mutex mutex_;
  bool is_prepared_ = false;
  bool is_new_ = false;
  bool is_closed_ = false;
  std::uint64_t claimed_ = 0;
  std::uint64_t drafts_ = 0;
  std::set<std::string> programs_;
  std::set<std::string> given_up_;
  std::size_t entries_ = 0;  ///< With those that are not listed yet.
  std::size_t index_bytes_ = 0;
  std::chrono::steady_clock::time_point next_listing_;
};

}  // namespace levada::runtime::capture
