#include "targets/gpu/emit/kernel_body.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "codegen/statements.hpp"
#include "codegen/values.hpp"
#include "ir/walk.hpp"
#include "machine/foreign.hpp"
#include "runtime/abi.h"
#include "runtime/device/abi.h"
#include "targets/gpu/emit/packs.hpp"
#include "targets/gpu/emit/words.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using codegen::Graph;
using codegen::ParallelLoop;
using codegen::Printer;
using codegen::Scalar;

constexpr std::int64_t kMostPrivateBytes = 512;
constexpr std::int64_t kAlignment = 16;
/// If all threads asked in every round, the one word would be what they wait for.
constexpr int kRoundsBetweenPolls = 8;

bool is_team_loop(const Node& node) {
  return node.schedule() && node.schedule()->spread == Spread::Team;
}
bool is_grid_loop(const Node& node) { return is_kernel(node) && !is_team_loop(node); }
NodePtr pointer_to(const Node& node) { return with_kind(node, node.kind); }

bool writes_memory(const Printer& printer, const NodePtr& node) {
  return std::ranges::any_of(outer_usage(node), [&](const auto& entry) {
    return entry.second.writes && !printer.storage(entry.first).is_register;
  });
}

void print_plain_loop(Printer& printer, const ParallelLoop& parallel) {
  const std::string begin = name_index(printer, parallel.loop.begin);
  print_loop(printer, parallel.node, begin, name_index(printer, parallel.loop.end));
}

/// The iterations of the grid's loops inside `loop`, if they make a box.
Expr iterations_inside(const Loop& loop) {
  Expr count = 1;
  for_each_node(loop.body, [&](const NodePtr& node) {
    if (is_grid_loop(*node))
      count = count * sym::max(node->as_loop()->end - node->as_loop()->begin, 1);
  });
  return count;
}

}  // namespace

KernelBody::KernelBody(NodePtr nest, const Surroundings& surroundings, Kernel& kernel)
    : nest_(std::move(nest)),
      surroundings_(surroundings),
      kernel_(kernel),
      bounds_(nest_),
      accumulators_(accumulators_of(*nest_)),
      has_teams_(any_node(nest_, is_team_loop)),
      is_private_(!has_teams_) {
  const auto print_spread = [this](Printer& printer, const ParallelLoop& parallel) {
    is_team_loop(parallel.node) ? print_team_loop(printer, parallel)
                                : print_grid_loop(printer, parallel);
  };
  target_ = {.loops = {{codegen::ScheduleKind::Serial, print_plain_loop},
                       {codegen::ScheduleKind::Spread, print_spread}},
             .takes_over = [this](Printer& printer,
                                  const Node& node) { return takes_over(printer, node); },
             .language = codegen::Language::Kernel,
             // A loop nest of C is fused only where its host would fuse it.
             .has_fma = !machine::foreign() || machine::foreign()->has_fma};
}

bool KernelBody::is_accumulator(Container container) const {
  return std::ranges::count(accumulators_, container, &Accumulator::container) > 0;
}

bool KernelBody::takes_over(Printer& printer, const Node& node) {
  if (!is_private_ && print_for_first_thread(printer, node)) return true;
  const auto* store = node.as<Store>();
  if (const auto* allocate = node.as<Allocate>();
      allocate && allocate->placement != Placement::Register) {
    print_allocation(printer, *allocate);
  } else if (store && is_accumulator(store->target.container) &&
             !printer.storage(store->target.container).is_register) {
    update_atomically(printer, store->target, *store->combine, Graph(printer).value(store->value));
  } else if (const auto* check = node.as<Check>()) {
    printer.block(fmt::format("if (!{})", Graph(printer).value(check->condition).real),
                  [&] { print_failure(printer, check->failure, node.location); });
  } else if (const auto* raise = node.as<Raise>()) {
    print_failure(printer, raise->failure, node.location);
  } else {
    return node.as<Release>() != nullptr;
  }
  return true;
}

