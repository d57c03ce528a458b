#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "ir/json.hpp"
#include "ir/json_format.hpp"
#include "ir/value_map.hpp"
#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::ir {
namespace {

using Json = nlohmann::ordered_json;

/// JSON has no infinity or NaN, so those are written as their bits.
Json float_entry(double number) {
  if (std::isfinite(number)) return number;
  return fmt::format("{:#018x}", std::bit_cast<std::uint64_t>(number));
}

Json constant_entry(const Constant& constant, DType dtype) {
  if (dtype == DType::Bool) return constant.bits != 0;
  if (is_signed(dtype)) return constant.bits;
  if (is_unsigned(dtype)) return static_cast<std::uint64_t>(constant.bits);
  if (is_float(dtype)) return float_entry(constant.number.real());
  return Json::array({float_entry(constant.number.real()), float_entry(constant.number.imag())});
}

class Writer {
 public:
  Json document(const Program& program) {
    Json functions = put(program.functions);
    Json result{{"format", stored::kFormat},
                {"version", stored::kVersion},
                {"files", program.files},
                {"next_name", program.names.next_name},
                {"next_node", program.names.next_node}};
    result["expressions"] = std::move(exprs_);
    result["values"] = std::move(values_);
    result["functions"] = std::move(functions);
    result["forms"] = put(program.forms);
    return result;
  }

 private:
  template <class Item>
  Json put(const std::vector<Item>& items) {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(put(item));
    return list;
  }

  Json put(Expr expr) {
    if (const auto found = expr_places_.find(expr); found != expr_places_.end())
      return found->second;
    exprs_.push_back(entry(expr));
    return expr_places_[expr] = exprs_.size() - 1;
  }

  Json entry(Expr expr) {
    const auto terms = expr.terms();
    if (terms.size() == 1 && expr.constant_term() == 0 && terms[0].coefficient == 1 &&
        terms[0].factors.size() == 1) {
      const sym::Atom& atom = terms[0].factors[0];
      const std::string_view kind = stored::kAtoms.at(static_cast<std::size_t>(atom.kind));
      if (atom.kind == sym::AtomKind::Symbol) return {{"kind", kind}, {"symbol", atom.symbol}};
      return {{"kind", kind}, {"operands", put(atom.operands)}};
    }
    Json list = Json::array();
    for (const sym::Term& term : terms) {
      std::vector<Expr> factors;
      for (const sym::Atom& atom : term.factors) factors.push_back(sym::to_expr(atom));
      list.push_back({{"coefficient", term.coefficient}, {"factors", put(factors)}});
    }
    return {{"kind", "sum"}, {"constant", expr.constant_term()}, {"terms", std::move(list)}};
  }

  /// Equal values get one entry, so the text does not depend on what is shared in memory.
  Json put(const Value& value) {
    return value_places_.memoize(value, [&] {
      Json fields = entry(value);
      const auto [found, is_new] = value_entries_.emplace(fields.dump(), values_.size());
      if (is_new) values_.push_back(std::move(fields));
      return found->second;
    });
  }

  Json entry(const Value& value) {
    const std::string_view dtype = name(value.dtype());
    return match(
        value->kind,
        [&](const Constant& constant) -> Json {
          return {{"kind", "constant"},
                  {"dtype", dtype},
                  {"number", constant_entry(constant, value.dtype())}};
        },
        [&](const Index& whole) -> Json {
          return {{"kind", "index"}, {"expression", put(whole.expr)}};
        },
        [&](const Use& used) -> Json {
          return {{"kind", "use"}, {"dtype", dtype}, {"symbol", used.symbol}};
        },
        [&](const Load& loaded) -> Json {
          return {{"kind", "load"}, {"source", put(loaded.source)}};
        },
        [&](const Tasklet& tasklet) -> Json {
          return {{"kind", "tasklet"},
                  {"dtype", dtype},
                  {"op", info(tasklet.op).name},
                  {"operands", put(tasklet.operands)}};
        });
  }

