#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "driver/tuning/database.hpp"
#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::driver {

/// The call that a program is compiled for.
struct Occasion {
  std::string target;
  std::vector<std::int64_t> integers;  ///< The values of the entry's `Int64` parameters.
};

struct Tuned {
  ir::Program program;
  /// Preconditions that the program lacks. Where they hold, the same winners would be chosen.
  std::vector<ir::Value> size_tests;
  /// The program is up to date for as long as the winners of these regions have this stamp.
  std::vector<std::string> regions;
  std::string stamp;
  /// With size tests, a digest of the normal form, which the programs for other sizes share.
  std::string origin;
};

/// Empty if there is no winner.
std::string stamp_of(const std::vector<Winner>& winners);

/// As `optimize`, but each region follows the tuning database's recipe for its size. One that can
/// no longer be followed is ignored.
Tuned optimize_with_winners(ir::Program program, const Occasion& occasion,
                            const transform::Settings& settings);

/// An optimized program, and what the passes said meanwhile.
struct Version {
  ir::Program program;
  std::vector<transform::Remark> by_passes;
};

/// For a loop nest of C, which is compiled before its sizes are known: versions of its normal form
/// that follow the winners, each with the preconditions of its size classes. They are to be tried
/// in order, ahead of the one that the heuristics give. The settings' remarks tell of the winners.
std::vector<Version> tuned_versions(const ir::Program& normal, std::string_view target,
                                    const transform::Settings& settings);

}  // namespace levada::driver
