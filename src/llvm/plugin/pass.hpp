#pragma once

#include <llvm/IR/PassManager.h>

namespace levada::plugin {

/// Lifts the largest nests that it can, has them compiled, and puts a guard before each that gains.
llvm::PreservedAnalyses optimize_nests(llvm::Module& module, llvm::ModuleAnalysisManager& analyses);

}  // namespace levada::plugin