  Json put(Container container) { return {{"id", container.id}, {"dtype", name(container.dtype)}}; }
  Json put(const Layout& layout) {
    return {{"shape", put(layout.shape)}, {"strides", put(layout.strides)}};
  }
  Json put(const Memlet& memlet) {
    return {{"container", put(memlet.container)}, {"subscripts", put(memlet.subscripts)}};
  }
  Json put(const View::Axis& axis) {
    return {{"extent", put(axis.extent)}, {"step", put(axis.step)}};
  }
  Json put(const View& view) { return {{"origin", put(view.origin)}, {"axes", put(view.axes)}}; }
  Json put(const Operand& operand) {
    return std::visit([&](const auto& held) { return put(held); }, operand);
  }
  Json put(const Failure& failure) {
    return {{"kind", failure.kind}, {"message", failure.message}, {"values", put(failure.values)}};
  }
  Json put(const Accumulator& accumulator) {
    return {{"container", put(accumulator.container)},
            {"combiner", info(accumulator.combiner).name}};
  }
  Json put(const Schedule& schedule) {
    return {{"vector", schedule.vector},
            {"threaded_work", schedule.threaded_work ? put(*schedule.threaded_work) : Json()},
            {"uniform", schedule.uniform},
            {"spread", stored::spelling(stored::kSpreads, schedule.spread)},
            {"searches", schedule.searches},
            {"abreast", schedule.abreast}};
  }
  Json put(const std::pair<Container, Container>& overlap) {
    return Json::array({put(overlap.first), put(overlap.second)});
  }

  Json put(const Form& form) {
    const std::string_view kind = stored::spelling(stored::kForms, form.kind);
    if (form.is_numeric())
      return {{"kind", kind}, {"dtype", name(form.dtype)}, {"rank", form.rank}};
    if (form.kind == Form::Kind::Literal) return {{"kind", kind}, {"literal", form.literal}};
    return {{"kind", kind}, {"items", put(form.items)}};
  }

