#include "measure/capture/reader.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "ir/json.hpp"
#include "ir/json_format.hpp"
#include "measure/capture/matching.hpp"
#include "measure/capture/npy.hpp"
#include "runtime/capture/program_digest.hpp"
#include "support/files.hpp"

namespace fs = std::filesystem;

namespace levada::capture {
namespace {

using runtime::capture::kIndexName;

[[noreturn]] void refuse(std::string_view file, std::string_view cause) {
  throw Refusal(fmt::format("the capture's file {:?} {}", file, cause));
}

std::string read_whole(const File& file, std::string_view name, std::size_t most_bytes) {
  if (std::cmp_greater(file.status().st_size, most_bytes))
    refuse(name, fmt::format("is larger than {} MiB", most_bytes >> 20));
  return file.contents();
}

std::string first_bytes(const File& file, std::size_t count) {
  std::string bytes(count, '\0');
  const ssize_t got = TEMP_FAILURE_RETRY(pread(file.descriptor(), bytes.data(), count, 0));
  if (got < 0) throw SystemRefusal("read", file.name(), errno);
  bytes.resize(got);
  return bytes;
}

std::string describe(ir::DType dtype, const std::vector<std::int64_t>& shape) {
  return fmt::format("{} with shape ({})", name(dtype), fmt::join(shape, ", "));
}

}  // namespace

Reader::Reader(const fs::path& folder) {
  std::error_code error;
  folder_ = fs::canonical(folder, error);
  if (error) throw Refusal(fmt::format("cannot open the capture: {}", error.message()));
  if (!fs::is_directory(folder_, error))
    throw Refusal("a capture is a folder, with an index.json in it, and this is not one");
  entries_ = parse_index(read_whole(File::open(locate(kIndexName)), kIndexName, kIndex.max_bytes));
}

const Entry& Reader::entry(std::size_t number) {
  Entry& entry = entries_.at(number);
  const Region& region = region_of(entry);
  try {
    require_match(entry, region.arguments, region.program->forms);
  } catch (const Refusal& refusal) {
    throw Refusal(fmt::format("entry {} does not suit its program: {}", number, refusal.what()));
  }
  for (Input& input : entry.inputs) {
    if (input.stored) check_file(input.dtype, *input.stored);
  }
  for (Output& output : entry.outputs) check_file(output.dtype, output.stored);
  return entry;
}

const Reader::Region& Reader::region_of(const Entry& entry) {
  const File file = File::open(locate(entry.program));
  const struct stat status = file.status();
  const std::pair identity{status.st_dev, status.st_ino};
  if (!digests_.contains(identity)) {
    const std::string text = read_whole(file, entry.program, ir::stored::kMostBytes);
    const std::string digest = runtime::capture::program_digest(text);
    // Before the digests are compared, since the cause of a refusal here says more.
    if (!regions_.contains(digest)) {
      try {
        const auto program = std::make_shared<ir::Program>(ir::from_json(text));
        regions_.emplace(digest, Region{program, arguments_of_region(*program)});
      } catch (const Refusal& refusal) {
        refuse(entry.program, fmt::format("is refused: {}", refusal.what()));
      }
    }
    digests_.emplace(identity, digest);
  }
  if (digests_.at(identity) != entry.program_digest)
    refuse(entry.program, "has been changed: its digest is not the one in index.json");
  return regions_.at(entry.program_digest);
}

fs::path Reader::locate(const std::string& name) const {
  std::error_code error;
  fs::path path = fs::canonical(folder_ / name, error);
  if (error) refuse(name, fmt::format("cannot be opened: {}", error.message()));
  if (std::mismatch(folder_.begin(), folder_.end(), path.begin(), path.end()).first !=
      folder_.end()) {
    refuse(name, "leaves the folder through a symbolic link");
  }
  if (!fs::is_regular_file(path, error)) refuse(name, "is not a regular file");
  return path;
}

void Reader::check_file(ir::DType dtype, Stored& stored) const {
  const File file = File::open(locate(stored.file));
  const std::string start = first_bytes(file, kMostHeaderBytes);
  const NpyHeader header = [&] {
    try {
      return parse_npy_header(start);
    } catch (const Refusal& refusal) {
      refuse(stored.file, refusal.what());
    }
  }();
  if (header.dtype != dtype || header.shape != stored.shape) {
    refuse(stored.file,
           fmt::format("holds {}, where index.json calls for {}",
                       describe(header.dtype, header.shape), describe(dtype, stored.shape)));
  }
  const auto wanted = static_cast<std::int64_t>(header.bytes) + bytes_of(dtype, stored.shape);
  if (const std::int64_t bytes = file.status().st_size; bytes != wanted) {
    refuse(stored.file, fmt::format("is {}: it has {} bytes, and its header calls for {}",
                                    bytes < wanted ? "cut short" : "too long", bytes, wanted));
  }
  stored.header_bytes = header.bytes;
}

}  // namespace levada::capture
