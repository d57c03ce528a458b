#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/hidden_dependence.hpp"
#include "transform/nests/nests.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::size_t kMaxStreams = 24;

/// The elements that one access visits in a nest, which are evenly spaced.
struct Stream {
  Memlet element;
  Memlet first;
  Expr step;
  Container flat = {};
};

class Collapser {
 public:
  Collapser(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), layouts_(layouts_of(function)), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, is_parallel)) return node;
    if (const NodePtr result = is_free_parallel(*node) ? collapsed(node, facts) : nullptr)
      return result;
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  /// The perfect nest from `node` down, if it is a box around code without loops.
  static std::vector<const Loop*> box_of(const NodePtr& node) {
    std::vector<const Loop*> loops{node->as_loop()};
    std::set<Symbol> indices{loops.back()->index};
    while (nodes_of(loops.back()->body).size() == 1) {
      const Node& inner = *nodes_of(loops.back()->body).front();
      if (!is_free_parallel(inner) || accumulators_of(inner) != accumulators_of(*node) ||
          uses_any(inner.as_loop()->begin, indices) || uses_any(inner.as_loop()->end, indices))
        break;
      indices.insert(loops.emplace_back(inner.as_loop())->index);
    }
    const NodePtr& body = loops.back()->body;
    const bool is_flat = !any_node(body, [](const Node& inner) { return inner.as_loop(); });
    return loops.size() > 1 && is_flat && is_plain(body) ? loops : std::vector<const Loop*>{};
  }

  std::optional<Stream> as_stream(const Memlet& element, const std::vector<const Loop*>& loops,
                                  const Facts& facts) const {
    const auto layout = layouts_.find(element.container);
    if (layout == layouts_.end()) return std::nullopt;
    Expr offset;
    for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis)
      offset = offset + element.subscripts[axis] * layout->second.strides[axis];
    const auto innermost = sym::as_linear(offset, loops.back()->index);
    if (!innermost || innermost->slope.as_constant().value_or(0) == 0) return std::nullopt;

    Expr step = innermost->slope;
    sym::Substitution beginnings;
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      const auto linear = sym::as_linear(offset, (*loop)->index);
      if (!linear || facts.simplify(linear->slope) != facts.simplify(step)) return std::nullopt;
      step = step * ((*loop)->end - (*loop)->begin);
      beginnings.emplace((*loop)->index, (*loop)->begin);
    }
    return Stream{element, substitute(element, beginnings), innermost->slope};
  }

  NodePtr collapsed(const NodePtr& node, const Facts& facts) try {
    const std::vector<const Loop*> loops = box_of(node);
    if (loops.empty()) return nullptr;
    const NodePtr& body = loops.back()->body;
    std::set<Symbol> indices;
    Expr total = 1;
    for (const Loop* loop : loops) {
      if (!facts.fits(loop->begin) || !facts.fits(loop->end)) return nullptr;
      indices.insert(loop->index);
      total = total * facts.simplify(sym::max(loop->end - loop->begin, 0));
    }
    // A nest of a few elements is written out, and its arrays may then live in registers.
    constexpr std::int64_t kFewElements = 16;
    if (total.as_constant().value_or(kFewElements + 1) <= kFewElements) return nullptr;

    const std::set<Symbol> lets = analysis::symbols_defined_in(body);
    const std::set<Container> own = analysis::effects_of(body).defined;
    std::vector<Stream> streams;
    for (const auto& [element, writes] : array_accesses({body})) {
      const auto moves_with = [&subscripts = element.subscripts](const std::set<Symbol>& symbols) {
        return std::ranges::any_of(subscripts, [&](Expr each) { return uses_any(each, symbols); });
      };
      if (!moves_with(indices) || std::ranges::count(streams, element, &Stream::element) != 0)
        continue;
      const auto stream = as_stream(element, loops, facts);
      if (!stream || moves_with(lets) || own.contains(element.container)) return nullptr;
      streams.push_back(*stream);
    }
    if (streams.empty() || streams.size() > kMaxStreams) return nullptr;
    // With a name for each stream, nothing later could tell.
    if (has_hidden_dependence(*loops.back(), aliasing_, layouts_, facts)) return nullptr;

    const NodeMaker make(names_, *node);
    const Symbol position = names_.symbol();
    std::vector<NodePtr> nodes;
    for (Stream& stream : streams) {
      stream.flat = names_.container(stream.element.container.dtype);
      nodes.push_back(make.block(Alias{stream.flat, {{total}, {stream.step}}, stream.first}));
    }
    const NodePtr flat =
        rewrite_tree(body, {.memlet = [&](const Memlet& memlet) {
                       const auto stream = std::ranges::find(streams, memlet, &Stream::element);
                       return stream == streams.end() ? memlet : Memlet{stream->flat, {position}};
                     }});
    if (std::ranges::any_of(analysis::symbols_used_in(flat),
                            [&](Symbol used) { return indices.contains(used); }))
      return nullptr;
    if (!settings_.decide("collapse nests", *node)) return nullptr;
    nodes.push_back(with_loop(node, {position, 0, total, flat}));
    settings_.remark(*node, "loops collapsed into one, since their rows follow each other",
                     Remark::Kind::Minor);
    return make.sequence(std::move(nodes));
  } catch (const sym::Overflow&) {
    return nullptr;
  }

  analysis::Aliasing aliasing_;
  Layouts layouts_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr collapse_nests(const Function& function, Names& names, const Settings& settings) {
  return Collapser(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
