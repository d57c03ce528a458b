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

  Nodes multiply(std::optional<Symbol> verdict, SparseLoops form) {
    checks_as_it_goes_ = !verdict;
    is_for_teams_ = form == SparseLoops::ForTeams;
    const NodePtr first =
        check(verdict ? equal(*verdict, 0) : apply(Op::Equal, {start(0), index(0)}));
    if (product_.transposes) return {first, clear(), with_kind(node_, scatter())};
    return {first, with_kind(node_, Map{over(0, product_.result.axes[0].extent,
                                             [&](Expr row) { return gather(row); }),
                                        {}})};
  }

 private:
  Nodes gather(Expr row) {
    if (is_for_teams_)
      return each(product_.count(), [&](Expr k) { return gather_in_registers(row, {k}); });
    if (const auto columns = few_columns()) return gather_in_registers(row, *columns);
    Nodes nodes = clear_row(row);
    nodes.push_back(make(For{over_entries(block_row(row), nodes, [&](Expr entry, Expr j) {
      return in_order(product_.width(), [&](Expr c) {
        return add_row(row, stored(entry, row_in_block(row), c), j * product_.width() + c);
      });
    })}));
    return nodes;
  }

  Nodes gather_in_registers(Expr row, const std::vector<Expr>& columns) {
    Nodes nodes;
    std::vector<Accumulator> totals;
    while (totals.size() < columns.size()) {
      const Container total = totals.emplace_back(names_.container(dtype()), adder()).container;
      nodes.push_back(make(Block{Allocate{total, {}, Placement::Register}}));
      nodes.push_back(assign({total, {}}, integer(0, dtype())));
    }
    const auto sum = [&](const Loop& terms) {
      return is_for_teams_ ? make(Reduce{terms, totals, {}}) : make(For{terms});
    };
    nodes.push_back(sum(over_entries(block_row(row), nodes, [&](Expr entry, Expr j) {
      const auto add_terms = [&](Expr c) {
        Nodes terms;
        for (std::size_t n = 0; n < columns.size(); ++n) {
          terms.push_back(add({totals[n].container, {}}, stored(entry, row_in_block(row), c),
                              load(product_.right.at({j * product_.width() + c, columns[n]}))));
        }
        return terms;
      };
      return product_.width() == Expr(1) ? add_terms(0)
                                         : Nodes{sum(over(0, product_.width(), add_terms))};
    })));
    for (std::size_t n = 0; n < columns.size(); ++n)
      nodes.push_back(
          assign(product_.result.at({row, columns[n]}), load({totals[n].container, {}})));
    return nodes;
  }

  For scatter() {
    const auto columns = product_.height() == Expr(1) ? few_columns() : std::nullopt;
    return {over(0, product_.block_rows(), [&](Expr i) {
      Nodes nodes;
      // The C compiler would load them again after each store.
      std::vector<Value> factors;
      for (const Expr& k : columns.value_or(std::vector<Expr>{}))
        factors.push_back(let(load(product_.right.at({i, k})), nodes));
      const auto spread = [&](Expr to, const Value& weight, Expr from) {
        if (!columns) return add_row(to, weight, from);
        Nodes updates;
        const Value held = let(weight, updates);
        for (std::size_t n = 0; n < factors.size(); ++n)
          updates.push_back(add(product_.result.at({to, columns->at(n)}), held, factors[n]));
        return updates;
      };
      nodes.push_back(make(For{over_entries(i, nodes, [&](Expr entry, Expr j) {
        return in_order(product_.height(), [&](Expr r) {
          return each(product_.width(), [&](Expr c) {
            return spread(j * product_.width() + c, stored(entry, r, c), i * product_.height() + r);
          });
        });
      })}));
      return nodes;
    })};
  }

  /// The columns of the result, if they are few enough to write out.
  std::optional<std::vector<Expr>> few_columns() const {
    constexpr std::int64_t kFewColumns = 4;
    const std::int64_t count = product_.count().as_constant().value_or(kFewColumns + 1);
    if (count > kFewColumns) return std::nullopt;
    std::vector<Expr> columns;
    for (std::int64_t k = 0; k < count; ++k) columns.emplace_back(k);
    return columns;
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
  Nodes add_row(Expr to, const Value& weight, Expr from) {
    Nodes nodes;
    const Value held = let(weight, nodes);
    const Nodes updates = each(product_.count(), [&](Expr k) {
      return Nodes{add(product_.result.at({to, k}), held, load(product_.right.at({from, k})))};
    });
    nodes.insert(nodes.end(), updates.begin(), updates.end());
    return nodes;
  }

  NodePtr add(const Memlet& total, const Value& weight, const Value& factor) {
    const Op times = dtype() == DType::Bool ? Op::And : Op::Multiply;
    return make(Block{Store{total, apply(times, {weight, factor}), adder()}});
  }

  /// The value in row `r` and column `c` of a block, as the product uses it.
  Value stored(Expr entry, Expr r, Expr c) const {
    const Value value = load(product_.blocks.at({entry, r, c}));
    if (!product_.conjugates) return cast(value, dtype());
    const Value imaginary = apply(Op::Negate, {apply(Op::Imag, {value})});
    return cast(apply(Op::MakeComplex, {apply(Op::Real, {value}), imaginary}), dtype());
  }

  /// A loop over the entries of block row `i`, whose body also gets the block column. The
  /// definitions of its bounds go to the end of `before`.
  Loop over_entries(Expr i, Nodes& before, const std::function<Nodes(Expr, Expr)>& body) {
    const Expr begin = *as_expr(let(start(i), before));
    const Expr end = *as_expr(let(start(i + 1), before));
    if (checks_as_it_goes_) {
      before.push_back(check(less_equal(0, begin) && less_equal(begin, end) &&
                             less_equal(end, product_.capacity())));
    }
    return over(begin, end, [&](Expr entry) {
      Nodes nodes;
      const Expr j = *as_expr(let(column(entry), nodes));
      if (checks_as_it_goes_)
        nodes.push_back(check(less_equal(0, j) && less(j, product_.block_columns)));
      const Nodes work = body(entry, j);
      nodes.insert(nodes.end(), work.begin(), work.end());
      return nodes;
    });
  }

  Value let(const Value& value, Nodes& out) {
    const Symbol symbol = names_.symbol();
    out.push_back(make(Block{Let{symbol, value}}));
    return use(symbol, value.dtype());
  }
  NodePtr check(const Value& condition) { return make(Check{condition, malformed_matrix()}); }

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
  Expr block_row(Expr row) const { return sym::floor_div(row, product_.height()); }
  Expr row_in_block(Expr row) const { return sym::mod(row, product_.height()); }
  DType dtype() const { return product_.result.dtype(); }
  Op adder() const { return dtype() == DType::Bool ? Op::Or : Op::Add; }

  const Node& node_;
  const SparseProduct& product_;
  Names& names_;
  bool checks_as_it_goes_ = false;
  bool is_for_teams_ = false;
};

}  // namespace

Nodes examine_pattern(const Node& node, Symbol verdict, Names& names) {
  return Expander(node, names).examine(verdict);
}

Nodes expand_sparse_product(const Node& node, std::optional<Symbol> verdict, SparseLoops form,
                            Names& names) {
  return Expander(node, names).multiply(verdict, form);
}

}  // namespace levada::library
