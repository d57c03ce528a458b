#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <functional>
#include <unordered_set>
#include <utility>

#include "ir/fold.hpp"
#include "ir/json.hpp"
#include "ir/json_format.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "support/document.hpp"
#include "support/error.hpp"

namespace levada::ir {
namespace {

// docs/ir.md lists these limits.
constexpr DocumentKind kProgram{"program", stored::kFormat, stored::kVersion, stored::kMostBytes,
                                1500};
constexpr int kMaxValueDepth = 2000;
constexpr int kMaxExprDepth = 200;
constexpr int kMaxFormDepth = 100;
/// NumPy allows 64, and passes add a few.
constexpr std::size_t kMaxAxes = 256;
constexpr std::size_t kMaxTerms = 256;
constexpr std::size_t kMaxFactors = 64;
/// Tables let a short text stand for much work, so their entries are counted at each use.
constexpr std::size_t kMaxExpandedSize = 1 << 22;
constexpr std::uint32_t kMaxIds = 1 << 26;

DType dtype(const Field& field) { return field.known(dtype_named(field.text())); }
Op op(const Field& field) { return field.known(op_named(field.text())); }
Container container(const Field& field) { return {field["id"].count(), dtype(field["dtype"])}; }

double float_number(const Field& field) {
  if (field.json().is_number()) return field.json().get<double>();
  const std::string& text = field.text();
  std::uint64_t bits = 0;
  const char* end = text.data() + text.size();
  if (text.size() != 18 || !text.starts_with("0x") ||
      std::from_chars(text.data() + 2, end, bits, 16).ptr != end) {
    field.fail("must be a number, or 0x and 16 hexadecimal digits");
  }
  return std::bit_cast<double>(bits);
}

Value constant(const Field& number, DType type) {
  if (type == DType::Bool) return boolean(number.truth());
  if (is_integer(type)) {
    const auto [low, high] = exact_integers(type);
    return integer(static_cast<std::int64_t>(number.whole(low, high)), type);
  }
  if (!is_complex(type)) return floating(float_number(number), type);
  std::vector<double> parts;
  number.for_each([&](const Field& part) { parts.push_back(float_number(part)); });
  if (parts.size() != 2) number.fail("must hold a real and an imaginary part");
  return floating({parts[0], parts[1]}, type);
}

/// Adds by halves, since every partial sum is interned.
Expr sum(std::span<const Expr> terms) {
  if (terms.size() == 1) return terms[0];
  return sum(terms.first(terms.size() / 2)) + sum(terms.subspan(terms.size() / 2));
}

/// Entries that refer to earlier ones by position.
template <class Entry>
class Table {
 public:
  void fill(const Field& list, int max_depth, const std::function<Entry(const Field&)>& read) {
    list.for_each([&](const Field& field) {
      deepest_used_ = 0;
      try {
        Entry entry = read(field);
        entries_.emplace_back(std::move(entry), deepest_used_ + 1);
      } catch (const InternalError& error) {
        field.fail(fmt::format("is ill-typed: {}", error.what()));
      } catch (const sym::Overflow&) {
        field.fail("passes 64 bits");
      }
      if (deepest_used_ >= max_depth)
        field.fail(fmt::format("is more than {} levels deep", max_depth));
    });
  }

  Entry operator[](const Field& reference) {
    if (reference.count() >= entries_.size()) reference.fail("refers to no earlier entry");
    const auto& [entry, depth] = entries_[reference.count()];
    deepest_used_ = std::max(deepest_used_, depth);
    return entry;
  }

 private:
  std::vector<std::pair<Entry, int>> entries_;
  int deepest_used_ = 0;
};

class Reader {
 public:
  Program program(const Field& root) {
    Program result;
    root["files"].for_each([&](const Field& file) { result.files.push_back(file.text()); });
    result.names.next_name = root["next_name"].count(kMaxIds);
    result.names.next_node = root["next_node"].count(kMaxIds);
    if (root.has("forms")) result.forms = list(root["forms"], &Reader::form);
    exprs_.fill(root["expressions"], kMaxExprDepth, std::bind_front(&Reader::expr_entry, this));
    // Folding compares operands, which is quick only if equal values are one object.
    std::unordered_set<Value> distinct;
    values_.fill(root["values"], kMaxValueDepth,
                 [&](const Field& field) { return *distinct.insert(value_entry(field)).first; });
    result.functions = list(root["functions"], &Reader::function);
    return result;
  }

