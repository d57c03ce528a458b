#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "driver/native/nest.hpp"
#include "driver/native_tools/manifest.hpp"
#include "driver/tuning/winners.hpp"

namespace levada::driver {

/// The further versions of a loop nest: those that follow the tuning database, and those that
/// `--levada-target` and `--levada-instrument` ask for. Each is a file of C.
class Additions {
 public:
  /// `usual` is what the heuristics have made of `normal`, for the CPU.
  Additions(const NestOrder& order, ir::Program normal, const Version& usual);

  /// Whether there is a reason to take the nest, whatever the usual version gains.
  bool has_any() const { return !units_.empty(); }
  const std::vector<std::string>& units() const { return units_; }
  const std::vector<transform::Remark>& remarks() const { return remarks_; }

  /// C for the file of the usual version, after nest.h. It defines `entry`, and the macro LAUNCH as
  /// the last two fields of the `levada_nest`. The usual version runs from `least_work` on, or with
  /// none never: the original loop then runs where no other version does.
  std::string joint(std::optional<std::int64_t> least_work) const;

 private:
  std::vector<Version> device_versions();
  void add_for_full_runtime(const Version& version, Purpose purpose, bool is_for_device);
  void add_captures();
  /// Gives the name of its entry.
  std::string add_unit(const std::string& text);

  const NestOrder& order_;
  ir::Program normal_;
  ir::Location location_;
  NestManifest manifest_;
  bool is_offloaded_ = false;
  std::vector<std::string> units_;
  std::vector<std::string> tuned_entries_;
  std::vector<std::string> full_entries_;  ///< One for each version of the manifest.
  std::vector<transform::Remark> remarks_;
};

}  // namespace levada::driver
