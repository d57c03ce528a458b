#include <fmt/core.h>

#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/accumulators.hpp"
#include "transform/backing.hpp"
#include "transform/lanes/delays.hpp"
#include "transform/lanes/lanes.hpp"
#include "transform/lanes/late_stores.hpp"
#include "transform/lanes/predication.hpp"
#include "transform/lanes/survey.hpp"
#include "transform/motion.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// Vectors that take a step together, so that one's latency is spent on the others.
constexpr std::int64_t kVectorsInStep = 4;
/// Where each lane walks a row of its own, more would crowd one set of the cache. Fewer lanes than
/// this do not pay in either form.
constexpr std::int64_t kRowsInStep = 4;
constexpr int kMostNodesInRows = 80;

bool is_continued(const Node& loop, const NodePtr& body) {
  return any_node(body, [&](const Node& inner) {
    return inner.as<Continue>() && inner.as<Continue>()->target == loop.id;
  });
}

/// How the lanes of one block are laid out.
struct Lanes {
  Symbol lane;
  Expr first;  ///< The iteration in lane zero.
  Expr count;
  std::int64_t width;   ///< The most that `count` can be.
  bool is_written_out;  ///< Each lane has statements of its own, and `count` is `width`.
};

/// How a loop is cut into blocks of lanes.
struct Blocks {
  std::int64_t width;
  std::int64_t fewest;  ///< A block with fewer iterations runs them one by one.
  bool is_written_out;
};

/// Writes the code for one block of lanes: the sequential loops once, around loops over the lanes.
class BlockWriter {
 public:
  BlockWriter(const NodePtr& parallel, const Lanes& lanes, Predicator::Setup setup, Names& names)
      : parallel_(parallel),
        lanes_(lanes),
        lanes_can_stop_(setup.has_jumps || setup.has_failures),
        predicator_(std::move(setup), names, *parallel),
        names_(names),
        make_(names, *parallel) {}

  std::vector<NodePtr> write(const NodePtr& body, const Facts& facts) {
    const NodePtr start = make_.block(Store{predicator_.state(), index(0), std::nullopt});
    nodes_.push_back(make_(Map{over_lanes(lanes_.width, {start}), {}}));
    predicator_.assume_running();
    const Predicator::Labels labels = predicator_.open_labels(parallel_->id);
    add(body, facts);
    if (is_continued(*parallel_, body)) predicator_.resume(labels.next);
    end_stretch();
    nodes_.push_back(make_(For{over_lanes(lanes_.count, predicator_.failure_checks())}));
    nodes_.insert(nodes_.begin(), predicator_.allocations().begin(),
                  predicator_.allocations().end());
    return std::move(nodes_);
  }

 private:
  Loop over_lanes(Expr count, std::vector<NodePtr> blocks) const {
    return {lanes_.lane, 0, count, make_.sequence(std::move(blocks))};
  }

  void end_stretch() {
    Loop loop = over_lanes(lanes_.count, predicator_.take_stretch());
    loop.body = substitute(loop.body, {{parallel_->as_loop()->index, lanes_.first + lanes_.lane}});
    const std::vector<NodePtr>& blocks = nodes_of(loop.body);
    const auto is_flat = [](const NodePtr& block) {
      return block->as<Let>() || block->as<Store>();
    };
    if (lanes_.is_written_out && std::ranges::all_of(blocks, is_flat)) {
      // With constant subscripts, the C compiler keeps the lanes' variables in registers.
      for (std::int64_t lane = 0; lane < lanes_.width; ++lane) {
        std::ranges::move(instantiate(blocks, {{lanes_.lane, lane}}, names_),
                          std::back_inserter(nodes_));
      }
    } else if (const auto* reduce = parallel_->as<Reduce>()) {
      nodes_.push_back(without_idle_accumulators(make_(Reduce{loop, reduce->accumulators, {}})));
    } else {
      nodes_.push_back(make_(Map{loop, {}}));
    }
  }