  Json put(const Parameter& parameter) {
    const std::string_view role = stored::spelling(stored::kRoles, parameter.role);
    if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind)) {
      Json result = {{"kind", "array"},
                     {"name", parameter.name},
                     {"role", role},
                     {"container", put(array->container)},
                     {"layout", put(array->layout)}};
      if (array->reach != Reach::Whole)
        result["reach"] = stored::spelling(stored::kReaches, array->reach);
      return result;
    }
    const auto& scalar = std::get<ScalarParameter>(parameter.kind);
    return {{"kind", "scalar"},
            {"name", parameter.name},
            {"role", role},
            {"symbol", scalar.symbol},
            {"dtype", name(scalar.dtype)}};
  }

  Json put(const Function& function) {
    if (!function.body) throw InternalError("a function must be finished before it is stored");
    return {{"name", function.name},
            {"parameters", put(function.parameters)},
            {"overlaps", put(function.overlaps)},
            {"preconditions", put(function.preconditions)},
            {"body", put(function.body)}};
  }

  Json put(const NodePtr& node) {
    Json object{{"kind", nullptr},
                {"id", node->id},
                {"file", node->location.file},
                {"line", node->location.line}};
    // Growing an ordered object copies its members, whole subtrees among them.
    object.get_ref<Json::object_t&>().reserve(kMostNodeFields);
    Json own = std::visit([&](const auto& kind) { return fields(kind); }, node->kind);
    for (auto& [key, field] : own.get_ref<Json::object_t&>()) object[key] = std::move(field);
    return object;
  }

  Json fields(const Block& block) {
    return std::visit([&](const auto& sink) { return fields(sink); }, block.sink);
  }
  Json fields(const Let& let) {
    return {{"kind", "let"}, {"symbol", let.symbol}, {"value", put(let.value)}};
  }
  Json fields(const Store& store) {
    return {{"kind", "store"},
            {"target", put(store.target)},
            {"value", put(store.value)},
            {"combine", store.combine ? Json(info(*store.combine).name) : Json()}};
  }
  Json fields(const Allocate& sink) {
    return {{"kind", "allocate"},
            {"container", put(sink.container)},
            {"layout", put(sink.layout)},
            {"placement", stored::spelling(stored::kPlacements, sink.placement)}};
  }
  Json fields(const Alias& sink) {
    return {{"kind", "alias"},
            {"container", put(sink.container)},
            {"layout", put(sink.layout)},
            {"source", put(sink.source)}};
  }
  Json fields(const Point& sink) {
    return {{"kind", "point"}, {"reference", put(sink.reference)}, {"target", put(sink.target)}};
  }
  Json fields(const Open& sink) {
    return {{"kind", "open"},
            {"container", put(sink.container)},
            {"layout", put(sink.layout)},
            {"reference", put(sink.reference)},
            {"borrows", sink.borrows}};
  }
  Json fields(const Release& sink) {
    return {{"kind", "release"}, {"container", put(sink.container)}};
  }
  Json fields(const Product& sink) {
    return {{"kind", "product"},
            {"result", put(sink.result)},
            {"left", put(sink.left)},
            {"right", put(sink.right)},
            {"implementation", stored::spelling(stored::kImplementations, sink.implementation)},
            {"accumulates", sink.accumulates}};
  }
  Json fields(const SparseProduct& sink) {
    return {{"kind", "sparse_product"},
            {"result", put(sink.result)},
            {"starts", put(sink.starts)},
            {"columns", put(sink.columns)},
            {"blocks", put(sink.blocks)},
            {"right", put(sink.right)},
            {"block_columns", put(sink.block_columns)},
            {"transposes", sink.transposes},
            {"conjugates", sink.conjugates}};
  }
  Json fields(const Transfer& sink) {
    return {{"kind", "transfer"},
            {"container", put(sink.container)},
            {"side", stored::spelling(stored::kSides, sink.side)},
            {"need", stored::spelling(stored::kNeeds, sink.need)},
            {"element", put(sink.element)},
            {"count", put(sink.count)}};
  }
  Json fields(const Choose& sink) {
    return {{"kind", "choose"},       {"verdict", put(sink.verdict)},
            {"work", put(sink.work)}, {"width", put(sink.width)},
            {"read", put(sink.read)}, {"written", put(sink.written)}};
  }
  Json fields(const Call& call) {
    return {{"kind", "call"},
            {"function", call.function},
            {"arguments", put(call.arguments)},
            {"results", put(call.results)}};
  }
  Json fields(const Routine& routine) {
    return {
        {"kind", "routine"},
        {"name", routine.name},
        {"address", put(routine.address)},
        {"arguments", put(routine.arguments)},
        {"written", routine.written},
        {"results", put(routine.result ? std::vector{*routine.result} : std::vector<Container>{})},
        {"observable", routine.is_observable}};
  }
  Json fields(const Sequence& sequence) {
    return {{"kind", "sequence"}, {"nodes", put(sequence.nodes)}};
  }
  Json fields(const IfElse& branch) {
    return {{"kind", "if"},
            {"condition", put(branch.condition)},
            {"then", put(branch.then)},
            {"otherwise", put(branch.otherwise)}};
  }
  Json fields(const For& loop) {
    return {{"kind", "for"},        {"index", loop.index},    {"begin", put(loop.begin)},
            {"end", put(loop.end)}, {"body", put(loop.body)}, {"revisits", loop.revisits}};
  }
  Json fields(const While& loop) { return {{"kind", "while"}, {"body", put(loop.body)}}; }
  Json fields(const Map& loop) {
    return {{"kind", "map"},
            {"index", loop.index},
            {"begin", put(loop.begin)},
            {"end", put(loop.end)},
            {"schedule", put(loop.schedule)},
            {"body", put(loop.body)}};
  }
  Json fields(const Reduce& loop) {
    return {{"kind", "reduce"},
            {"index", loop.index},
            {"begin", put(loop.begin)},
            {"end", put(loop.end)},
            {"accumulators", put(loop.accumulators)},
            {"schedule", put(loop.schedule)},
            {"body", put(loop.body)}};
  }
  Json fields(const Break& jump) { return {{"kind", "break"}, {"target", jump.target}}; }
  Json fields(const Continue& jump) { return {{"kind", "continue"}, {"target", jump.target}}; }
  Json fields(const Return& exit) {
    return {{"kind", "return"}, {"form", exit.form}, {"operands", put(exit.operands)}};
  }
  Json fields(const Check& check) {
    return {
        {"kind", "check"}, {"condition", put(check.condition)}, {"failure", put(check.failure)}};
  }
  Json fields(const Raise& raise) { return {{"kind", "raise"}, {"failure", put(raise.failure)}}; }

  static constexpr std::size_t kMostNodeFields = 10;
  Json exprs_ = Json::array();
  Json values_ = Json::array();
  std::unordered_map<Expr, std::size_t> expr_places_;
  ValueMap<std::size_t> value_places_;
  std::unordered_map<std::string, std::size_t> value_entries_;
};

}  // namespace

std::string to_json(const Program& program) {
  // A file's name need not be UTF-8.
  return Writer().document(program).dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace levada::ir
