#include "driver/capture/instrument.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

#include "driver/capture/poison.hpp"
#include "driver/capture/time_loops.hpp"
#include "driver/regions/footprint.hpp"
#include "ir/json.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "runtime/capture/program_digest.hpp"
#include "support/error.hpp"
#include "transform/editing.hpp"

// The hook is an observable routine like any other. So the optimizer keeps what it reads, and a
// device's data is brought to the host for it.
namespace levada::driver {
namespace {

using namespace ir;
using runtime::capture::Event;
using runtime::capture::ItemPlan;
using runtime::capture::Lap;
using runtime::capture::RegionPlan;

/// Each takes a copy of its region's program.
constexpr std::size_t kMostTimeLoops = 8;

class Reporter {
 public:
  Reporter(const Scaffold& make, Symbol hook) : make_(make), hook_(hook) {}

  NodePtr enter(std::size_t region, const Value& bytes, const std::vector<Item>& inputs) {
    std::vector<NodePtr> nodes;
    report(Event::Enter, region, {"", {bytes}}, nodes);
    for (const Item& input : inputs) report(Event::Item, 0, input, nodes);
    return make_.sequence(std::move(nodes));
  }

  NodePtr leave(std::size_t form, const Exit& exit, const NodePtr& result) {
    std::vector<NodePtr> nodes = exit.preparation;
    report(Event::Leave, form, {"", {index(0)}}, nodes);
    for (const Item& output : exit.outputs) report(Event::Item, 0, output, nodes);
    if (result) nodes.push_back(result);
    return make_.sequence(std::move(nodes));
  }

  /// Runs the loop in laps whose lengths the hook gives. Passes still see many steps at a time.
  NodePtr in_laps(const Node& loop, std::size_t number, const Exit& state) {
    Names& names = make_.names();
    const NodeId laps = names.node();
    const Memlet done{names.container(DType::Int64), {}};
    const Symbol skipped = names.symbol();
    const Symbol count = names.symbol();
    const auto when = [&](const Value& condition, std::vector<NodePtr> nodes) {
      return make_.node(IfElse{condition, make_.sequence(std::move(nodes)), make_.sequence({})});
    };
    // It changes nothing, but tells the passes that the bounds are far from overflowing.
    const auto modest = [](const Value& steps) {
      return apply(Op::And, {steps, index(runtime::capture::kMostSteps)});
    };
    std::vector<NodePtr> lap{make_.block(Let{skipped, modest(load(done))})};
    if (loop.as_loop())
      lap.push_back(when(less_equal(steps_of(loop), skipped), {make_.node(Break{laps})}));
    const std::array<Operand, 4> fields{index(skipped), index(steps_of(loop)), index(0), index(0)};
    const Memlet exchanged = in_memory(DType::Int64, fields, lap);
    lap.push_back(call(Event::Lap, number, exchanged, exchanged, {2}));
    const auto field = [&](std::size_t offset) {
      return load({exchanged.container, {static_cast<std::int64_t>(offset / sizeof(Lap::done))}});
    };
    lap.push_back(make_.block(Let{count, modest(field(offsetof(Lap, next)))}));
    std::vector<NodePtr> saving = state.preparation;
    for (const Item& output : state.outputs) report(Event::Item, 0, output, saving);
    lap.push_back(when(cast(field(offsetof(Lap, wants_state)), DType::Bool), std::move(saving)));
    lap.push_back(some_steps(loop, skipped, count, laps, names));
    lap.push_back(make_.store(done, index(Expr(skipped) + count)));
    return make_.sequence({make_.block(Allocate{done.container, {}, Placement::Register}),
                           make_.store(done, index(0)),
                           make_node(laps, {}, While{make_.sequence(std::move(lap))})});
  }

  const std::set<Container>& saved() const { return saved_; }

 private:
  Memlet in_memory(DType dtype, std::span<const Operand> values,
                   std::vector<NodePtr>& nodes) const {
    const Container cells = make_.names().container(dtype);
    const Expr count = std::max<std::int64_t>(std::ssize(values), 1);
    nodes.push_back(make_.block(Allocate{cells, dense_layout({count}), Placement::Stack}));
    for (std::int64_t place = 0; place < std::ssize(values); ++place)
      nodes.push_back(make_.store({cells, {place}}, std::get<Value>(values[place])));
    return {cells, {0}};
  }

  void report(Event event, std::size_t number, const Item& item, std::vector<NodePtr>& nodes) {
    const Memlet layout = in_memory(DType::Int64, std::span(item.operands).subspan(1), nodes);
    const Memlet data = item.is_array() ? std::get<Memlet>(item.operands.front())
                                        : in_memory(item.dtype(), item.operands, nodes);
    if (item.is_array()) saved_.insert(data.container);
    nodes.push_back(call(event, number, layout, data, {}));
  }

  NodePtr call(Event event, std::size_t number, const Memlet& numbers, const Memlet& data,
               std::vector<std::uint32_t> written) const {
    return make_.block(
        Routine{.name = "capture",
                .address = use(hook_, DType::UInt64),
                .arguments = {index(static_cast<std::int64_t>(event)),
                              index(static_cast<std::int64_t>(number)), numbers, data},
                .written = std::move(written),
                .result = std::nullopt,
                .is_observable = true});
  }