  /// A lane that does not run at the top of a loop never does again inside it. So the search goes
  /// on from the lane that it last found, and as a rule looks at that one alone.
  void leave_if_none_runs(NodeId loop, std::vector<NodePtr>& before_loop) {
    const Memlet last{names_.container(DType::Int64), {}};
    before_loop.push_back(make_.block(Allocate{last.container, {}, Placement::Register}));
    before_loop.push_back(make_.block(Store{last, index(0), std::nullopt}));
    const NodePtr search = make_.sequence();
    const NodePtr found = make_.sequence(
        {make_.block(Store{last, index(lanes_.lane), std::nullopt}), make_(Break{search->id})});
    const Value runs = apply(Op::Equal, {load(predicator_.state()), index(0)});
    const NodePtr test = make_(IfElse{runs, found, make_.sequence()});
    const Symbol from = names_.symbol();
    nodes_.push_back(
        with_nodes(search, {make_.block(Let{from, load(last)}),
                            make_(For{{lanes_.lane, from, lanes_.count, make_.sequence({test})}}),
                            make_(Break{loop})}));
  }

  void add_loop(const NodePtr& node, const Facts& facts) {
    const Loop* loop = node->as_loop();
    const NodePtr& body = body_of(*node);
    end_stretch();
    std::vector<NodePtr> around = std::exchange(nodes_, {});
    const Predicator::Labels labels = predicator_.open_labels(node->id);
    if (lanes_can_stop_ && !is_brief(*node)) leave_if_none_runs(node->id, around);
    add(body, facts_inside(facts, *node, body));
    if (is_continued(*node, body)) predicator_.resume(labels.next);
    end_stretch();
    const NodePtr steps = make_.sequence(std::exchange(nodes_, std::move(around)));
    nodes_.push_back(loop ? with_kind(*node, For{{loop->index, loop->begin, loop->end, steps}})
                          : with_kind(*node, While{steps}));
    if (is_broken_from(node)) predicator_.resume(labels.after);
  }

  void add(const NodePtr& node, const Facts& facts) {
    if (!has_loop(node)) return predicator_.add(node, facts);
    if (is_loop(*node)) return add_loop(node, facts);
    if (const auto* choice = node->as<IfElse>()) {
      const std::int64_t otherwise = predicator_.new_code();
      const std::int64_t after = predicator_.new_code();
      predicator_.wait_if(!choice->condition, otherwise, facts);
      add(choice->then, facts);
      predicator_.wait_if(boolean(true), after, facts);
      predicator_.resume(otherwise);
      add(choice->otherwise, facts);
      return predicator_.resume(after);
    }
    const Predicator::Labels labels = predicator_.open_labels(node->id);
    for (const NodePtr& child : nodes_of(node)) add(child, facts);
    if (is_broken_from(node)) predicator_.resume(labels.after);
  }

  const NodePtr& parallel_;
  Lanes lanes_;
  bool lanes_can_stop_;
  Predicator predicator_;
  Names& names_;
  NodeMaker make_;
  std::vector<NodePtr> nodes_;
};

NodePtr without_arrays(const NodePtr& node, const std::map<Container, Layout>& arrays) {
  const NodePtr result =
      ir::map_children(node, [&](const NodePtr& child) { return without_arrays(child, arrays); });
  if (!result->as<Sequence>()) return result;
  std::vector<NodePtr> nodes = nodes_of(result);
  std::erase_if(nodes, [&](const NodePtr& child) {
    return child->as<Allocate>() && arrays.contains(child->as<Allocate>()->container);
  });
  return with_nodes(result, std::move(nodes));
}

/// The lanes' private arrays lie side by side, so they crowd no set of the cache, and the C
/// compiler makes vectors of what is stored there. One vector of quotients would mostly wait for
/// itself.
bool divides_in_arrays(const Node& node, const Survey& survey) {
  bool divides = false;
  for_each_node(node.as_loop()->body, [&](const NodePtr& inner) {
    for_each_value(*inner,
                   [&](const Value& part) { divides |= as_tasklet(part, Op::Divide) != nullptr; });
  });
  return divides && survey.has_sized_array;
}

