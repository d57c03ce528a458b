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
#include <set>

#include "ir/json.hpp"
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

/// The nest's, and then its survey's.
std::vector<Order> orders_for(const Lifted& lifted, const llvm::Function& host) {
  const lift::Nest& nest = *lifted.nest;
  const Order main{
      nest.task.program, &host, lifted.location,        lifted.reorder, lifted.exact_math,
      lifted.contracts,  false, nest.survey.has_value()};
  if (!nest.survey) return {main};
  return {
      main,
      {nest.survey->program, &host, main.location, false, main.exact_math, main.contracts, true}};
}

/// The same for the copies of a loop that inlining and unrolling have made, if one can serve for
/// all.
std::string key_of(const std::vector<Order>& orders, bool do_names_count) {
  std::string key;
  for (Order order : orders) {
    ir::Function& entry = order.program.functions.front();
    if (!do_names_count) {
      entry.name.clear();
      for (ir::Parameter& parameter : entry.parameters) parameter.name.clear();
    }
    key += fmt::format("{}{}{}{}", ir::to_json(order.program), order.reorder, order.exact_math,
                       order.contracts);
    for (const llvm::Attribute& attribute : order.host->getAttributes().getFnAttrs())
      if (attribute.isStringAttribute()) key += attribute.getAsString();
    // Without lines, the function is all that tells where a nest is.
    if (order.location.line == 0) key += order.host->getName();
  }
  return key;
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

  /// Once, however many copies of the loop there are.
  template <class Remark>
  void say(const Place& place, const std::string& text) {
    Remark remark(kPassName, "Nest", llvm::DebugLoc(place.location), place.block);
    if (remark.isEnabled() && said_.insert(remark.getLocationStr() + text).second)
      module_.getContext().diagnose(remark << text);
  }

  void say_left(const Place& place, const std::string& cause) {
    if (!place.location || !is_in_library(*place.location))
      say<llvm::OptimizationRemarkMissed>(place, "loop left as it is: " + cause);
  }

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
    std::map<std::string, std::size_t> by_key;
    std::vector<std::size_t> first_orders;
    for (const auto& [lifted, place] : found_) {
      const std::vector<Order> own = orders_for(*lifted, *place.block->getParent());
      const auto [known, is_new] = by_key.emplace(key_of(own, options_.instrument), orders.size());
      if (is_new) orders.insert(orders.end(), own.begin(), own.end());
      first_orders.push_back(known->second);
    }
    const bool wants_remarks =
        module_.getContext().getDiagHandlerPtr()->isAnyRemarkEnabled(kPassName);
    const std::vector<Delivery> deliveries = deliver(module_, orders, options_, wants_remarks);
    has_changed_ = true;
    for (std::size_t number = 0; number < found_.size(); ++number) {
      const Delivery* nest = &deliveries[first_orders[number]];
      install(found_[number], *nest, found_[number].lifted->nest->survey ? nest + 1 : nullptr);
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
  std::set<std::string> said_;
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
