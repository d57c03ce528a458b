#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/program.hpp"

namespace llvm {
class Constant;
class Function;
class FunctionCallee;
class Module;
}  // namespace llvm

// Having programs compiled, by a process of its own: LLVM exports an isl that clashes with ours.
namespace levada::plugin {

/// What the driver was told.
struct Options {
  std::string target = "cpu";
  bool reorder = false;
  bool instrument = false;
  bool is_for_this_machine = false;  ///< With `-march=native`.
  bool is_miniature = false;         ///< For tests: no nest is too small, or gains too little.

  static Options from_driver();
};

/// A program's parameters are its arrays, each with its extents and strides, and then its scalars.
/// It returns only scalars, and cannot fail but for a lack of memory.
struct Order {
  ir::Program program;
  /// The user's function, whose attributes say which instructions may be used.
  const llvm::Function* host;
  ir::Location location;   ///< Of the outermost loop.
  bool reorder = false;    ///< Sums of floats may be taken in any order.
  bool exact_math = true;  ///< Math functions must give the bits of libm's scalar ones.
  bool contracts = false;  ///< Any product and sum may be fused.
  /// It only finds ranges for the guard of the order before it: it stays on the CPU, unrecorded.
  bool is_survey = false;
  bool has_survey = false;  ///< Its guard runs a survey, which it must gain enough to pay for.
};

struct Remark {
  std::string file;
  std::uint32_t line;
  std::string text;
};

struct Delivery {
  /// A `levada_nest`. Null if the program would gain nothing, or could not be compiled.
  llvm::Constant* nest = nullptr;
  std::string cause;  ///< Why it is null. It completes "loop left as it is: ".
  std::vector<Remark> remarks;
  /// With less than this, as `analysis::work_of` counts, the original loop is the quicker.
  double least_work = 0;
};

/// Why no loop of the function can be delivered, if that is so. It is a cause as above.
std::optional<std::string> obstacle_in(const llvm::Function& function);

/// Ends the compiler if it works too long while this lasts. The driver then runs plain clang.
class Watchdog {
 public:
  Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

 private:
  std::optional<timer_t> timer_;
};

/// Gives one delivery for each order, and adds their code to `module`. It never throws.
std::vector<Delivery> deliver(llvm::Module& module, std::span<const Order> orders,
                              const Options& options, bool wants_remarks);

/// Functions of runtime/native/abi.h. They are null at run time if the program was linked without
/// the runtime, and the guard then takes the original loop.
llvm::FunctionCallee declare_run(llvm::Module& module);
llvm::FunctionCallee declare_peek(llvm::Module& module);

}  // namespace levada::plugin
