#include "transform/dense/scribe.hpp"

#include "ir/walk.hpp"

namespace levada::transform::dense {

using namespace ir;

Domain over_box(const Domain& domain, const Box& box, bool everywhere) {
  Domain result;
  for (Expr row : domain.rows()) {
    for (const auto& [index, range] : box) {
      const bool rises = slope_of(row, index).value() > 0;
      row = substitute(row, {{index, rises == everywhere ? range.begin : range.end - 1}});
    }
    result = result.with(row);
  }
  return result;
}

Expr Scribe::named(Nodes& nodes, Expr expr) const {
  if (expr.as_constant() || expr.as_symbol()) return expr;
  const Symbol symbol = names_.symbol();
  nodes.push_back(make_.block(Let{symbol, index(expr)}));
  return symbol;
}

Range Scribe::named(Nodes& nodes, Range range) const {
  return {named(nodes, range.begin), named(nodes, range.end)};
}

Loop Scribe::over(Range range, const Body& body) const {
  const Symbol index = names_.symbol();
  return {index, range.begin, range.end, make_.sequence(body(index))};
}

NodePtr Scribe::in_order(Range range, const Body& body) const {
  return make_(For{over(range, body)});
}

NodePtr Scribe::in_any_order(Range range, const Body& body, Schedule schedule) const {
  if (!has_threads_) schedule.threaded_work.reset();
  return make_(Map{over(range, body), std::move(schedule)});
}

NodePtr Scribe::in_vectors(Range range, const Body& body) const {
  return in_any_order(range, body, {.vector = true, .threaded_work = std::nullopt});
}

NodePtr Scribe::when(const Value& condition, Nodes then, Nodes otherwise) const {
  return make_(
      IfElse{condition, make_.sequence(std::move(then)), make_.sequence(std::move(otherwise))});
}

NodePtr Scribe::store(Memlet target, Value value) const {
  return make_.block(Store{std::move(target), std::move(value), std::nullopt});
}

NodePtr Scribe::scan(Domain domain, const Box& box, Nodes body) const {
  for (auto axis = box.rbegin(); axis != box.rend(); ++axis) {
    const auto& [index, side] = *axis;
    const Range range = domain.on(index).with(index, side).range(index).value();
    body = {make_(For{{index, range.begin, range.end, make_.sequence(std::move(body))}})};
    domain = domain.apart_from(index);
  }
  return domain.rows().empty() ? body.front() : when(domain.condition(), body);
}

NodePtr Scribe::sweep(const Box& box, const Nodes& body, bool is_contiguous) const {
  const auto& outer = box.front();
  const auto& inner = box.back();
  const auto row = [&](Expr down) {
    const auto element = [&](Expr across) {
      return nodes_of(substitute(
          make_.sequence(body),
          {{outer.first, outer.second.begin + down}, {inner.first, inner.second.begin + across}}));
    };
    const Range all{0, length_of(inner.second)};
    return Nodes{is_contiguous ? in_vectors(all, element) : in_order(all, element)};
  };
  return in_any_order({0, length_of(outer.second)}, row);
}

NodePtr Scribe::copy_part(const Value& is_whole, const Domain& domain, const Box& box,
                          const Nodes& copy, const Nodes& clear, bool is_contiguous) const {
  Nodes in_part;
  if (!clear.empty()) in_part.push_back(sweep(box, clear, false));
  in_part.push_back(scan(domain, box, copy));
  return when(is_whole, {sweep(box, copy, is_contiguous)}, in_part);
}

}  // namespace levada::transform::dense
