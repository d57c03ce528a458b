#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "driver/signature.hpp"
#include "measure/capture/index.hpp"

namespace levada::capture {

/// A capture that anyone may have written. Every fault is a `Refusal` that names its place.
class Reader {
 public:
  /// Reads the index alone.
  explicit Reader(const std::filesystem::path& folder);

  std::size_t size() const { return entries_.size(); }
  /// Checks the entry against its program, and against the header and length of each of its files.
  const Entry& entry(std::size_t number);
  /// The entries that share a program get the same object.
  std::shared_ptr<ir::Program> program(std::size_t number) {
    return region_of(entries_.at(number)).program;
  }

 private:
  struct Region {
    std::shared_ptr<ir::Program> program;
    std::vector<driver::Argument> arguments;
  };

  const Region& region_of(const Entry& entry);
  /// Of a regular file within the folder.
  std::filesystem::path locate(const std::string& name) const;
  void check_file(ir::DType dtype, Stored& stored) const;

  std::filesystem::path folder_;
  std::vector<Entry> entries_;
  /// Of the programs' files, each of which is read once however many names it has.
  std::map<std::pair<dev_t, ino_t>, std::string> digests_;
  std::map<std::string, Region> regions_;  ///< By digest.
};

}  // namespace levada::capture
