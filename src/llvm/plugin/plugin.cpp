#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>

#include "llvm/plugin/pass.hpp"

namespace {

struct LevadaPass : llvm::PassInfoMixin<LevadaPass> {
  static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses) {
    return levada::plugin::optimize_nests(module, analyses);
  }
};

}  // namespace

// By this point clang has inlined, and has settled which products it fuses and which constants it
// folds. It has not yet vectorized.
extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "levada", "1", [](llvm::PassBuilder& builder) {
            builder.registerOptimizerEarlyEPCallback(
                [](llvm::ModulePassManager& passes, llvm::OptimizationLevel level) {
                  if (level != llvm::OptimizationLevel::O0) passes.addPass(LevadaPass());
                });
          }};
}