bool KernelBody::print_for_first_thread(Printer& printer, const Node& node) {
  const NodePtr whole = pointer_to(node);
  const analysis::Effects effects = analysis::effects_of(whole);
  if (any_node(whole, is_team_loop) || effects.may_fail || effects.may_jump_out) return false;
  bool writes = false;
  for (const auto& [container, usage] : outer_usage(whole)) {
    if (usage.writes && printer.storage(container).is_register && !is_accumulator(container))
      return false;
    writes |= usage.writes;
  }
  if (!writes) return false;
  const bool must_wait = writes_memory(printer, whole);
  if (must_wait) printer.out.line("LV_SYNC_TEAM;");
  is_private_ = true;
  printer.block("if (LV_LANE == 0)", [&] { print_node(printer, node); });
  is_private_ = false;
  if (must_wait) printer.out.line("LV_SYNC_TEAM;");
  return true;
}

void KernelBody::print_allocation(Printer& printer, const Allocate& sink) {
  const DType dtype = sink.container.dtype;
  Expr bytes = size_in_bytes(dtype);
  Value rough = floating(size_in_bytes(dtype), DType::Float64);
  for (const Expr& extent : sink.layout.shape) {
    const Expr most = sym::max(bounds_.most(extent).value(), 0);
    bytes = bytes * most;
    rough = apply(Op::Multiply, {rough, cast(index(most), DType::Float64)});
  }
  codegen::Storage storage{.data = {printer.out.variable("a", "")}, .strides = sink.layout.strides};
  const std::string& name = storage.data.real.name;
  if (is_private_ && bytes.as_constant().value_or(kMostPrivateBytes + 1) <= kMostPrivateBytes) {
    printer.out.line(
        "{} {}[{}];", codegen::storage_type(dtype), name,
        std::max<std::int64_t>(bytes.constant_term() / size_in_bytes(real_part(dtype)), 1));
  } else {
    Scratch& scratch = is_private_ ? kernel_.for_lane : kernel_.for_team;
    storage.space = "LV_SCRATCH ";
    printer.out.line("{0}{1} {2} = ({0}{1})({3} + {4});", storage.space,
                     codegen::pointer_type(dtype), name, is_private_ ? "lane_room" : "team_room",
                     name_index(printer, scratch.bytes));
    scratch.bytes = scratch.bytes + kAlignment * floor_div(bytes + kAlignment - 1, kAlignment);
    scratch.rough_bytes = apply(Op::Add, {scratch.rough_bytes, rough});
  }
  printer.scopes.back().containers.insert_or_assign(sink.container, storage);
}

void KernelBody::print_failure(Printer& printer, const Failure& failure, Location location) {
  Graph graph(printer);
  for (std::size_t n = 0; n < failure.values.size(); ++n)
    printer.out.line("reported[{}] = {};", n, to_words(printer, graph.value(failure.values[n]))[0]);
  printer.out.line("iteration = {};", print_index(printer, iteration_));
  printer.out.line("failure = {}; goto {};", add_failure_site(printer, failure, location), escape_);
}

int KernelBody::print_share(Printer& printer, const ParallelLoop& parallel, std::string_view first,
                            std::string_view count, const Hook& before, const Hook& after) {
  const std::string from =
      printer.out.declare("x", "long", print_index(printer, parallel.loop.begin)).name;
  const std::string end = name_index(printer, parallel.loop.end);
  const auto packs = Packs::plan(printer, parallel.loop, surroundings_.aliasing, accumulators_);
  const bool has_neighbors =
      parallel.schedule.spread == Spread::GridX || parallel.schedule.spread == Spread::Team;
  // To unroll a loop over the grid, each thread first divides to count its rounds. Only those of a
  // reduction have more than one.
  const bool has_many_rounds = parallel.schedule.spread == Spread::Team || !kernel_.results.empty();
  if (packs && has_neighbors)
    packs->print(printer, from, end, first, count, has_many_rounds, after);
  if (!has_many_rounds || (packs && has_neighbors)) printer.out.line("#pragma unroll 1");
  const codegen::Variable index = printer.out.variable("i", "long");
  printer.block(fmt::format("for (long {0} = {1} + {2}; {0} < {3}; {0} += {4})", index.name, from,
                            first, end, count),
                [&] {
                  before(index.name);
                  print_iteration(printer, parallel.node, index);
                  after(index.name);
                });
  return packs && has_neighbors ? packs->width() : 1;
}

