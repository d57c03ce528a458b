#include "driver/capture/cutout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "driver/capture/time_loops.hpp"
#include "ir/walk.hpp"
#include "runtime/capture/plan.hpp"

namespace levada::driver {
namespace {

using namespace ir;

constexpr const char* kIdleRoutine = "levada:succeed";

/// With the extents and strides that the caller passed, which follow it.
Item passed_array(std::span<const Parameter> parameters, std::size_t place) {
  const auto& [container, layout, reach] = std::get<ArrayParameter>(parameters[place].kind);
  Item item{parameters[place].name, {first_element(container, layout.shape.size())}};
  for (const Parameter& part : parameters.subspan(place + 1, 2 * layout.shape.size()))
    item.operands.emplace_back(index(std::get<ScalarParameter>(part.kind).symbol));
  return item;
}

/// Adds its form to `forms`.
NodePtr return_of(const Exit& exit, std::vector<Form>& forms, const Scaffold& make) {
  Return result{static_cast<std::uint32_t>(forms.size()), {}};
  Form& form = forms.emplace_back(Form{Form::Kind::Tuple});
  for (const Item& output : exit.outputs) {
    std::ranges::copy(output.operands, std::back_inserter(result.operands));
    form.items.push_back({output.is_array() ? Form::Kind::Array : Form::Kind::Scalar,
                          output.dtype(), output.rank()});
  }
  std::vector<NodePtr> nodes = exit.preparation;
  nodes.push_back(make.node(std::move(result)));
  return nodes.size() == 1 ? nodes.front() : make.sequence(std::move(nodes));
}

class Cutter {
 public:
  Cutter(const Program& program, const Outline& outline, Region region, const Labels& labels,
         Names& names)
      : source_(program),
        outline_(outline),
        region_(region),
        labels_(labels),
        make_(names),
        written_(outline.written_in(region)),
        written_earlier_(outline.written_in({0, region.begin})) {}

  Cutout cut() && {
    std::vector<NodePtr> silent;
    for (const NodePtr& node : outline_.nodes(region_)) silent.push_back(without_printing(node));
    const std::vector<NodePtr> body =
        with_exits(silent, [&](const NodePtr& node) { return leave(node); });
    for (const NodePtr& node : body) add_names_used(node, needed_);

    const std::vector<NodePtr> definitions = earlier_definitions();
    take_parameters();
    for (const NodePtr& definition : definitions) take(definition);
    if (idle_routine_) {
      entry_.parameters.push_back(
          {kIdleRoutine, ScalarParameter{*idle_routine_, DType::UInt64}, Role::Routine});
      cutout_.inputs.push_back({kIdleRoutine, {integer(0, DType::UInt64)}, true});
    }
    prelude_.insert(prelude_.end(), body.begin(), body.end());
    entry_.name = outline_.entry().name;
    entry_.body = with_nodes(outline_.entry().body, std::move(prelude_));

    Program& program = cutout_.program;
    program.functions = source_.functions;
    program.functions.front() = std::move(entry_);
    program.files = source_.files;
    program.names = make_.names();
    return std::move(cutout_);
  }

 private:
  /// What only tells the outside world goes to a routine that does nothing. Were it dropped, the
  /// region would allow transformations that it does not allow in its place.
  NodePtr without_printing(const NodePtr& root) {
    return replace_nodes(root, [&](const NodePtr& node) {
      const auto* routine = node->as<Routine>();
      if (!routine || !routine->is_observable || !routine->written.empty()) return node;
      if (!idle_routine_) idle_routine_ = make_.names().symbol();
      Routine silent = *routine;
      silent.address = use(*idle_routine_, DType::UInt64);
      return with_kind(*node, Block{silent});
    });
  }