 private:
  template <class Read, class Item = std::invoke_result_t<Read, Reader*, Field>>
  std::vector<Item> list(const Field& field, Read read) {
    std::vector<Item> items;
    field.for_each([&](const Field& item) { items.push_back((this->*read)(item)); });
    return items;
  }

  void charge(std::size_t size) {
    if (size > size_left_)
      kProgram.refuse(fmt::format("written out, it has more than {} parts", kMaxExpandedSize));
    size_left_ -= size;
  }

  Expr expr(const Field& reference) {
    const Expr found = exprs_[reference];
    charge(found.size());
    return found;
  }
  std::vector<Expr> exprs(const Field& field) { return list(field, &Reader::expr); }

  Expr term(const Field& field) {
    const std::vector<Expr> factors = exprs(field["factors"]);
    if (factors.size() > kMaxFactors)
      field.fail(fmt::format("has more than {} factors", kMaxFactors));
    // A factor is an atom when written, but the algebra may since have learned to expand it.
    Expr result = field["coefficient"].int64();
    for (const Expr& factor : factors) {
      charge(result.terms().size() * factor.size() + result.size());
      result = bounded(result * factor, field);
    }
    return result;
  }

  static Expr bounded(Expr result, const Field& field) {
    if (result.terms().size() > kMaxTerms)
      field.fail(fmt::format("has more than {} terms", kMaxTerms));
    return result;
  }

  Expr expr_entry(const Field& field) {
    if (field["kind"].text() == "sum") {
      std::vector<Expr> terms = list(field["terms"], &Reader::term);
      terms.emplace_back(field["constant"].int64());
      return bounded(sum(terms), field);
    }
    const auto kind = field["kind"].one_of<sym::AtomKind>(stored::kAtoms);
    if (kind == sym::AtomKind::Symbol) return Symbol{field["symbol"].count()};
    const std::vector<Expr> operands = exprs(field["operands"]);
    const std::size_t arity = kind == sym::AtomKind::Select ? 3 : 2;
    if (operands.size() != arity) field.fail(fmt::format("needs {} operands", arity));
    charge(operands[0].terms().size() * operands[1].terms().size());
    return bounded(sym::to_expr(sym::Atom{kind, {}, operands}), field);
  }

  Value value_entry(const Field& field) {
    const std::string& kind = field["kind"].text();
    if (kind == "index") return index(expr(field["expression"]));
    if (kind == "load") return load(memlet(field["source"]));
    if (kind == "constant") return constant(field["number"], dtype(field["dtype"]));
    if (kind == "use") return use(Symbol{field["symbol"].count()}, dtype(field["dtype"]));
    if (kind != "tasklet") return field["kind"].known<Value>(std::nullopt);
    std::vector<Value> operands;
    field["operands"].for_each([&](const Field& operand) { operands.push_back(values_[operand]); });
    const Op computes = op(field["op"]);
    const DType type = dtype(field["dtype"]);
    if (computes == Op::Cast && operands.size() == 1) return cast(operands[0], type);
    if (computes == Op::Bitcast && operands.size() == 1) return bitcast(operands[0], type);
    const Value result = ir::apply(computes, std::move(operands));
    if (result.dtype() != type)
      field["dtype"].fail(fmt::format("must be {}", name(result.dtype())));
    return result;
  }

  /// The root of a graph.
  Value value(const Field& reference) {
    const Value root = values_[reference];
    for_each_value(root, [&](const Value& part) {
      charge(as_expr(part).value_or(0).size());
      if (const Load* loaded = part.as<Load>()) {
        for (const Expr& subscript : loaded->source.subscripts) charge(subscript.size());
      }
    });
    return root;
  }

