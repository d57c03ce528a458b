#include "lift/nest.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "lift/dead_code.hpp"
#include "lift/errors.hpp"
#include "lift/flat_loops.hpp"
#include "lift/loop_guards.hpp"
#include "lift/polynomials.hpp"
#include "lift/survey.hpp"

namespace levada::lift {
namespace {

using namespace ir;

/// Turns a body over the sketch's memory into a program over arrays.
class TaskMaker {
 public:
  TaskMaker(Sketch& sketch, bool may_move) : sketch_(sketch), may_move_(may_move) {}

  Task make(const NodePtr& body, const std::vector<std::vector<DType>>& results,
            std::vector<Wanted>* wanted) && {
    const std::vector<Access> accesses = accesses_in(body, sketch_);
    for (const Group& group : groups_of(accesses, body, sketch_)) {
      const Array array = array_for(group, sketch_, wanted);
      // The nests inside are better off alone.
      if (array.is_tangled && array.is_written && depth_of(body) > 2) {
        throw Unliftable(fmt::format("it takes {} both by rows and across them",
                                     sketch_.bases[array.base].mention()));
      }
      add(array, group);
    }
    std::vector<NodePtr> nodes = prologue_;
    const NodePtr placed = in_arrays(body);
    nodes.insert(nodes.end(), nodes_of(placed).begin(), nodes_of(placed).end());
    function_.name = sketch_.name;
    function_.body = with_nodes(placed, std::move(nodes));
    add_scalars();

    task_.program = {{std::move(function_)}, sketch_.files, sketch_.names};
    for (const std::vector<DType>& dtypes : results) {
      Form& form = task_.program.forms.emplace_back(Form{Form::Kind::Tuple});
      for (const DType dtype : dtypes) form.items.push_back({Form::Kind::Scalar, dtype});
    }
    if (const auto fault = find_fault(task_.program)) throw InternalError(*fault);
    return std::move(task_);
  }

 private:
  NodePtr block(Block::Sink sink) {
    return make_node(sketch_.names.node(), sketch_.body->location, Block{std::move(sink)});
  }

  void add(const Array& array, const Group& group) {
    const Base& base = sketch_.bases[array.base];
    std::map<BaseId, Container> containers;
    if (base.kind == Base::Kind::Local) {
      containers[array.base] =
          locals_[base.placeholder].emplace_back(sketch_.names.container(array.dtype));
    } else if (const Rotation* rotation = rotation_of(array.base, sketch_)) {
      containers = add_turns(array, *rotation);
    } else {
      BaseId root = array.base;
      while (sketch_.bases[root].kind == Base::Kind::Row) root = sketch_.bases[root].table;
      containers[array.base] = add_parameter(array, {root, {0}}, base.name, true).container;
    }
    for (std::size_t place = 0; place < group.size(); ++place) {
      const Access& access = *group[place];
      const Container container = containers.at(sketch_.memory.at(access.memlet.container));
      memlets_[access.node].emplace_back(access.memlet, Memlet{container, array.subscripts[place]});
    }
  }

  /// The fields of a record, say, come with one name.
  std::string unique(const std::string& name) {
    const int count = ++name_counts_[name];
    return count == 1 ? name : fmt::format("{}_{}", name, count);
  }