  NodePtr leave(const NodePtr& node) {
    Exit exit;
    const std::vector<Parameter>& parameters = outline_.entry().parameters;
    for (const Parameter& parameter : parameters) {
      const auto* array = std::get_if<ArrayParameter>(&parameter.kind);
      if (array && written_.contains(array->container))
        exit.outputs.push_back(Item::array(parameter.name, array->container, array->layout));
    }
    if (node) {
      const Return& result = *node->as<Return>();
      add_results(result, source_.forms.at(result.form), make_, exit);
    } else {
      add_live_variables(exit);
    }

    return return_of(cutout_.exits.emplace_back(std::move(exit)), cutout_.program.forms, make_);
  }

  void add_live_variables(Exit& exit) const {
    const auto nodes = outline_.nodes({0, region_.end});
    for (std::size_t position = 0; position < nodes.size(); ++position) {
      const Node& node = *nodes[position];
      const auto* allocate = node.as<Allocate>();
      const bool is_set = allocate ? written_.contains(allocate->container)
                                   : node.as<Let>() && position >= region_.begin;
      if (is_set && outline_.is_used_from(*name_defined_by(node), region_.end))
        exit.outputs.push_back(Item::of_variable(node, labels_));
    }
  }

  std::vector<NodePtr> earlier_definitions() {
    std::vector<NodePtr> found;
    for (const NodePtr& node : outline_.nodes({0, region_.begin}) | std::views::reverse) {
      const auto name = name_defined_by(*node);
      if (!name || !needed_.contains(*name)) continue;
      if (!node->as<Let>()) add_names_used(node, needed_);
      found.push_back(node);
    }
    std::ranges::reverse(found);
    return found;
  }

  void take_parameters() {
    const Function& original = outline_.entry();
    const bool takes_all_data = region_ == outline_.whole();
    for (const Parameter& parameter : original.parameters) {
      if (takes_all_data && parameter.role == Role::Data) needed_.insert(name_of(parameter));
      const auto* array = std::get_if<ArrayParameter>(&parameter.kind);
      if (array && needed_.contains(array->container.id)) {
        add_names_used(make_.block(Allocate{array->container, array->layout}), needed_);
      }
    }
    std::set<Name> taken;
    for (std::size_t place = 0; place < original.parameters.size(); ++place) {
      const Parameter& parameter = original.parameters[place];
      if (!needed_.contains(name_of(parameter)) || taken.contains(name_of(parameter))) continue;
      if (parameter.role == Role::Handle) cutout_.handle = parameter.name;
      const auto* scalar = std::get_if<ScalarParameter>(&parameter.kind);
      const Item& input =
          cutout_.inputs.emplace_back(scalar ? Item{parameter.name,
                                                    {use(scalar->symbol, scalar->dtype)},
                                                    parameter.role == Role::Routine}
                                             : passed_array(original.parameters, place));
      for (std::size_t part = 0; part < input.operands.size(); ++part)
        taken.insert(name_of(entry_.parameters.emplace_back(original.parameters[place + part])));
    }
    std::ranges::copy_if(original.overlaps, std::back_inserter(entry_.overlaps), [&](auto pair) {
      return taken.contains(pair.first.id) && taken.contains(pair.second.id);
    });
    for (const Value& precondition : original.preconditions) {
      bool is_about_these = true;
      for_each_symbol(precondition,
                      [&](Symbol symbol) { is_about_these &= taken.contains(name_of(symbol)); });
      if (is_about_these) entry_.preconditions.push_back(precondition);
    }
  }

