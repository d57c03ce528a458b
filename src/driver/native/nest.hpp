#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// From a loop nest of C or C++ to the C that stands in for it. `machine::plan_for` comes first.
namespace levada::driver {

struct NestOrder {
  ir::Program program;
  std::string name;   ///< Of its `levada_nest`. What its units share besides must start with this.
  std::string place;  ///< For people.
  std::string target = "cpu";
  bool instrument = false;
  std::filesystem::path library_folder = {};  ///< Where the runtimes are.
  bool reorder = false;
  bool may_alone_reorder = false;  ///< clang is not allowed to.
  bool is_survey = false;
  bool serves_threads = false;  ///< It is the survey of a nest that runs only on threads.
  bool has_survey = false;
  bool is_miniature = false;  ///< For tests: it is taken whatever it gains.
};

struct NestCode {
  ir::Program optimized;
  std::vector<transform::Remark> remarks;
  std::string cause = {};  ///< Why there are no units. It completes "loop left as it is: ".
  std::vector<std::string> units = {};  ///< Files of C.
  /// With less, as `analysis::work_of` counts, the original loop is the quicker.
  std::int64_t least_work = 0;
  bool needs_threads = false;  ///< They are all that it gains.
  bool is_minor = false;       ///< And memory bounds what they give.
};

NestCode compile_nest(const NestOrder& order);

/// A string literal of C, for any bytes.
std::string c_literal(std::string_view text);

}  // namespace levada::driver
