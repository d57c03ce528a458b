#include "driver/capture/items.hpp"

#include <fmt/core.h>

#include "support/overloaded.hpp"

namespace levada::driver {
namespace {

using namespace ir;

class Results {
 public:
  Results(const Return& result, const Scaffold& make, Exit& exit)
      : operands_(result.operands), make_(make), exit_(exit) {}

  void add(const Form& form, const std::string& name, const Value& is_chosen) {
    switch (form.kind) {
      case Form::Kind::Scalar:
        return exit_.outputs.push_back({name, {masked(next<Value>(), is_chosen)}});
      case Form::Kind::Array:
        return add_array(form.rank, name, is_chosen);
      case Form::Kind::Arrays:
        return add_list(form, name, is_chosen);
      case Form::Kind::Choice:
        return add_choice(form, name, is_chosen);
      default:
        for (std::size_t place = 0; place < form.items.size(); ++place) {
          const bool is_wrapper = form.kind == Form::Kind::Object && form.items.size() == 1;
          add(form.items[place], is_wrapper ? name : fmt::format("{}[{}]", name, place), is_chosen);
        }
    }
  }

 private:
  template <class Kind>
  const Kind& next() {
    return std::get<Kind>(operands_.at(next_++));
  }

  static Value masked(const Value& value, const Value& is_chosen) {
    return apply(Op::Select, {is_chosen, value, integer(0, value.dtype())});
  }

  Expr named(const Value& value, std::vector<NodePtr>& nodes) const {
    const Symbol symbol = make_.names().symbol();
    nodes.push_back(make_.block(Let{symbol, value}));
    return symbol;
  }

  void add_choice(const Form& form, const std::string& name, const Value& is_chosen) {
    const Value& choice = next<Value>();
    exit_.outputs.push_back({"the kind of " + name, {masked(choice, is_chosen)}});
    for (std::int64_t option = 0; option < std::ssize(form.items); ++option)
      add(form.items[option], fmt::format("{} of kind {}", name, option),
          is_chosen && apply(Op::Equal, {choice, index(option)}));
  }

  void add_array(std::size_t rank, const std::string& name, const Value& is_chosen) {
    Item item{name, {next<Memlet>()}};
    for (std::size_t part = 0; part < 2 * rank; ++part)
      item.operands.emplace_back(masked(next<Value>(), is_chosen));
    if (rank == 0 && as_boolean(is_chosen) != true)  // it needs an axis to be empty along
      item.operands.insert(item.operands.end(), {masked(index(1), is_chosen), index(1)});
    exit_.outputs.push_back(std::move(item));
  }

  /// The layout of the array at `row` of a list.
  Layout layout_at(Container table, Expr row, std::int64_t rank, std::vector<NodePtr>& nodes) {
    Layout layout;
    for (std::int64_t part = 0; part < 2 * rank; ++part) {
      (part < rank ? layout.shape : layout.strides)
          .push_back(named(load({table, {row, part}}), nodes));
    }
    return layout;
  }

  void add_list(const Form& form, const std::string& name, const Value& is_chosen) {
    Names& names = make_.names();
    std::vector<NodePtr>& nodes = exit_.preparation;
    const auto rank = static_cast<std::int64_t>(form.rank);
    const Container references = names.container(DType::Reference);
    const Container table = names.container(DType::Int64);
    const Memlet& first_reference = next<Memlet>();
    const Memlet& first_row = next<Memlet>();
    const Expr length = named(masked(next<Value>(), is_chosen), nodes);
    nodes.push_back(make_.block(Alias{references, dense_layout({length}), first_reference}));
    nodes.push_back(make_.block(Alias{table, dense_layout({length, 2 * rank}), first_row}));

    const Memlet count{names.container(DType::Int64), {}};
    nodes.push_back(make_.block(Allocate{count.container, {}, Placement::Register}));
    const auto count_through = [&](const auto& visit) {
      const Symbol row = names.symbol();
      std::vector<NodePtr> body;
      const Layout layout = layout_at(table, row, rank, body);
      const Expr start = named(load(count), body);
      visit(row, layout, start, body);
      body.push_back(make_.store(count, index(start + sym::product(layout.shape))));
      nodes.push_back(make_.store(count, index(0)));
      nodes.push_back(make_.node(For{{row, 0, length, make_.sequence(std::move(body))}}));
    };
    count_through([](const auto&...) {});

    const Container elements = names.container(form.dtype);
    const Layout flat = dense_layout({named(load(count), nodes)});
    nodes.push_back(make_.block(Allocate{elements, flat}));
    count_through([&](Symbol row, const Layout& layout, Expr start, std::vector<NodePtr>& body) {
      const Container array = names.container(form.dtype);
      body.push_back(make_.block(Open{array, layout, {references, {row}}}));
      body.push_back(make_.for_each_element(layout, [&](const std::vector<Expr>& subscripts) {
        Expr place = 0;
        for (std::int64_t axis = 0; axis < rank; ++axis)
          place = place * layout.shape[axis] + subscripts[axis];
        return make_.store({elements, {start + place}}, load({array, subscripts}));
      }));
    });
    exit_.outputs.push_back(
        Item::array("the shapes in " + name, table, {{length, rank}, {2 * rank, 1}}));
    exit_.outputs.push_back(Item::array("the elements in " + name, elements, flat));
  }

  const std::vector<Operand>& operands_;
  const Scaffold& make_;
  Exit& exit_;
  std::size_t next_ = 0;
};

}  // namespace

Item Item::array(std::string name, Container container, const Layout& layout) {
  Item item{std::move(name), {first_element(container, layout.shape.size())}};
  for (const Expr& extent : layout.shape) item.operands.emplace_back(index(extent));
  for (const Expr& stride : layout.strides) item.operands.emplace_back(index(stride));
  return item;
}

Item Item::of_variable(const Node& definition, const Labels& labels) {
  const auto* let = definition.as<Let>();
  const auto* allocate = definition.as<Allocate>();
  const bool is_number = let || (allocate && allocate->placement == Placement::Register);
  const auto known = labels.find(*name_defined_by(definition));
  std::string name = known != labels.end()
                         ? known->second
                         : fmt::format("{} of line {}", is_number ? "a number" : "an array",
                                       definition.location.line);
  if (let) return {std::move(name), {use(let->symbol, let->value.dtype())}};
  const auto [container, layout] = *definition_in(definition);
  return is_number ? Item{std::move(name), {load({container, {}})}}
                   : array(std::move(name), container, *layout);
}

DType Item::dtype() const {
  return match(
      operands.front(), [](const Value& value) { return value.dtype(); },
      [](const Memlet& first) { return first.container.dtype; });
}

void add_results(const Return& result, const Form& form, const Scaffold& make, Exit& exit) {
  Results(result, make, exit).add(form, "result", boolean(true));
}

}  // namespace levada::driver
