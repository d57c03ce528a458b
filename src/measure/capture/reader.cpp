#include "measure/capture/reader.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "ir/json.hpp"
#include "ir/json_format.hpp"
#include "measure/capture/matching.hpp"
#include "measure/capture/npy.hpp"
#include "measure/capture/program_digest.hpp"
#include "support/files.hpp"

namespace fs = std::filesystem;

namespace levada::capture {
namespace {

constexpr char kIndexName[] = "index.json";

[[noreturn]] void refuse(std::string_view file, std::string_view cause) {
  throw Refusal(fmt::format("the capture's file {:?} {}", file, cause));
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
  entries_ = parse_index(read_whole(kIndexName, kIndex.max_bytes));
}

const Entry& Reader::entry(std::size_t number) {
  Entry& entry = entries_.at(number);
  const std::shared_ptr<const ir::Program> own_program = program(number);
  try {
    require_match(entry, *own_program);
  } catch (const Refusal& refusal) {
    throw Refusal(fmt::format("entry {} does not suit its program: {}", number, refusal.what()));
  }
  for (Input& input : entry.inputs) {
    if (input.stored) check_file(input.dtype, *input.stored);
  }
  for (Output& output : entry.outputs) check_file(output.dtype, output.stored);
  return entry;
}

std::shared_ptr<ir::Program> Reader::program(std::size_t number) {
  const Entry& entry = entries_.at(number);
  const fs::path path = locate(entry.program);
  if (!digests_.contains(path)) {
    const std::string text = read_whole(entry.program, ir::stored::kMostBytes);
    const std::string digest = program_digest(text);
    // Before the digests are compared, since the cause of a refusal here says more.
    if (!programs_.contains(digest)) {
      try {
        programs_.emplace(digest, std::make_shared<ir::Program>(ir::from_json(text)));
      } catch (const Refusal& refusal) {
        refuse(entry.program, fmt::format("is refused: {}", refusal.what()));
      }
    }
    digests_.emplace(path, digest);
  }
  if (digests_.at(path) != entry.program_digest)
    refuse(entry.program, "has been changed: its digest is not the one in index.json");
  return programs_.at(entry.program_digest);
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

std::string Reader::read_whole(const std::string& name, std::size_t most_bytes) const {
  const File file = File::open(locate(name));
  const auto bytes = static_cast<std::size_t>(file.status().st_size);
  if (bytes > most_bytes) refuse(name, fmt::format("is larger than {} MiB", most_bytes >> 20));
  return file.contents();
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
