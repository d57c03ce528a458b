#include "support/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <ctime>
#include <system_error>
#include <utility>

#include "support/environment.hpp"

namespace fs = std::filesystem;

namespace levada {
namespace {

constexpr std::string_view kTemporaryPrefix = "levada-compiling-";

/// A process that is killed leaves its folder. None that lives is idle in one for an hour.
void remove_abandoned_folders(const fs::path& parent) {
  constexpr std::time_t kHour = 3600;
  std::error_code error;
  for (fs::directory_iterator next(parent, error), end; !error && next != end;
       next.increment(error)) {
    const std::string name = next->path().filename();
    struct stat status {};
    if (!name.starts_with(kTemporaryPrefix) || name.size() != kTemporaryPrefix.size() + 6 ||
        lstat(next->path().c_str(), &status) != 0)
      continue;
    std::error_code ignored;
    if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        status.st_mtime < std::time(nullptr) - kHour)
      fs::remove_all(next->path(), ignored);
  }
}

}  // namespace

SystemRefusal::SystemRefusal(std::string_view action, std::string_view subject, int error)
    : Refusal(fmt::format("cannot {} {}: {}", action, subject,
                          std::generic_category().message(error))) {}

File::File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}

File::~File() { close(descriptor_); }

File File::open(const fs::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw SystemRefusal("open", path.native(), errno);
  return {descriptor, path};
}

File File::create(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) throw SystemRefusal("create", path.native(), errno);
  return {descriptor, path};
}

File File::open_to_append(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) throw SystemRefusal("create", path.native(), errno);
  return {descriptor, path};
}

File File::create_unique(const fs::path& prefix) {
  std::string name = prefix.native() + "XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) throw SystemRefusal("create", name, errno);
  return {descriptor, name};
}

File File::create_in_memory(const std::string& label) {
  const int descriptor = memfd_create(label.c_str(), MFD_CLOEXEC);
  if (descriptor < 0) throw SystemRefusal("create the memory file", label, errno);
  return {descriptor, label};
}

struct stat File::status() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) throw SystemRefusal("examine", name_, errno);
  return status;
}

std::string File::contents() const {
  std::string bytes;
  char block[1 << 14];
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(descriptor_, block, sizeof block, static_cast<off_t>(bytes.size())));
    if (count < 0) throw SystemRefusal("read", name_, errno);
    if (count == 0) return bytes;
    bytes.append(block, count);
  }
}

void File::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) throw SystemRefusal("write", name_, errno);
    bytes.remove_prefix(count);
  }
}

std::string read_file(const fs::path& path) { return File::open(path).contents(); }

void replace_file(const fs::path& path, std::string_view contents) {
  const File draft = File::create_unique(path.native() + ".");
  try {
    draft.append(contents);
    if (std::rename(draft.name().c_str(), path.c_str()) != 0) {
      throw SystemRefusal("replace", path.native(), errno);
    }
  } catch (...) {
    unlink(draft.name().c_str());
    throw;
  }
}

TemporaryFolder::TemporaryFolder() {
  const fs::path parent = fs::absolute(environment_variable("TMPDIR").value_or("/tmp"));
  static std::atomic_flag has_swept;
  if (!has_swept.test_and_set()) remove_abandoned_folders(parent);
  std::string name = (parent / kTemporaryPrefix).native() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw SystemRefusal("create a temporary folder in", parent.native(), errno);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace levada