  ArrayParameter add_parameter(const Array& array, const Address& start,
                               const std::string& base_name, bool may_move) {
    const std::string name = unique(base_name);
    const int size = size_in_bytes(array.dtype);
    const bool has_rows = std::ranges::any_of(array.axes, &Axis::follows);
    const bool is_movable = has_rows || (may_move && may_move_);
    ArrayParameter parameter{sketch_.names.container(array.dtype),
                             {},
                             array.is_readable ? Reach::Readable : Reach::AsWritten};
    std::vector<Parameter> extents;
    std::vector<Parameter> strides;
    const auto scalar = [&](std::vector<Parameter>& list, std::string_view what) {
      const Symbol symbol = sketch_.names.symbol();
      list.push_back({fmt::format("{}.{}[{}]", name, what, list.size()),
                      ScalarParameter{symbol, DType::Int64}});
      return Expr(symbol);
    };
    for (const Axis& axis : array.axes) {
      ties_.push_back(equal(scalar(extents, "shape"), axis.extent));
      parameter.layout.shape.push_back(axis.extent);
      Expr stride = scalar(strides, "strides");
      const bool picks_row =
          std::any_of(&axis, array.axes.data() + array.axes.size(), std::mem_fn(&Axis::follows));
      if (!(picks_row || (is_movable && may_move_)) || &axis == &array.axes.back()) {
        ties_.push_back(equal(stride, *divide_exactly(axis.stride, size)));
        stride = *divide_exactly(axis.stride, size);
      }
      parameter.layout.strides.push_back(stride);
    }
    function_.parameters.push_back({name, parameter});
    function_.parameters.insert(function_.parameters.end(), extents.begin(), extents.end());
    function_.parameters.insert(function_.parameters.end(), strides.begin(), strides.end());
    task_.operands.push_back({start.base, start.offsets[0] + array.origin, size, array.axes,
                              array.is_written, is_movable && !array.is_open, array.dtype,
                              array.is_open});

    return parameter;
  }

  /// Buffers that are swapped become run-time arrays, as they do in Python.
  std::map<BaseId, Container> add_turns(Array array, const Rotation& rotation) {
    array.is_readable = false;  // With few steps, not every buffer takes every turn.
    std::map<BaseId, Container> opened;
    std::vector<Memlet> references;
    std::vector<Memlet> origins;
    const std::vector<Expr> zeros(array.axes.size(), 0);
    for (std::size_t place = 0; place < rotation.turns.size(); ++place) {
      const Address& start = rotation.starts[place];
      const ArrayParameter given =
          add_parameter(array, start, sketch_.bases[start.base].name, false);
      const Memlet reference{sketch_.names.container(DType::Reference), {}};
      const Container turn = opened[rotation.turns[place]] = sketch_.names.container(array.dtype);
      prologue_.push_back(block(Allocate{reference.container, {}, Placement::Register}));
      prologue_.push_back(block(Point{reference, {given.container, zeros}}));
      step_start_.push_back(block(Open{turn, given.layout, reference}));
      references.push_back(reference);
      origins.push_back({turn, zeros});
    }
    for (std::size_t place = 0; place < references.size(); ++place)
      step_end_.push_back(block(Point{references[place], origins[(place + 1) % origins.size()]}));
    return opened;
  }

  NodePtr in_arrays(const NodePtr& node) {
    if (const auto found = memlets_.find(node->id); found != memlets_.end()) {
      return rewrite_operands(node, {.memlet = [&](const Memlet& flat) {
                                const auto pair = std::ranges::find(
                                    found->second, flat, &std::pair<Memlet, Memlet>::first);
                                return pair == found->second.end() ? flat : pair->second;
                              }});
    }
    if (node->id == sketch_.outermost) {
      return map_children(node, [&](const NodePtr& body) {
        std::vector<NodePtr> nodes = step_start_;
        const NodePtr placed = in_arrays(body);
        nodes.insert(nodes.end(), nodes_of(placed).begin(), nodes_of(placed).end());
        if (falls_through(placed)) nodes.insert(nodes.end(), step_end_.begin(), step_end_.end());
        return with_nodes(body, std::move(nodes));
      });
    }
    if (!node->as<Sequence>())
      return map_children(node, [&](const NodePtr& n) { return in_arrays(n); });
    std::vector<NodePtr> nodes;
    for (const NodePtr& child : nodes_of(node)) {
      const auto* allocate = child->as<Allocate>();
      if (!allocate || allocate->placement == Placement::Register) {
        nodes.push_back(in_arrays(child));
        continue;
      }
      for (const Container local : locals_[allocate->container]) {
        const Expr length = sym::floor_div(allocate->layout.shape[0], size_in_bytes(local.dtype));
        nodes.push_back(make_node(sketch_.names.node(), child->location,
                                  Block{Allocate{local, dense_layout({length})}}));
      }
    }
    return with_nodes(node, std::move(nodes));
  }