/// Whether a step is so short that a loop over the lanes, and the trip of their variables through
/// memory, would take most of its time. Then full blocks get a copy whose count is a constant.
bool has_light_steps(const NodePtr& node, const Survey& survey) {
  constexpr int kMostNodes = 32;
  return !survey.has_jumps && survey.nodes <= kMostNodes && is_reproducible(node);
}

class LaneFinder {
 public:
  LaneFinder(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function),
        layouts_(backed_layouts(function)),
        readable_(readable_layouts(function)),
        registers_(registers_in(function.body)),
        is_from_c_(std::ranges::any_of(function.parameters,
                                       [](const Parameter& parameter) {
                                         const auto* array =
                                             std::get_if<ArrayParameter>(&parameter.kind);
                                         return array && array->reach != Reach::Whole;
                                       })),
        names_(names),
        settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts, bool has_threads) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>() || inner.as<While>(); }))
      return node;

    if (const NodePtr result = is_parallel(*node) ? in_lanes(node, facts, has_threads) : nullptr)
      return result;
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside, has_threads || is_parallel(*node));
    });
  }

 private:
  NodePtr in_lanes(const NodePtr& original, const Facts& facts, bool has_threads) {
    Loop loop = *original->as_loop();
    if (!survey_of(loop, layouts_).is_possible) return nullptr;
    loop.body = with_late_stores(loop.body, aliasing_, names_);
    registers_.merge(registers_in(loop.body));
    const NodePtr node = with_loop(original, loop);
    const Survey survey = survey_of(loop, layouts_);
    if (!survey.is_possible || !survey.has_long_loop || is_brief(*node) ||
        !facts.fits(loop.begin) || !facts.fits(loop.end))
      return nullptr;
    const analysis::Effects effects = analysis::effects_of(loop.body);
    if (effects.may_fail && std::ranges::any_of(effects.writes, [&](Container written) {
          return aliasing_.is_visible_to_caller(written);
        }))
      return nullptr;
    const bool in_vectors = survey.suits_vectors && !survey.has_sized_array;
    const bool in_rows = survey.writes_floats && !survey.has_jumps && !survey.has_branches &&
                         !effects.may_fail && survey.nodes <= kMostNodesInRows;
    const bool pays = (in_vectors || in_rows) && !(is_from_c_ && only_delays(loop.body));
    if (!settings_.decide("run in lanes", *node, pays)) return nullptr;

    const machine::Capacities& machine = machine::capacities();
    const std::int64_t vector = machine.vector_bytes / 8;
    const Blocks blocks = choose_blocks(*node, survey, in_vectors || !in_rows, vector);
    // Narrower blocks, where wide ones would leave processors idle.
    const Expr vectors = sym::ceil_div(loop.end - loop.begin, machine.processors * vector);
    const Expr step = blocks.fewest < blocks.width && !has_threads
                          ? sym::max(sym::min(vectors * vector, blocks.width), kRowsInStep)
                          : blocks.width;
    settings_.remark(*node, blocks.is_written_out
                                ? fmt::format("{} rows of a recurrence run in step", blocks.width)
                                : "outer loop vectorized: its iterations run in step");
    return in_blocks(node, survey, step, blocks, effects.may_fail, facts);
  }

  Blocks choose_blocks(const Node& node, const Survey& survey, bool suits_vectors,
                       std::int64_t vector) const {
    const auto choose = [&](std::string_view name, std::int64_t usual) {
      return settings_.choose(knob("run in lanes", name), node, usual);
    };
    const std::int64_t vectors = choose("vectors", suits_vectors ? kVectorsInStep : 0);
    if (vectors == 0) {
      const std::int64_t rows =
          choose("rows", divides_in_arrays(node, survey) ? 2 * kRowsInStep : kRowsInStep);
      return {rows, rows, true};
    }
    const std::int64_t width = std::max(vectors * vector, kRowsInStep);
    return {width, choose("whole blocks", 0) != 0 ? width : kRowsInStep, false};
  }

  /// The iterations of one block, in step.
  NodePtr in_step(const NodePtr& node, const Survey& survey, const Lanes& lanes, bool may_fail,
                  const Facts& facts) {
    const std::int64_t width = lanes.width;
    const NodeMaker make(names_, *node);
    const Loop& loop = *node->as_loop();
    std::vector<NodePtr> together;
    std::map<Container, Container> copies;
    Predicator::Setup setup{lanes.lane, width, readable_, registers_};
    setup.has_jumps = survey.has_jumps;
    setup.has_failures = may_fail;
    for (auto [array, layout] : survey.arrays) {
      for (Expr& stride : layout.strides) stride = stride * width;
      layout.shape.emplace_back(width);
      layout.strides.emplace_back(1);
      const Container copy = copies[array] = names_.container(array.dtype);
      together.push_back(make.block(
          Allocate{copy, layout, survey.has_sized_array ? Placement::Heap : Placement::Stack}));
      layouts_.emplace(copy, layout);
      readable_.emplace(copy, layout);
      setup.blendable.insert(copy);
    }
    const auto in_copy = [&](Memlet memlet) {
      if (const auto copy = copies.find(memlet.container); copy != copies.end()) {
        memlet.container = copy->second;
        memlet.subscripts.emplace_back(lanes.lane);
      }
      return memlet;
    };
    const NodePtr body =
        rewrite_tree(without_arrays(loop.body, survey.arrays), {.memlet = in_copy});
    Facts inside = facts_inside(facts, *node, loop.body);
    inside.declare_index(lanes.lane, 0, width);
    std::ranges::move(BlockWriter(node, lanes, std::move(setup), names_).write(body, inside),
                      std::back_inserter(together));
    return make.sequence(std::move(together));
  }

  NodePtr in_blocks(const NodePtr& node, const Survey& survey, Expr step, const Blocks& cut,
                    bool may_fail, const Facts& facts) {
    const std::int64_t width = cut.width;
    const NodeMaker make(names_, *node);
    const Loop& loop = *node->as_loop();
    const Symbol block = names_.symbol();
    const Symbol first = names_.symbol();
    const Symbol count = names_.symbol();
    const auto with_lanes = [&](Expr lanes) {
      return in_step(node, survey, {names_.symbol(), first, lanes, width, cut.is_written_out},
                     may_fail, facts);
    };
    NodePtr together = with_lanes(cut.fewest == width ? Expr(width) : count);
    if (cut.fewest < width && !may_fail && has_light_steps(node, survey)) {
      together =
          make.sequence({make(IfElse{less_equal(width, count), with_lanes(width), together})});
    }

    const NodePtr one_by_one =
        with_kind(*node, For{{loop.index, first, Expr(first) + count, loop.body}});
    settings_.remark_on_keeping(*one_by_one, "a last few iterations run one by one");
    const NodePtr contents = make.sequence(
        {make.block(Let{first, apply(Op::Add, {index(loop.begin), index(block * step)})}),
         make.block(Let{count, apply(Op::Minimum, {index(loop.end - first), index(step)})}),
         make(IfElse{less_equal(cut.fewest, count), together, make.sequence({one_by_one})})});
    const Loop blocks{block, 0, sym::ceil_div(loop.end - loop.begin, step), contents};
    const Value share = real(1.0 / kRowsInStep);
    const Schedule schedule{.threaded_work = apply(Op::Multiply, {analysis::work_of(node), share}),
                            .uniform = !survey.has_jumps};
    const auto* reduce = node->as<Reduce>();
    return reduce ? make(Reduce{blocks, reduce->accumulators, schedule})
                  : make(Map{blocks, schedule});
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  std::map<Container, Layout> readable_;
  std::set<Container> registers_;
  bool is_from_c_;  ///< Then clang compiles it.
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr run_in_lanes(const Function& function, Names& names, const Settings& settings) {
  return LaneFinder(function, names, settings).visit(function.body, entry_facts(function), false);
}

}  // namespace levada::transform
