#include "library/sparse_product.hpp"

#include <functional>

#include "ir/walk.hpp"

namespace levada::library {
namespace {

using namespace ir;
using Nodes = std::vector<NodePtr>;
using Body = std::function<Nodes(Expr)>;

class Expander {
 public:
  Expander(const Node& node, Names& names)
      : node_(node), product_(*node.as<SparseProduct>()), names_(names) {}

  Nodes examine(Symbol verdict) {
    // An integer and not a `Bool`, which would make searches of loops that nearly always finish.
    const Memlet faults{names_.container(DType::Int32), {}};
    const auto note = [&](const Value& is_wrong) {
      return make(Block{Store{faults, cast(is_wrong, DType::Int32), Op::Or}});
    };
    const auto below = [](const Value& left, const Value& right) {
      return apply(Op::Less, {left, right});
    };
    const Value is_faulty = apply(Op::NotEqual, {load(faults), integer(0, DType::Int32)});
    const Value last = start(product_.block_rows());
    const Symbol covered = names_.symbol();
    const std::vector<Accumulator> accumulators{{faults.container, Op::Or}};
    const Loop rows = over(0, product_.block_rows(),
                           [&](Expr i) { return Nodes{note(below(start(i + 1), start(i)))}; });
    const Loop entries = over(0, covered, [&](Expr entry) {
      return Nodes{note(below(column(entry), index(0)) ||
                        !below(column(entry), index(product_.block_columns)))};
    });
    return {make(Block{Allocate{faults.container, {}, Placement::Register}}),
            assign(faults, cast(apply(Op::NotEqual, {start(0), index(0)}) ||
                                    below(index(product_.capacity()), last),
                                DType::Int32)),
            make(Reduce{rows, accumulators, {}}),
            make(Block{Let{covered, apply(Op::Select, {is_faulty, index(0), last})}}),
            make(Reduce{entries, accumulators, {}}),
            make(Block{Let{verdict, cast(load(faults), DType::Int64)}})};
  }

  Nodes multiply(Symbol verdict, SparseLoops form) {
    const NodePtr check = make(Check{equal(verdict, 0), malformed_matrix()});
    if (product_.transposes) return {check, clear(), with_kind(node_, scatter())};
    return {check, with_kind(node_, form == SparseLoops::ByRows ? by_rows() : by_elements(form))};
  }

 private:
  Map by_elements(SparseLoops form) {
    const Loop rows = over(0, product_.result.axes[0].extent, [&](Expr row) {
      return each(product_.count(), [&](Expr k) {
        const Memlet total{names_.container(dtype()), {}};
        const Expr r = sym::mod(row, product_.height());
        Nodes nodes{make(Block{Allocate{total.container, {}, Placement::Register}}),
                    assign(total, integer(0, dtype()))};
        const auto sum = [&](const Loop& terms) {
          return form == SparseLoops::AsReductions
                     ? make(Reduce{terms, {{total.container, adder()}}, {}})
                     : make(For{terms});
        };
        const Loop entries =
            over_entries(sym::floor_div(row, product_.height()), nodes, [&](Expr entry, Expr j) {
              const auto add_term = [&](Expr c) {
                return Nodes{
                    add(total, entry, r, c, product_.right.at({j * product_.width() + c, k}))};
              };
              if (product_.width() == Expr(1)) return add_term(0);
              return Nodes{sum(over(0, product_.width(), add_term))};
            });
        nodes.push_back(sum(entries));
        nodes.push_back(assign(product_.result.at({row, k}), load(total)));
        return nodes;
      });
    });
    return {rows, {}};
  }

  Map by_rows() {
    const Loop rows = over(0, product_.result.axes[0].extent, [&](Expr row) {
      const Expr r = sym::mod(row, product_.height());
      Nodes nodes = clear_row(row);
      const Loop entries =
          over_entries(sym::floor_div(row, product_.height()), nodes, [&](Expr entry, Expr j) {
            return in_order(product_.width(), [&](Expr c) {
              return add_row(row, entry, r, c, j * product_.width() + c);
            });
          });
      nodes.push_back(make(For{entries}));
      return nodes;
    });
    return {rows, {}};
  }

