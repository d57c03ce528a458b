#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/program.hpp"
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
  std::shared_ptr<ir::Program> program(std::size_t number);

 private:
  /// Of a regular file within the folder.
  std::filesystem::path locate(const std::string& name) const;
  std::string read_whole(const std::string& name, std::size_t most_bytes) const;
  void check_file(ir::DType dtype, Stored& stored) const;

  std::filesystem::path folder_;
  std::vector<Entry> entries_;
  std::map<std::filesystem::path, std::string> digests_;
  std::map<std::string, std::shared_ptr<ir::Program>> programs_;  ///< By digest.
};

}  // namespace levada::capture