  const Scaffold& make_;
  Symbol hook_;
  std::set<Container> saved_;
};

std::vector<ItemPlan> plans_of(const std::vector<Item>& items) {
  std::vector<ItemPlan> plans;
  for (const Item& item : items) {
    plans.push_back({item.name, std::string(name(item.dtype())), size_in_bytes(item.dtype()),
                     item.is_array(), item.rank(), item.is_routine});
  }
  return plans;
}

void note_written(std::vector<ItemPlan>& outputs, const std::set<DType>& marked) {
  for (ItemPlan& output : outputs) output.is_written = !marked.contains(*dtype_named(output.dtype));
}

runtime::capture::StoredProgram stored(const Program& program) {
  if (const auto fault = find_fault(program))
    throw InternalError("broken IR in a region that was cut out: " + *fault);
  std::string text = to_json(program);
  return {runtime::capture::program_digest(text), std::move(text)};
}

/// The lines are those of the function itself, unless all the work is in helpers above it.
void locate(const Program& program, std::span<const NodePtr> nodes, std::uint32_t first_line,
            RegionPlan& plan) {
  std::set<std::uint32_t> lines;
  std::optional<NodeId> first_work;
  for (const NodePtr& top : nodes) {
    if (!any_node(top, is_work)) continue;
    for_each_node(top, [&](const NodePtr& node) {
      if (!first_work && is_work(*node)) first_work = node->id;
      if (node->location.file == 0 && node->location.line != 0) lines.insert(node->location.line);
    });
  }
  if (lines.empty()) lines.insert(first_line);
  const auto own = lines.lower_bound(first_line);
  plan.node = static_cast<std::uint32_t>(first_work.value_or(program.functions.front().body->id));
  plan.file = program.files.empty() ? "" : program.files.front();
  plan.first_line = own == lines.end() ? *lines.begin() : *own;
  plan.last_line = *lines.rbegin();
}

}  // namespace

Instrumented instrument_for_capture(Program program, runtime::capture::Scope scope,
                                    std::uint32_t first_line, const Labels& labels) {
  const Function original = program.functions.front();
  const Outline outline(original);
  const auto layouts = transform::layouts_of(original);
  const Scaffold make(program.names);
  const Symbol hook = program.names.symbol();
  Reporter reporter(make, hook);

  std::vector<RegionPlan> plans;
  std::vector<NodePtr> body;
  for (const Region region : scope == runtime::capture::Scope::Region
                                 ? outline.regions()
                                 : std::vector{outline.whole()}) {
    const Cutout cutout = cut_out(program, outline, region, labels, program.names);
    RegionPlan& plan = plans.emplace_back();
    locate(program, outline.nodes(region), first_line, plan);
    plan.program = stored(cutout.program);
    plan.handle = cutout.handle;
    plan.inputs = plans_of(cutout.inputs);
    for (const Exit& exit : cutout.exits) plan.exits.push_back(plans_of(exit.outputs));

    const Value bytes = Footprint(outline, region, layouts).formula();
    body.push_back(reporter.enter(plans.size() - 1, bytes, cutout.inputs));
    std::size_t loops = 0;
    const auto in_laps = [&](const NodePtr& loop, std::span<const NodePtr> before) {
      const std::size_t number = loops++;
      if (scope == runtime::capture::Scope::Function || cutout.handle || number >= kMostTimeLoops)
        return loop;
      const Exit state = state_between_steps(original, loop, before, labels, make);
      if (state.outputs.empty()) return loop;
      plan.excerpts.push_back({stored(stopped_early(cutout.program, number, state, program.names)),
                               plans_of(state.outputs)});
      return reporter.in_laps(*loop, plan.excerpts.size() - 1, state);
    };
    const auto earlier = outline.nodes({0, region.begin});
    const std::vector<NodePtr> nodes =
        map_time_loops(outline.nodes(region), {earlier.begin(), earlier.end()}, in_laps);
    std::size_t form = 0;
    std::ranges::copy(with_exits(nodes,
                                 [&](const NodePtr& result) {
                                   const Exit& exit = cutout.exits.at(form);
                                   return reporter.leave(form++, exit, result);
                                 }),
                      std::back_inserter(body));
  }

  Function& entry = program.functions.front();
  entry.parameters.push_back({"capture", ScalarParameter{hook, DType::UInt64}, Role::Handle});
  entry.body = with_nodes(entry.body, std::move(body));
  std::set<DType> marked;
  for (Function& function : program.functions)
    function.body = poison_allocations(function, reporter.saved(), make, marked);
  for (RegionPlan& plan : plans) {
    for (std::vector<ItemPlan>& outputs : plan.exits) note_written(outputs, marked);
    for (auto& excerpt : plan.excerpts) note_written(excerpt.outputs, marked);
  }
  if (const auto fault = find_fault(program))
    throw InternalError("broken IR after instrumenting for a capture: " + *fault);
  return {std::move(program), std::move(plans)};
}

}  // namespace levada::driver