  void add_scalars() {
    std::set<Symbol> used = analysis::symbols_used_in(function_.body);
    for (const Value& tie : ties_)
      for_each_symbol(tie, [&](Symbol symbol) { used.insert(symbol); });
    for (const Input& input : sketch_.inputs) {
      if (!used.contains(input.symbol)) continue;
      function_.parameters.push_back(
          {unique(input.name), ScalarParameter{input.symbol, input.dtype}, input.role});
      task_.scalars.push_back(input.symbol);
      if (!sketch_.bets.is_input(input.symbol)) continue;
      const sym::Interval range = sketch_.bets.range(input.symbol);
      function_.preconditions.push_back(less_equal(range.low, input.symbol));
      function_.preconditions.push_back(less_equal(input.symbol, range.high));
    }
    for (const Expr& bet : sketch_.bets.conditions()) {
      if (std::ranges::all_of(bet.symbols(), [&](Symbol symbol) { return used.contains(symbol); }))
        function_.preconditions.push_back(less_equal(0, bet));
    }
    function_.preconditions.insert(function_.preconditions.end(), ties_.begin(), ties_.end());
  }

  Sketch& sketch_;
  bool may_move_;
  Task task_;
  Function function_;
  std::vector<Value> ties_;
  std::map<std::string, int> name_counts_;
  std::map<NodeId, std::vector<std::pair<Memlet, Memlet>>> memlets_;
  std::map<Container, std::vector<Container>> locals_;
  std::vector<NodePtr> prologue_;
  std::vector<NodePtr> step_start_;
  std::vector<NodePtr> step_end_;
};

/// The guard would find them to overlap every time.
void refuse_turns_under_other_names(const Sketch& sketch) {
  const analysis::Effects effects = analysis::effects_of(sketch.body);
  for (const Rotation& rotation : sketch.rotations) {
    for (const auto& [container, base] : sketch.memory) {
      if (effects.touches(container) &&
          std::ranges::count(rotation.starts, Address{base, {0}}) != 0) {
        throw Unliftable(fmt::format("it swaps {}, and also uses it by its own name",
                                     sketch.bases[base].mention()));
      }
    }
  }
}

std::vector<Operand> spared_by_survey(const Nest& nest) {
  const auto is_known = [&](Expr expr) {
    return std::ranges::none_of(nest.surveyed, [&](Symbol end) { return expr.uses(end); });
  };
  const auto is_fixed = [&](const Axis& axis) { return is_known(axis.extent) && !axis.follows; };
  const std::vector<Operand>& read = nest.survey->operands;
  std::vector<Operand> spared;
  for (const Operand& operand : nest.task.operands) {
    if (!operand.is_written) continue;
    if (is_known(operand.origin) && std::ranges::all_of(operand.axes, is_fixed)) {
      spared.push_back(operand);
    } else if (std::ranges::any_of(read, &Operand::is_open) && is_integer(operand.dtype) &&
               std::ranges::count(read, operand.dtype, &Operand::dtype) != 0) {
      // The survey would follow what lay there before, which may be anything.
      throw Unliftable("it may write the very subscripts that it follows");
    }
  }
  return spared;
}

}  // namespace

Nest nest_from(Sketch& sketch, bool may_move) {
  sketch.body = without_dead_code(sketch.body, sketch);
  sketch.body = without_loop_guards(sketch);
  sketch.body = without_dead_code(simplified(sketch.body, Scope(sketch.bets)), sketch);
  sketch.body = with_flat_loops_nested(sketch);
  sketch.body = with_errors_combined(sketch);
  refuse_turns_under_other_names(sketch);

  std::vector<Wanted> wanted;
  Nest nest{TaskMaker(sketch, may_move).make(sketch.body, sketch.results, &wanted),
            std::nullopt,
            {},
            {},
            analysis::work_of(sketch.body)};
  if (wanted.empty()) return nest;
  const NodePtr survey = survey_for(wanted, sketch);
  nest.survey =
      TaskMaker(sketch, false).make(survey, {std::vector(wanted.size(), DType::Int64)}, nullptr);
  for (const Wanted& end : wanted) nest.surveyed.push_back(end.input);
  nest.spared = spared_by_survey(nest);
  return nest;
}

}  // namespace levada::lift