  For scatter() {
    return {over(0, product_.block_rows(), [&](Expr i) {
      Nodes nodes;
      const Loop entries = over_entries(i, nodes, [&](Expr entry, Expr j) {
        return in_order(product_.height(), [&](Expr r) {
          return each(product_.width(), [&](Expr c) {
            return add_row(j * product_.width() + c, entry, r, c, i * product_.height() + r);
          });
        });
      });
      nodes.push_back(make(For{entries}));
      return nodes;
    })};
  }

  NodePtr clear() {
    return make(
        Map{over(0, product_.result.axes[0].extent, [&](Expr row) { return clear_row(row); }), {}});
  }

  Nodes clear_row(Expr row) {
    return each(product_.count(), [&](Expr k) {
      return Nodes{assign(product_.result.at({row, k}), integer(0, dtype()))};
    });
  }

  /// Adds a multiple of the row `from` of `right` to the row `to` of the result.
  Nodes add_row(Expr to, Expr entry, Expr r, Expr c, Expr from) {
    return each(product_.count(), [&](Expr k) {
      return Nodes{add(product_.result.at({to, k}), entry, r, c, product_.right.at({from, k}))};
    });
  }

  /// Adds `factor` times the value in row `r` and column `c` of a block.
  NodePtr add(const Memlet& total, Expr entry, Expr r, Expr c, const Memlet& factor) {
    Value stored = load(product_.blocks.at({entry, r, c}));
    if (product_.conjugates)
      stored = apply(Op::MakeComplex,
                     {apply(Op::Real, {stored}), apply(Op::Negate, {apply(Op::Imag, {stored})})});
    const Value term = apply(dtype() == DType::Bool ? Op::And : Op::Multiply,
                             {cast(stored, dtype()), load(factor)});
    return make(Block{Store{total, term, adder()}});
  }

  /// A loop over the entries of block row `i`, whose body also gets the block column. The
  /// definitions of its bounds go to the end of `before`.
  Loop over_entries(Expr i, Nodes& before, const std::function<Nodes(Expr, Expr)>& body) {
    const Symbol begin = names_.symbol();
    const Symbol end = names_.symbol();
    before.push_back(make(Block{Let{begin, start(i)}}));
    before.push_back(make(Block{Let{end, start(i + 1)}}));
    return over(begin, end, [&](Expr entry) {
      const Symbol j = names_.symbol();
      Nodes nodes = body(entry, j);
      nodes.insert(nodes.begin(), make(Block{Let{j, column(entry)}}));
      return nodes;
    });
  }

  Nodes each(Expr extent, const Body& body) {
    return extent == Expr(1) ? body(0) : Nodes{make(Map{over(0, extent, body), {}})};
  }
  Nodes in_order(Expr extent, const Body& body) {
    return extent == Expr(1) ? body(0) : Nodes{make(For{over(0, extent, body)})};
  }
  Loop over(Expr begin, Expr end, const Body& body) {
    const Symbol position = names_.symbol();
    return {position, begin, end, make(Sequence{body(position)})};
  }

  NodePtr make(Node::Kind kind) {
    return make_node(names_.node(), node_.location, std::move(kind));
  }
  NodePtr assign(const Memlet& target, const Value& value) {
    return make(Block{Store{target, value, std::nullopt}});
  }
  Value start(Expr i) const { return cast(load(product_.starts.at({i})), DType::Int64); }
  Value column(Expr entry) const { return cast(load(product_.columns.at({entry})), DType::Int64); }
  DType dtype() const { return product_.result.dtype(); }
  Op adder() const { return dtype() == DType::Bool ? Op::Or : Op::Add; }

  const Node& node_;
  const SparseProduct& product_;
  Names& names_;
};

}  // namespace

Nodes examine_pattern(const Node& node, Symbol verdict, Names& names) {
  return Expander(node, names).examine(verdict);
}

Nodes expand_sparse_product(const Node& node, Symbol verdict, SparseLoops form, Names& names) {
  return Expander(node, names).multiply(verdict, form);
}

}  // namespace levada::library
