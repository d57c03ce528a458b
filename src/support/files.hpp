#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "support/error.hpp"

namespace levada {

/// The operating system declined a request.
class SystemRefusal : public Refusal {
 public:
  /// `action` completes "cannot ...", and `error` is a value of `errno`.
  SystemRefusal(std::string_view action, std::string_view subject, int error);
};

/// An open file, which subprocesses do not inherit. Every failure is a `SystemRefusal`.
class File {
 public:
  /// Opens a regular file to read it.
  static File open(const std::filesystem::path& path);
  /// Creates a file to write, or empties it. The umask decides who may read it.
  static File create(const std::filesystem::path& path);
  /// Likewise, but keeps what it holds, which can also be read.
  static File open_to_append(const std::filesystem::path& path);
  /// Creates a file for this user alone, whose name is `prefix` and six random characters.
  static File create_unique(const std::filesystem::path& prefix);
  /// Creates a file that is on no disk. `label` names it in messages and debuggers.
  static File create_in_memory(const std::string& label);

  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  struct stat status() const;
  std::string contents() const;
  void append(std::string_view bytes) const;

 private:
  File(int descriptor, std::string name);

  int descriptor_;
  std::string name_;
};

std::string read_file(const std::filesystem::path& path);

/// Readers see the old file or the whole new one, which only this user can read. Until then the new
/// one's name is `path`, a dot and six characters.
void replace_file(const std::filesystem::path& path, std::string_view contents);

/// A new folder for this user alone, under TMPDIR or /tmp. It is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace levada