void KernelBody::print_grid_loop(Printer& printer, const ParallelLoop& parallel) {
  const Loop& loop = parallel.loop;
  const auto axis =
      static_cast<std::size_t>(parallel.schedule.spread) - static_cast<std::size_t>(Spread::GridX);
  if ((kernel_.flags & LEVADA_MAY_FAIL) != 0)
    iteration_ = iteration_ + (loop.index - loop.begin) * iterations_inside(loop);
  if (axis == 0 && has_teams_ && favors_teams(loop, surroundings_.layouts))
    kernel_.flags |= LEVADA_FAVORS_TEAMS;
  const auto poll = [&](const std::string& index) {
    if (axis == 0 && nest_->schedule()->searches) print_poll(printer, index);
  };
  const int width = print_share(
      printer, parallel, fmt::format("LV_ITEM({})", axis), fmt::format("LV_ITEMS({})", axis),
      [](const std::string&) {}, poll);
  kernel_.items.resize(std::max(kernel_.items.size(), axis + 1));
  kernel_.items[axis] = floor_div(bounds_.trips(loop) + width - 1, width);
}

// The shared word has the earliest position of a match, or zero once a truth test is settled.
void KernelBody::print_poll(Printer& printer, const std::string& index) {
  const std::string word =
      fmt::format("((volatile LV_GLOBAL unsigned long*)report)[{}]", int{LEVADA_SEARCH_WORD});
  Value is_settled = boolean(true);
  for (const auto& [container, combiner] : kernel_.results) {
    if (combiner == Op::Add) continue;  // a profile's count
    is_settled = is_settled &&
                 apply(Op::NotEqual, {load({container, {}}), identity(combiner, container.dtype)});
  }
  const bool is_truth_test = kernel_.results.at(0).container.dtype == DType::Bool;
  const std::string position = is_truth_test
                                   ? "1"
                                   : fmt::format("(unsigned long)({} - {})", index,
                                                 name_index(printer, nest_->as_loop()->begin));
  printer.block(fmt::format("if ({})", Graph(printer).value(is_settled).real), [&] {
    is_truth_test ? printer.out.line("{} = 0;", word)
                  : printer.out.line("if ({0} < {1}) LV_LOWER(&{1}, {0});", position, word);
    printer.out.line("goto done;");
  });
  printer.out.line("if (rounds++ % {} == 0 && {} < {}) goto done;", kRoundsBetweenPolls, word,
                   position);
}

void KernelBody::print_team_loop(Printer& printer, const ParallelLoop& parallel) {
  codegen::Writer& out = printer.out;
  const NodePtr whole = pointer_to(parallel.node);
  kernel_.team_trips = sym::max(kernel_.team_trips, bounds_.trips(parallel.loop));
  const bool must_wait = writes_memory(printer, whole);
  const bool may_fail = analysis::effects_of(whole).may_fail;
  printer.block("", [&] {
    if (must_wait) out.line("LV_SYNC_TEAM;");
    std::vector<std::pair<Accumulator, Scalar>> saved;
    for (const Accumulator& one : parallel.accumulators) {
      if (is_accumulator(one.container)) continue;  // each thread keeps its part to the end
      saved.emplace_back(one, Graph(printer).load({one.container, {}}));
      store(printer, {one.container, {}},
            Graph(printer).value(identity(one.combiner, one.container.dtype)));
    }
    const std::string nowhere = codegen::integer_literal(INT64_MAX, DType::Int64);
    const std::string reached = may_fail ? out.declare("x", "long", nowhere).name : "";
    if (may_fail) escape_ = out.fresh_name("failed");
    is_private_ = true;
    printer.block("", [&] {
      const auto note = [&](const std::string& index) {
        if (may_fail) out.line("{} = {};", reached, index);
      };
      print_share(printer, parallel, "LV_LANE", "LV_TEAM", note, [](const std::string&) {});
    });
    is_private_ = false;
    if (may_fail) {
      // The whole team leaves, and the thread with the earliest failure reports it.
      out.line("{}:;", std::exchange(escape_, "done"));
      const std::string earliest =
          out.declare("x", "long", fmt::format("failure < 0 ? {} : {}", nowhere, reached)).name;
      combine_across(printer, {DType::Int64, earliest}, Op::Minimum, "LV_TEAM", "LV_LANE");
      out.line("if ({} != {}) failure = -1;", earliest, reached);
      out.line("if ({} != {}) goto done;", earliest, nowhere);
    }
    for (const auto& [one, before] : saved) {
      combine_across(printer, element(printer, {one.container, {}}), one.combiner, "LV_TEAM",
                     "LV_LANE");
      update(printer, {one.container, {}}, one.combiner, before);
    }
    if (must_wait) out.line("LV_SYNC_TEAM;");
  });
}

}  // namespace levada::gpu
