#include "llvm/plugin/pass.hpp"

#include <fmt/core.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/GlobalsModRef.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include <cstdlib>

#include "llvm/plugin/backend.hpp"
#include "llvm/plugin/guard/guard.hpp"
#include "llvm/plugin/lifted.hpp"

namespace levada::plugin {
namespace {

constexpr const char* kPassName = "levada";
/// No nest with less pays for its guard, whatever the back end makes of it.
constexpr double kLeastWork = 10'000;

struct Place {
  const llvm::DILocation* location;
  const llvm::BasicBlock* block;
};

template <class Remark>
void say(const Place& place, const std::string& text) {
  Remark remark(kPassName, "Nest", llvm::DebugLoc(place.location), place.block);
  if (remark.isEnabled()) place.block->getContext().diagnose(remark << text);
}

void say_left(const Place& place, const std::string& cause) {
  say<llvm::OptimizationRemarkMissed>(place, "loop left as it is: " + cause);
}

/// The optimizer names the option as Python has it.
std::string in_terms_of_c(std::string remark) {
  constexpr std::string_view kOption = "reorder=False";
  const std::size_t place = remark.find(kOption);
  return place == std::string::npos
             ? remark
             : remark.replace(place, kOption.size(), "the lack of -ffast-math or --levada-reorder");
}

Place place_of(const llvm::Loop& loop) {
  return {users_place(loop.getStartLoc().get()), loop.getHeader()};
}

std::optional<std::string> cause_to_skip(const llvm::Function& function) {
  if (function.getName().contains(".omp_outlined")) return "it is in a parallel region of OpenMP";
  if (function.hasOptNone()) return "its function is not to be optimized";
  if (function.callsFunctionThatReturnsTwice()) return "its function calls setjmp";
  return obstacle_in(function);
}

class Pass {
 public:
  Pass(llvm::Module& module, llvm::FunctionAnalysisManager& analyses)
      : module_(module), analyses_(analyses) {}

  bool run() {
    for (llvm::Function& function : module_) {
      if (!function.isDeclaration() && !function.hasAvailableExternallyLinkage() &&
          !function.getName().contains(".levada."))
        visit(function);
    }
    if (!found_.empty()) compile();
    return has_changed_;
  }

 private:
  struct Found {
    std::unique_ptr<Lifted> lifted;
    Place place;
  };

  void visit(llvm::Function& function) {
    llvm::LoopInfo& loops = analyses_.getResult<llvm::LoopAnalysis>(function);
    if (loops.empty()) return;
    const std::vector<llvm::Loop*> outermost(loops.rbegin(), loops.rend());
    if (const auto cause = cause_to_skip(function)) {
      for (const llvm::Loop* loop : outermost) say_left(place_of(*loop), *cause);
      return;
    }
    const Analyses known{loops, analyses_.getResult<llvm::DominatorTreeAnalysis>(function),
                         analyses_.getResult<llvm::TargetLibraryAnalysis>(function),
                         analyses_.getResult<llvm::AAManager>(function)};
    // All forms are settled before any loop is read, since they may move values between loops.
    for (llvm::Loop* loop : outermost) {
      const auto is_candidate = [&](llvm::Loop* inner) {
        return !obstacle_in(*inner, known.library);
      };
      if (llvm::none_of(loop->getLoopsInPreorder(), is_candidate)) continue;
      has_changed_ |=
          llvm::simplifyLoop(loop, &known.dominators, &loops, nullptr, nullptr, nullptr, false);
    }
    for (llvm::Loop* loop : loops) {
      if (llvm::any_of(loop->getLoopsInPreorder(),
                       [&](llvm::Loop* inner) { return !obstacle_in(*inner, known.library); }))
        has_changed_ |= llvm::formLCSSARecursively(*loop, known.dominators, &loops, nullptr);
    }
    for (llvm::Loop* loop : llvm::reverse(loops)) visit(*loop, known);
  }

