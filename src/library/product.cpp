#include "library/product.hpp"

#include "ir/walk.hpp"

namespace levada::library {

using namespace ir;

/// A sum of up to this many terms is written out.
constexpr std::int64_t kFewTerms = 4;

NodePtr expand_product(const Node& node, Names& names) {
  const Product& product = *node.as<Product>();
  const auto make = [&](Node::Kind kind) {
    return make_node(names.node(), node.location, std::move(kind));
  };
  const auto over = [&](Symbol index, Expr extent, std::vector<NodePtr> body) {
    return Loop{index, 0, extent, make(Sequence{std::move(body)})};
  };
  const Symbol i = names.symbol();
  const Symbol j = names.symbol();
  const Symbol k = names.symbol();
  const Expr columns = product.result.axes[1].extent;
  const DType dtype = product.result.dtype();
  const bool is_logical = dtype == DType::Bool;
  const Op add = is_logical ? Op::Or : Op::Add;
  const Memlet element = product.result.at({i, j});
  const Value term = apply(is_logical ? Op::And : Op::Multiply,
                           {load(product.left.at({i, k})), load(product.right.at({k, j}))});
  const auto depth = product.left.axes[1].extent.as_constant();
  if (depth && *depth >= 1 && *depth <= kFewTerms) {
    Value total = product.accumulates ? load(element) : integer(0, dtype);
    for (std::int64_t n = 0; n < *depth; ++n)
      total = apply(add, {total, substitute(term, {{k, n}})});
    const NodePtr row =
        make(Map{over(j, columns, {make(Block{Store{element, total, std::nullopt}})}), {}});
    return with_kind(node, Map{over(i, product.result.axes[0].extent, {row}), {}});
  }

  // A row of the result gathers multiples of the rows of `right`, so the inner loop is a map.
  const NodePtr clear = make(Block{Store{element, integer(0, dtype), std::nullopt}});
  const NodePtr update = make(Block{Store{element, term, add}});
  const NodePtr clear_row = make(Map{over(j, columns, {clear}), {}});
  const NodePtr update_row = make(Map{over(j, columns, {update}), {}});
  const NodePtr sum = make(For{over(k, product.left.axes[1].extent, {update_row})});
  const auto row = product.accumulates ? std::vector{sum} : std::vector{clear_row, sum};
  return with_kind(node, Map{over(i, product.result.axes[0].extent, row), {}});
}

NodePtr expand_product_by_elements(const Node& node, Names& names) {
  const Product& product = *node.as<Product>();
  const auto make = [&](Node::Kind kind) {
    return make_node(names.node(), node.location, std::move(kind));
  };
  const Symbol i = names.symbol();
  const Symbol j = names.symbol();
  const Symbol k = names.symbol();
  const Memlet element = product.result.at({i, j});
  const Memlet total{names.container(element.container.dtype), {}};
  const bool is_logical = total.container.dtype == DType::Bool;
  const Op add = is_logical ? Op::Or : Op::Add;
  const Value term = apply(is_logical ? Op::And : Op::Multiply,
                           {load(product.left.at({i, k})), load(product.right.at({k, j}))});
  const Loop terms{k, 0, product.left.axes[1].extent,
                   make(Sequence{{make(Block{Store{total, term, add}})}})};
  const Value start = product.accumulates ? load(element) : integer(0, total.container.dtype);
  const Sequence one{{make(Block{Allocate{total.container, {}, Placement::Register}}),
                      make(Block{Store{total, start, std::nullopt}}),
                      make(Reduce{terms, {{total.container, add}}, {}}),
                      make(Block{Store{element, load(total), std::nullopt}})}};
  const NodePtr row = make(Map{{j, 0, product.result.axes[1].extent, make(one)}, {}});
  return with_kind(node, Map{{i, 0, product.result.axes[0].extent, make(Sequence{{row}})}, {}});
}

}  // namespace levada::library
