#include "driver/pipeline.hpp"

#include <fmt/core.h>

#include <array>
#include <span>
#include <string_view>

#include "ir/verify.hpp"
#include "machine/capacities.hpp"
#include "support/error.hpp"
#include "targets/cpu/common_work.hpp"
#include "targets/cpu/products.hpp"
#include "targets/cpu/schedule.hpp"
#include "targets/cpu/vector_forms/vector_forms.hpp"
#include "targets/gpu/passes.hpp"
#include "transform/copies.hpp"
#include "transform/dense/dense.hpp"
#include "transform/idioms/idioms.hpp"
#include "transform/lanes/lanes.hpp"
#include "transform/matrix_vector/matrix_vector.hpp"
#include "transform/nests/nests.hpp"
#include "transform/on_request/on_request.hpp"
#include "transform/parallelism/parallelism.hpp"
#include "transform/passes.hpp"
#include "transform/sparse_products.hpp"
#include "transform/storage/storage.hpp"
#include "transform/strips/strips.hpp"
#include "transform/time_tiling/time_tiling.hpp"
#include "transform/vector_forms/vector_forms.hpp"

namespace levada::driver {
namespace {

using transform::Settings;

struct Pass {
  std::string_view name;
  ir::NodePtr (*run)(const ir::Function&, ir::Names&, const Settings&);
};

/// For a pass that has no choices to make or to explain.
template <ir::NodePtr (*run)(const ir::Function&, ir::Names&)>
ir::NodePtr plain(const ir::Function& function, ir::Names& names, const Settings& /*settings*/) {
  return run(function, names);
}

/// For a pass on which recipes have no say here.
template <ir::NodePtr (*run)(const ir::Function&, ir::Names&, const Settings&)>
ir::NodePtr unadvised(const ir::Function& function, ir::Names& names, const Settings& settings) {
  Settings without_advice = settings;
  without_advice.advisor = nullptr;
  return run(function, names, without_advice);
}

ir::NodePtr keep_order_if_asked(const ir::Function& function, ir::Names& names,
                                const Settings& settings) {
  return settings.reorder ? function.body : transform::keep_written_order(function, names);
}

ir::NodePtr move_maps_outwards(const ir::Function& function, ir::Names& names,
                               const Settings& settings) {
  return transform::move_maps_outwards(function, names, machine::capacities().processors, settings);
}

ir::NodePtr move_whole_maps_outwards(const ir::Function& function, ir::Names& names,
                                     const Settings& settings) {
  return transform::move_maps_outwards(function, names, 0, settings);
}

constexpr Pass kSimplify{"simplify", plain<transform::simplify>};
constexpr Pass kRemoveDeadCode{"remove dead code", plain<transform::remove_dead_code>};
constexpr Pass kKeepInRegisters{"keep in registers", transform::keep_in_registers};
constexpr Pass kInlineProducers{"inline producers", transform::inline_producers};
constexpr Pass kFindParallelLoops{"find parallel loops", transform::find_parallel_loops};
constexpr Pass kChooseProducts{"choose products", cpu::choose_products};
constexpr Pass kExpandThinProducts{"expand thin products", plain<cpu::expand_thin_products>};
constexpr Pass kFuseLoops{"fuse loops", transform::fuse_loops};
constexpr Pass kReuseDeadInputs{"reuse dead inputs", transform::reuse_dead_inputs};
constexpr Pass kCollapseNests{"collapse nests", transform::collapse_nests};
constexpr Pass kUnrollShortLoops{"unroll short loops", transform::unroll_short_loops};
constexpr Pass kReshapeNests{"reshape nests", transform::reshape_nests};
constexpr Pass kUnrollAndJam{"unroll and jam", transform::unroll_and_jam};
constexpr Pass kBorrowArrays{"borrow arrays", plain<transform::borrow_arrays>};
constexpr Pass kPlanMemory{"plan memory", plain<transform::plan_memory>};

/// Brings the many ways to write a computation to one form, for any target.
constexpr std::array kNormalization{
    // Unused type tags and temporaries would stand in the way of everything else.
    Pass{"propagate flags", plain<transform::propagate_flags>},
    Pass{"see through parts", plain<transform::see_through_parts>},
    kRemoveDeadCode,
    kSimplify,
    // A subscript that is an expression can be proved in bounds, and its loop parallel.
    Pass{"select indices", plain<transform::select_indices>},
    Pass{"see through reshapes", transform::see_through_reshapes},
    // First, since it leaves a small part of the loops that there were.
    kInlineProducers,
    // A short vector that a loop adds to becomes accumulators.
    kKeepInRegisters,
    // A loop that can fail is seldom parallel.
    Pass{"trust counters", plain<transform::trust_counters>},
    Pass{"hoist checks", transform::hoist_checks},
    // It makes accumulators of variables that would keep a loop in order.
    Pass{"free running extremes", transform::free_running_extremes},
    kFindParallelLoops,
    Pass{"split at pivots", transform::split_at_pivots},
    // Early, so that a work array is a temporary like any other to what follows.
    Pass{"privatize arrays", transform::privatize_arrays},
    Pass{"order loops", transform::order_loops},
    // Loops written element by element are producers now too.
    kInlineProducers,
    Pass{"forward copies", transform::forward_copies},
};

constexpr std::array kIdioms{
    // Once the factors are expressions in the terms, and before the products are given to a target.
    Pass{"recognize products", transform::recognize_products},
    // After the producers are inlined, which would be computed again for each entry that reads
    // them.
    Pass{"expand sparse products", transform::expand_sparse_products},
};

constexpr std::array kCleanUp{
    // After the last pass that writes sums.
    Pass{"keep written order", keep_order_if_asked},
    // Before fusion, which can join a `Reduce` to its neighbors.
    Pass{"keep narrow sums in registers", transform::keep_narrow_sums_in_registers},
    kSimplify,
    // Before fusion mixes fills and copies with other work.
    Pass{"swap for copies", transform::swap_for_copies},
    Pass{"trim overwritten", transform::trim_overwritten},
    kSimplify,
    kRemoveDeadCode,
};

constexpr std::array kForCpu{
    // A loop that can fail does not fuse.
    Pass{"check by flags", transform::check_by_flags},
    kFuseLoops,
    Pass{"privatize rows", transform::privatize_rows},
    // After fusion, which gathers what is done with each row's dot product into one loop.
    Pass{"share matrix passes", transform::share_matrix_passes},
    Pass{"block substitutions", transform::block_substitutions},
    Pass{"push terms", transform::push_terms},
    // While each statement of a time step is still a nest of maps.
    Pass{"tile time", transform::tile_time},
    // While a sweep is still one nest, edges and all.
    Pass{"pipeline sweeps", transform::pipeline_sweeps},
    Pass{"skew sweeps", transform::skew_sweeps},
    // After fusion, so that one pass over the data serves all its targets.
    Pass{"split scatters", transform::split_scatters},
    // For the temporaries that fusion and time tiles have left.
    Pass{"fuse in strips", transform::fuse_in_strips},
    // After all fusion, since an array with two lives cannot shrink.
    kReuseDeadInputs,
    // So that the middle of a row can sink into the loops over its window.
    Pass{"split borders", transform::split_borders},
    // After the passes that look for whole nests, which strips and blocks would hide.
    Pass{"sink in strips", transform::sink_in_strips},
    Pass{"free parallel statements", transform::free_parallel_statements},
    // After fusion, which gathers the statements of a sequential loop into one map.
    Pass{"move maps outwards", move_maps_outwards},
    // After the passes that order loops by rules, which would undo what a recipe asks for.
    kReshapeNests,
    Pass{"tile nests", transform::tile_nests},
    // Last of the passes that reshape nests: what they leave is hard to analyze.
    kCollapseNests,
    Pass{"split ranges", transform::split_ranges},
    // Once the middle of each row is free of its edges.
    kUnrollAndJam,
    Pass{"jam dots", transform::jam_dots},
    Pass{"jam updates", transform::jam_updates},
    // After the passes that take a loop of constant length to be short.
    Pass{"fix lengths", transform::fix_lengths},
    // The loop around a short one becomes innermost, and so can be vectorized.
    kUnrollShortLoops,
    kKeepInRegisters,
    kSimplify,
    kRemoveDeadCode,
    // It hides the recurrences from whatever looks for them in subscripts.
    Pass{"carry in registers", plain<transform::carry_in_registers>},
    // For the loops that nothing else could vectorize.
    Pass{"run in lanes", transform::run_in_lanes},
    kSimplify,
    kRemoveDeadCode,
    // Late, since blocks hide a loop's range from other passes.
    Pass{"search in blocks", transform::search_in_blocks},
    Pass{"select without positions", cpu::select_without_positions},
    // Once it is settled which loops are innermost, and what is in them.
    Pass{"choose vector forms", cpu::choose_vector_forms},
    kRemoveDeadCode,
    Pass{"unroll", transform::unroll_loops},
    Pass{"schedule loops", cpu::schedule_loops},
    Pass{"share work estimates", plain<cpu::share_work_estimates>},
};

/// Last, since no other pass keeps a loan or a release in its place.
constexpr std::array kMemory{kBorrowArrays, kPlanMemory};

constexpr std::array kForDevice{
    kFuseLoops,
    kReuseDeadInputs,
    // A sum down the columns becomes a thread for each, which keeps it in a register.
    Pass{"move maps outwards", move_whole_maps_outwards},
    kSimplify,
    kFindParallelLoops,
    kReshapeNests,
    kCollapseNests,
    kUnrollAndJam,
    kUnrollShortLoops,
    kKeepInRegisters,
    kSimplify,
    kRemoveDeadCode,
    // Nothing may simplify from here on, since that would dissolve a kernel of one iteration.
    Pass{"offload", gpu::offload},
    kRemoveDeadCode,
    // For what is left on the host.
    Pass{"choose products", unadvised<cpu::choose_products>},
    Pass{"schedule loops", unadvised<cpu::schedule_loops>},
    kBorrowArrays,
    kPlanMemory,
    Pass{"place transfers", plain<gpu::place_transfers>},
};

void verify(const ir::Program& program, std::string_view culprit) {
  if (const auto fault = ir::find_fault(program)) {
    throw InternalError(fmt::format("broken IR after \"{}\": {}", culprit, *fault));
  }
}

template <class Rewrite>
void run(std::string_view name, ir::Program& program, const Rewrite& rewrite) {
  bool changed = false;
  for (ir::Function& function : program.functions) {
    const ir::NodePtr before = function.body;
    function.body = rewrite(function);
    changed |= function.body != before;
  }
  if (changed) verify(program, name);
}

void run(std::span<const Pass> passes, ir::Program& program, const Settings& settings) {
  for (const Pass& pass : passes) {
    run(pass.name, program,
        [&](const ir::Function& function) { return pass.run(function, program.names, settings); });
  }
}

void run_for_cpu(ir::Program& program, const Settings& settings, Products products) {
  transform::Shelf shelf;
  // Before fusion, for the sums that no library may or can take.
  if (!settings.reorder || products == Products::Generated) {
    run("tile sums", program, [&](const ir::Function& function) {
      return transform::tile_sums(function, program.names, settings, shelf);
    });
  }
  run(kForCpu, program, settings);
  run("restore kernels", program,
      [&](const ir::Function& function) { return shelf.restored(function.body, program.names); });
  run(kMemory, program, settings);
}

}  // namespace

ir::Program normalize(ir::Program program, const Settings& settings) {
  verify(program, "the front end");
  run(kNormalization, program, settings);
  return program;
}

ir::Program specialize(ir::Program program, const Settings& settings, Products products) {
  if (products == Products::ByRuntime || settings.for_device) run(kIdioms, program, settings);
  run(std::array{settings.for_device ? kExpandThinProducts : kChooseProducts}, program, settings);
  run(kCleanUp, program, settings);
  settings.for_device ? run(kForDevice, program, settings)
                      : run_for_cpu(program, settings, products);
  return program;
}

ir::Program optimize(ir::Program program, const Settings& settings, Products products) {
  return specialize(normalize(std::move(program), settings), settings, products);
}

}  // namespace levada::driver
