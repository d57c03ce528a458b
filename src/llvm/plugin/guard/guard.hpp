#pragma once

#include "llvm/plugin/lifted.hpp"

namespace llvm {
class Constant;
}

namespace levada::plugin {

struct Compiled {
  llvm::Constant* nest;
  llvm::Constant* survey;  ///< Null if the nest has none.
  double least_work;
};

/// Puts code before the loop that runs the compiled nest in its place, if all that this takes for
/// granted is so. The loop itself is not touched.
void insert_guard(const Lifted& lifted, const Compiled& compiled);

}  // namespace levada::plugin