  /// Brings in what an earlier node defines. A variable that the region writes stays its own, and
  /// is copied in, since the optimizer may do less with memory that a caller can see.
  void take(const NodePtr& definition) {
    const auto* allocate = definition->as<Allocate>();
    const auto* let = definition->as<Let>();
    const NodePtr again = make_.node(definition->kind);
    if (!let && !(allocate && written_earlier_.contains(allocate->container)))
      return prelude_.push_back(again);
    const Item& input = cutout_.inputs.emplace_back(Item::of_variable(*definition, labels_));
    if (!input.is_array()) {
      const Symbol symbol = let ? let->symbol : make_.names().symbol();
      entry_.parameters.push_back({input.name, ScalarParameter{symbol, input.dtype()}});
      if (let) return;
      prelude_.push_back(again);
      return prelude_.push_back(make_.store({allocate->container, {}}, use(symbol, input.dtype())));
    }
    const Container own = allocate->container;
    if (!written_.contains(own)) return add_array_parameter(input.name, own, allocate->layout);
    const Container given = make_.names().container(own.dtype);
    add_array_parameter(input.name, given, allocate->layout);
    prelude_.push_back(again);
    prelude_.push_back(make_.for_each_element(allocate->layout, [&](const std::vector<Expr>& at) {
      return make_.store({own, at}, load({given, at}));
    }));
  }

  void add_array_parameter(const std::string& name, Container container, const Layout& layout) {
    entry_.parameters.push_back({name, ArrayParameter{container, layout}});
    const auto passed = [&](std::string_view part, std::size_t axis) {
      const Symbol symbol = make_.names().symbol();
      entry_.parameters.push_back(
          {fmt::format("{}.{}[{}]", name, part, axis), ScalarParameter{symbol, DType::Int64}});
      return Expr(symbol);
    };
    Value is_empty = boolean(false);
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      entry_.preconditions.push_back(equal(passed("shape", axis), layout.shape[axis]));
      is_empty = is_empty || equal(layout.shape[axis], 0);
    }
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      entry_.preconditions.push_back(equal(passed("strides", axis), layout.strides[axis]) ||
                                     equal(layout.shape[axis], 1) || is_empty);
    }
  }

  const Program& source_;
  const Outline& outline_;
  Region region_;
  const Labels& labels_;
  Scaffold make_;
  std::set<Container> written_;
  std::set<Container> written_earlier_;
  std::set<Name> needed_;
  std::optional<Symbol> idle_routine_;
  Function entry_;
  std::vector<NodePtr> prelude_;
  Cutout cutout_;
};

}  // namespace

Cutout cut_out(const Program& program, const Outline& outline, Region region, const Labels& labels,
               Names& names) {
  return Cutter(program, outline, region, labels, names).cut();
}

Program stopped_early(Program cutout, std::size_t number, const Exit& state, Names& names) {
  const Scaffold make(names);
  const Symbol steps = names.symbol();
  Function& entry = cutout.functions.front();
  entry.parameters.push_back({runtime::capture::kStepsName, ScalarParameter{steps, DType::Int64}});
  entry.preconditions.push_back(less_equal(0, steps));
  entry.preconditions.push_back(less_equal(steps, runtime::capture::kMostSteps));
  std::size_t seen = 0;
  const auto stop = [&](const NodePtr& loop, std::span<const NodePtr> /*before*/) {
    if (seen++ != number) return loop;
    const NodeId both = names.node();
    const NodePtr result = make.sequence({return_of(state, cutout.forms, make)});
    const NodePtr end =
        loop->as<While>()
            ? result
            : make.node(IfElse{less(steps, steps_of(*loop)), result, make.sequence({})});
    return make_node(both, {}, Sequence{{some_steps(*loop, 0, steps, both, names), end}});
  };
  entry.body = with_nodes(entry.body, map_time_loops(nodes_of(entry.body), {}, stop));
  cutout.names = names;
  return cutout;
}

std::vector<NodePtr> with_exits(std::span<const NodePtr> nodes,
                                const std::function<NodePtr(const NodePtr&)>& leave) {
  std::vector<NodePtr> result;
  for (const NodePtr& top : nodes) {
    result.push_back(replace_nodes(
        top, [&](const NodePtr& node) { return node->as<Return>() ? leave(node) : node; }));
  }
  if (std::ranges::all_of(nodes, falls_through)) result.push_back(leave(nullptr));
  return result;
}

}  // namespace levada::driver