  Layout layout(const Field& field) {
    Layout result{exprs(field["shape"]), exprs(field["strides"])};
    if (result.shape.size() > kMaxAxes) field.fail(fmt::format("has more than {} axes", kMaxAxes));
    return result;
  }
  Memlet memlet(const Field& field) {
    return {container(field["container"]), exprs(field["subscripts"])};
  }
  View::Axis axis(const Field& field) { return {expr(field["extent"]), exprs(field["step"])}; }
  View view(const Field& field) {
    return {memlet(field["origin"]), list(field["axes"], &Reader::axis)};
  }
  Operand operand(const Field& field) {
    return field.json().is_object() ? Operand(memlet(field)) : Operand(value(field));
  }
  Failure failure(const Field& field) {
    return {field["kind"].text(), field["message"].text(), list(field["values"], &Reader::value)};
  }
  Accumulator accumulator(const Field& field) {
    return {container(field["container"]), op(field["combiner"])};
  }
  Loop loop(const Field& field) {
    return {Symbol{field["index"].count()}, expr(field["begin"]), expr(field["end"]),
            node(field["body"])};
  }
  Schedule schedule(const Field& field) {
    const Field work = field["threaded_work"];
    return {field["vector"].truth(),
            work.json().is_null() ? std::nullopt : std::optional(value(work)),
            field["uniform"].truth(),
            field.has("spread") ? field["spread"].one_of<Spread>(stored::kSpreads) : Spread::None,
            field.flag("searches"),
            field.has("abreast") ? static_cast<int>(field["abreast"].count(kMostAbreast)) : 0};
  }

  Block::Sink sink(const Field& field, std::string_view kind) {
    if (kind == "let") return Let{Symbol{field["symbol"].count()}, value(field["value"])};
    if (kind == "store") {
      const Field combine = field["combine"];
      return Store{memlet(field["target"]), value(field["value"]),
                   combine.json().is_null() ? std::nullopt : std::optional(op(combine))};
    }
    if (kind == "allocate") {
      return Allocate{container(field["container"]), layout(field["layout"]),
                      field["placement"].one_of<Placement>(stored::kPlacements)};
    }
    if (kind == "alias")
      return Alias{container(field["container"]), layout(field["layout"]), memlet(field["source"])};
    if (kind == "point") return Point{memlet(field["reference"]), memlet(field["target"])};
    if (kind == "open")
      return Open{container(field["container"]), layout(field["layout"]),
                  memlet(field["reference"]), field.flag("borrows")};
    if (kind == "release") return Release{container(field["container"])};
    if (kind == "product") {
      return Product{
          view(field["result"]), view(field["left"]), view(field["right"]),
          field["implementation"].one_of<ProductImplementation>(stored::kImplementations),
          field.flag("accumulates")};
    }
    if (kind == "sparse_product") {
      return SparseProduct{view(field["result"]),    view(field["starts"]),
                           view(field["columns"]),   view(field["blocks"]),
                           view(field["right"]),     expr(field["block_columns"]),
                           field.flag("transposes"), field.flag("conjugates")};
    }
    if (kind == "transfer") {
      return Transfer{container(field["container"]), field["side"].one_of<Side>(stored::kSides),
                      field["need"].one_of<Need>(stored::kNeeds),
                      list(field["element"], &Reader::expr), expr(field["count"])};
    }
    if (kind == "choose") {
      return Choose{container(field["verdict"]), value(field["work"]), value(field["width"]),
                    containers(field["read"]), containers(field["written"])};
    }
    if (kind == "routine") return routine(field);
    if (kind != "call") return field["kind"].known<Block::Sink>(std::nullopt);
    return Call{field["function"].count(), list(field["arguments"], &Reader::operand),
                containers(field["results"])};
  }

  static std::vector<Container> containers(const Field& field) {
    std::vector<Container> found;
    field.for_each([&](const Field& item) { found.push_back(container(item)); });
    return found;
  }