  void visit(llvm::Loop& loop, const Analyses& known) {
    auto cause = obstacle_in(loop, known.library);
    if (!cause) {
      try {
        return keep(lift_nest(loop, known, {options_.reorder, options_.target != "cpu"}),
                    place_of(loop));
      } catch (const lift::Unliftable& refusal) {
        cause = refusal.what();
      } catch (const std::exception& fault) {
        cause = fmt::format("the lifter failed ({})", fault.what());
      }
    }
    say_left(place_of(loop), *cause);
    for (llvm::Loop* inner : loop) visit(*inner, known);
  }

  void keep(std::unique_ptr<Lifted> lifted, const Place& place) {
    const auto* work = lifted->nest->work.as<ir::Constant>();
    if (work && work->number.real() < kLeastWork && !options_.is_miniature)
      return say_left(place, "it is not known to have enough work");
    found_.push_back({std::move(lifted), place});
  }

  void compile() {
    std::vector<Order> orders;
    for (const auto& [lifted, place] : found_) {
      const lift::Nest& nest = *lifted->nest;
      Order order{nest.task.program,
                  place.block->getParent(),
                  lifted->location,
                  lifted->reorder,
                  lifted->exact_math,
                  lifted->contracts,
                  false,
                  nest.survey.has_value()};
      orders.push_back(order);
      if (!nest.survey) continue;

      orders.push_back({nest.survey->program, order.host, order.location, false, order.exact_math,
                        order.contracts, true});
    }
    const bool wants_remarks =
        module_.getContext().getDiagHandlerPtr()->isAnyRemarkEnabled(kPassName);
    const std::vector<Delivery> deliveries = deliver(module_, orders, options_, wants_remarks);
    has_changed_ = true;
    auto delivery = deliveries.begin();
    for (const Found& found : found_) {
      const Delivery& nest = *delivery++;
      install(found, nest, found.lifted->nest->survey ? &*delivery++ : nullptr);
    }
  }

  void install(const Found& found, const Delivery& nest, const Delivery* survey) {
    if (!nest.nest || (survey && !survey->nest))
      return say_left(found.place, nest.nest ? survey->cause : nest.cause);
    const auto* work = found.lifted->nest->work.as<ir::Constant>();
    if (work && work->number.real() < nest.least_work)
      return say_left(found.place, "it is not known to have enough work");
    insert_guard(*found.lifted, {nest.nest, survey ? survey->nest : nullptr, nest.least_work});
    // The driver then runs plain clang.
    if (llvm::verifyFunction(*found.place.block->getParent(), &llvm::errs())) std::abort();

    say<llvm::OptimizationRemark>(
        found.place, survey
                         ? "loop nest optimized; the range of its subscripts is found at run time"
                         : "loop nest optimized");
    for (const Remark& remark : nest.remarks) {
      const auto known = found.lifted->places.find({remark.file, remark.line});
      const bool is_known = known != found.lifted->places.end();
      say<llvm::OptimizationRemarkAnalysis>(
          {is_known ? known->second : found.place.location, found.place.block},
          in_terms_of_c(remark.text));
    }
  }

  llvm::Module& module_;
  llvm::FunctionAnalysisManager& analyses_;
  const Options options_ = Options::from_driver();
  std::vector<Found> found_;
  bool has_changed_ = false;
};

}  // namespace

llvm::PreservedAnalyses optimize_nests(llvm::Module& module,
                                       llvm::ModuleAnalysisManager& analyses) {
  const Watchdog watchdog;
  auto& of_functions =
      analyses.getResult<llvm::FunctionAnalysisManagerModuleProxy>(module).getManager();
  if (!Pass(module, of_functions).run()) return llvm::PreservedAnalyses::all();
  llvm::PreservedAnalyses kept = llvm::PreservedAnalyses::none();
  // It would go on to say that no call can touch a static array, which a guard now hands out.
  if (module.getFunction("levada_native_run")) kept.abandon<llvm::GlobalsAA>();
  return kept;
}

}  // namespace levada::plugin
