#include "driver/native/row_tables.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"

namespace levada::driver {
namespace {

using namespace ir;

struct Table {
  Container container;
  std::vector<Expr> extents;  ///< Of the axes that pick a row.
};

/// The leading axes of the array at `place` whose strides are just what is passed for them.
std::size_t free_axes(const Function& function, std::size_t place) {
  const Layout& layout = std::get<ArrayParameter>(function.parameters[place].kind).layout;
  const std::size_t rank = layout.shape.size();
  std::size_t axes = 0;
  while (
      axes < rank &&
      layout.strides[axes] ==
          Expr(std::get<ScalarParameter>(function.parameters[place + 1 + rank + axes].kind).symbol))
    ++axes;
  return axes;
}

class Lookups {
 public:
  Lookups(const std::map<Container, Table>& tables, Names& names)
      : tables_(tables), names_(names) {}

  /// Each row is looked up as soon as its subscripts are known, and so outside the loops along it.
  NodePtr visit(const NodePtr& node, const sym::Facts& facts) {
    if (!node->as<Sequence>()) {
      const NodePtr own =
          rewrite_operands(node, {.memlet = [&](const Memlet& m) { return through_table(m); }});
      return ir::map_children(own, [&](const NodePtr& child) {
        const Loop* loop = own->as_loop();
        return visit_sequence(child, facts_inside(facts, *own, child),
                              loop ? std::optional(loop->index) : std::nullopt);
      });
    }
    return visit_sequence(node, facts, std::nullopt);
  }

 private:
  /// The place just after a definition.
  struct Slot {
    std::optional<Symbol> defined;
    sym::Facts facts;
    std::vector<NodePtr> lookups = {};
    std::vector<std::pair<Memlet, Symbol>> rows = {};
  };

  NodePtr visit_sequence(const NodePtr& sequence, sym::Facts facts, std::optional<Symbol> index) {
    const std::size_t first = slots_.size();
    slots_.push_back({index, facts});
    std::vector<NodePtr> children;
    for (const NodePtr& child : nodes_of(sequence)) {
      children.push_back(visit(child, facts));
      learn_from(facts, *child);
      if (const auto* let = child->as<Let>()) slots_.push_back({let->symbol, facts});
    }
    std::size_t slot = first;
    std::vector<NodePtr> nodes = slots_[slot].lookups;
    for (const NodePtr& child : children) {
      nodes.push_back(child);
      if (child->as<Let>()) std::ranges::copy(slots_[++slot].lookups, std::back_inserter(nodes));
    }
    slots_.erase(slots_.begin() + static_cast<std::ptrdiff_t>(first), slots_.end());
    return with_nodes(sequence, std::move(nodes));
  }

  Memlet through_table(Memlet element) {
    const auto table = tables_.find(element.container);
    if (table == tables_.end()) return element;
    const std::vector<Expr>& extents = table->second.extents;
    const std::span row = std::span(element.subscripts).first(extents.size());
    auto slot = std::find_if(slots_.rbegin(), slots_.rend() - 1, [&](const Slot& candidate) {
      return candidate.defined &&
             std::ranges::any_of(row, [&](Expr e) { return e.uses(*candidate.defined); });
    });
    // It may be ahead of the test that keeps the subscripts in range.
    Memlet entry{table->second.container, {0}};
    for (std::size_t axis = 0; axis < row.size(); ++axis) {
      const Expr inside = slot->facts.simplify(sym::max(sym::min(row[axis], extents[axis] - 1), 0));
      entry.subscripts[0] = entry.subscripts[0] * extents[axis] + inside;
    }
    auto known = std::ranges::find(slot->rows, entry, &std::pair<Memlet, Symbol>::first);
    if (known == slot->rows.end()) {
      known = slot->rows.insert(known, {entry, names_.symbol()});
      slot->lookups.push_back(make_node(names_.node(), {}, Block{Let{known->second, load(entry)}}));
    }
    std::ranges::fill(row, 0);
    row.back() = known->second;
    return element;
  }

  const std::map<Container, Table>& tables_;
  Names& names_;
  std::vector<Slot> slots_;
};

}  // namespace

std::set<Container> use_row_tables(Program& program) {
  Function& function = program.functions.front();
  const sym::Facts facts = entry_facts(function);
  const std::set<Container> addressed = analysis::effects_of(function.body).addressed;
  const std::set<Symbol> used = analysis::symbols_used_in(function.body);
  std::map<Container, Table> tables;
  std::set<Container> tabled;
  for (std::size_t place = 0; place < function.parameters.size(); ++place) {
    auto* array = std::get_if<ArrayParameter>(&function.parameters[place].kind);
    const std::size_t axes = array ? free_axes(function, place) : 0;
    if (axes == 0 || addressed.contains(array->container)) continue;
    const std::span strides = std::span(array->layout.strides).first(axes);
    if (std::ranges::any_of(strides,
                            [&](Expr stride) { return used.contains(*stride.as_symbol()); }))
      continue;
    const std::vector<Expr>& shape = array->layout.shape;
    const Table table{program.names.container(DType::Int64),
                      {shape.begin(), shape.begin() + static_cast<std::ptrdiff_t>(axes)}};
    strides.back() = 1;
    tables.emplace(array->container, table);
    tabled.insert(array->container);
    place += shape.size() + axes;
    function.parameters[place].kind =
        ArrayParameter{table.container, dense_layout({sym::product(table.extents)})};
  }
  if (!tables.empty()) function.body = Lookups(tables, program.names).visit(function.body, facts);
  return tabled;
}

}  // namespace levada::driver