  Routine routine(const Field& field) {
    Routine made{field["name"].text(),
                 value(field["address"]),
                 list(field["arguments"], &Reader::operand),
                 {},
                 {},
                 field["observable"].truth()};
    field["written"].for_each([&](const Field& place) { made.written.push_back(place.count()); });
    field["results"].for_each([&](const Field& result) {
      if (made.result) field.fail("has more than one result");
      made.result = container(result);
    });
    return made;
  }

  Node::Kind node_kind(const Field& field) {
    const std::string& kind = field["kind"].text();
    if (kind == "sequence") return Sequence{list(field["nodes"], &Reader::node)};
    if (kind == "if")
      return IfElse{value(field["condition"]), node(field["then"]), node(field["otherwise"])};
    if (kind == "for") return For{loop(field), field.flag("revisits")};
    if (kind == "while") return While{node(field["body"])};
    if (kind == "map") return Map{loop(field), schedule(field["schedule"])};
    if (kind == "reduce") {
      return Reduce{loop(field), list(field["accumulators"], &Reader::accumulator),
                    schedule(field["schedule"])};
    }
    if (kind == "break") return Break{NodeId{field["target"].count()}};
    if (kind == "continue") return Continue{NodeId{field["target"].count()}};
    if (kind == "return")
      return Return{field["form"].count(), list(field["operands"], &Reader::operand)};
    if (kind == "check") return Check{value(field["condition"]), failure(field["failure"])};
    if (kind == "raise") return Raise{failure(field["failure"])};
    return Block{sink(field, kind)};
  }

  NodePtr node(const Field& field) {
    const NodeId id{field["id"].count()};
    const Location location{field["file"].count(), field["line"].count()};
    return make_node(id, location, node_kind(field));
  }

  Parameter parameter(const Field& field) {
    const std::string& label = field["name"].text();
    const std::string& kind = field["kind"].text();
    const Role role = field.has("role") ? field["role"].one_of<Role>(stored::kRoles) : Role::Data;
    if (kind == "scalar")
      return {label, ScalarParameter{Symbol{field["symbol"].count()}, dtype(field["dtype"])}, role};
    if (kind != "array") return field["kind"].known<Parameter>(std::nullopt);
    const Reach reach =
        field.has("reach") ? field["reach"].one_of<Reach>(stored::kReaches) : Reach::Whole;
    return {label, ArrayParameter{container(field["container"]), layout(field["layout"]), reach},
            role};
  }

  Form form(const Field& field) { return form_within(field, kMaxFormDepth); }

  static Form form_within(const Field& field, int levels) {
    constexpr std::uint32_t kMaxRank = 64;
    if (levels == 0) kProgram.refuse(fmt::format("a form nests more than {} deep", kMaxFormDepth));
    Form result{field["kind"].one_of<Form::Kind>(stored::kForms)};
    if (result.is_numeric()) {
      result.dtype = dtype(field["dtype"]);
      result.rank = field["rank"].count(kMaxRank);
    } else if (result.kind == Form::Kind::Literal) {
      result.literal = field["literal"].text();
    } else {
      field["items"].for_each(
          [&](const Field& item) { result.items.push_back(form_within(item, levels - 1)); });
    }
    return result;
  }

  std::pair<Container, Container> overlap(const Field& field) {
    std::vector<Container> pair;
    field.for_each([&](const Field& member) { pair.push_back(container(member)); });
    if (pair.size() != 2) field.fail("must hold two containers");
    return {pair[0], pair[1]};
  }

  Function function(const Field& field) {
    return {field["name"].text(), list(field["parameters"], &Reader::parameter),
            list(field["overlaps"], &Reader::overlap), list(field["preconditions"], &Reader::value),
            node(field["body"])};
  }

  Table<Expr> exprs_;
  Table<Value> values_;
  std::size_t size_left_ = kMaxExpandedSize;
};

}  // namespace

Program from_json(std::string_view text) {
  const Document document(text, kProgram);
  Program program = Reader().program(document.root());
  if (const auto fault = find_fault(program)) kProgram.refuse(*fault);
  return program;
}

}  // namespace levada::ir
