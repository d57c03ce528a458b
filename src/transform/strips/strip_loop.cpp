#include "transform/strips/strip_loop.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/contraction.hpp"
#include "transform/editing.hpp"
#include "transform/estimates.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// The share of the second cache for temporaries. Inputs and outputs stream through the rest.
constexpr std::int64_t kCachePercent = 25;
/// A strip has this many rows for each that is computed twice, and as many more.
constexpr std::int64_t kRowsPerHaloRow = 4;
/// A piece of a line that is shorter than this share of the first cache defeats prefetching.
constexpr std::int64_t kPiecesInFirstCache = 32;
constexpr double kWidestStrip = 1 << 30;

bool is_scalar_loop(const Node& node) {
  return node.as<While>() ||
         (node.as<For>() && !analysis::effects_of(node.as_loop()->body).has_loop);
}

/// Whether each strip takes about as long.
bool is_even(const NodePtr& body) {
  const std::set<Symbol> inner = analysis::symbols_defined_in(body);
  return !any_node(body, [&](const Node& node) {
    const Loop* loop = node.as_loop();
    if (!loop) return node.as<While>() || node.as<Break>();
    return uses_any(loop->end - loop->begin, inner);
  });
}

class StripWriter {
 public:
  StripWriter(const Chain& chain, std::int64_t cache_percent, const sym::Facts& facts, Names& names)
      : chain_(chain),
        cache_percent_(cache_percent),
        facts_(facts),
        names_(names),
        make_(names, *chain.links.front().node) {}

  std::vector<NodePtr> run(int sharers) {
    std::vector<NodePtr> originals;
    std::vector<Accumulator> accumulators;
    for (const Link& link : chain_.links) {
      originals.push_back(link.node);
      std::ranges::copy(link.accumulators, std::back_inserter(accumulators));
    }
    const NodePtr whole = make_.sequence(originals);
    const Value time =
        apply(Op::Multiply, {analysis::work_of(whole),
                             real(any_node(whole, is_scalar_loop) ? 1 : kShareWhenVectorized)});
    const Symbol work = names_.symbol();
    nodes_.push_back(make_.block(Let{work, time}));
    const Schedule schedule{.threaded_work = use(work, DType::Float64), .uniform = is_even(whole)};

    const auto [begin, end] = range();
    const Expr length = at_least(1, index(end - begin));
    width_ = choose_width(length, *schedule.threaded_work, sharers);
    const Symbol strip = names_.symbol();
    low_ = names_.symbol();
    // Opaque, or else the product would be written out in each subscript.
    const Value low = apply(Op::Maximum, {index(begin + Expr(strip) * width_), index(begin)});
    std::vector<NodePtr> body{make_.block(Let{*low_.as_symbol(), low})};
    add_links(body);
    const Loop loop{strip, 0, ceil_div(length, width_), make_.sequence(std::move(body))};
    nodes_.push_back(accumulators.empty() ? make_(Map{loop, schedule})
                                          : make_(Reduce{loop, accumulators, schedule}));
    return std::move(nodes_);
  }

 private:
  Expr at_least(std::int64_t least, const Value& value) {
    const Symbol symbol = names_.symbol();
    nodes_.push_back(make_.block(Let{symbol, apply(Op::Maximum, {value, index(least)})}));
    return symbol;
  }

  /// The positions that strips must cover for each output to be complete.
  std::pair<Expr, Expr> range() const {
    std::set<Container> temporaries;
    for (const auto& [array, allocation] : chain_.allocations) temporaries.insert(array);
    std::optional<std::pair<Expr, Expr>> all;
    for (std::size_t n = 0; n < chain_.links.size(); ++n) {
      const Link& link = chain_.links[n];
      const Reach& reach = chain_.halos.links[n];
      const auto cover = [&](Expr begin, Expr end) {
        const Expr from = sym::floor_div(begin - reach.first, reach.scale);
        const Expr to = ceil_div(facts_.simplify(sym::max(end, begin)) - reach.first, reach.scale);
        all = all ? std::pair(facts_.simplify(sym::min(all->first, from)),
                              facts_.simplify(sym::max(all->second, to)))
                  : std::pair(from, to);
      };
      if (!has_output(link, temporaries)) continue;
      if (link.only_index) cover(*link.only_index, *link.only_index + 1);
      for (const NodePtr& loop : link.loops) cover(loop->as_loop()->begin, loop->as_loop()->end);
    }
    return all.value_or(std::pair<Expr, Expr>(0, 0));
  }

  /// Strips that fit the cache, and as many for each thread. The thread count at run time has no
  /// say, since the order of sums follows the strips.
  Expr choose_width(Expr length, const Value& work, int sharers) {
    const machine::Capacities& machine = machine::capacities();
    Value bytes = real(1);
    std::int64_t least = 1;
    std::int64_t grain = 1;
    for (const auto& [array, reach] : chain_.halos.temporaries) {
      const Layout& layout = chain_.allocations.at(array)->as<Allocate>()->layout;
      const std::size_t row_axis = chain_.axes.at(array);
      const std::int64_t size = size_in_bytes(array.dtype);
      Value row = real(static_cast<double>(reach.scale * size));
      for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
        if (axis != row_axis) row = apply(Op::Multiply, {row, as_real(layout.shape[axis])});
      }
      bytes = apply(Op::Add, {bytes, row});
      if (reach.last > reach.first)
        least = std::max(least, (reach.last - reach.first + 1) * kRowsPerHaloRow / reach.scale);
      if (layout.strides[row_axis] != Expr(1)) continue;
      least = std::max(least, machine.l1_bytes / kPiecesInFirstCache / size);
      grain = std::max(grain, machine.vector_bytes / size);
    }
    const auto whole = [](const Value& quotient, double most) {
      return cast(apply(Op::Minimum, {quotient, real(most)}), DType::Int64);
    };
    const Value room = real(static_cast<double>(cache_percent_ * machine.l2_bytes) / 100);
    const Expr fitting = at_least(least, whole(apply(Op::Divide, {room, bytes}), kWidestStrip));
    const Value half_threshold = real(static_cast<double>(machine.least_threaded_work) / 2);
    const Expr threads =
        sharers == 1 ? 1 : at_least(1, whole(apply(Op::Divide, {work, half_threshold}), sharers));
    const Expr strips = at_least(1, index(ceil_div(length, fitting * threads) * threads));
    return at_least(1, index(ceil_div(length, strips * grain) * grain));
  }

  Expr start(const Reach& reach) const { return reach.scale * low_ + reach.first; }
  Expr stop(const Reach& reach) const { return reach.scale * (low_ + width_) + reach.last; }

  void add_links(std::vector<NodePtr>& body) {
    const Rewriter to_strip{.memlet = [&](Memlet memlet) {
      const auto kept = chain_.halos.temporaries.find(memlet.container);
      if (kept == chain_.halos.temporaries.end()) return memlet;
      Expr& row = memlet.subscripts[chain_.axes.at(memlet.container)];
      row = row - start(kept->second);
      return memlet;
    }};
    std::map<Container, NodePtr> waiting = chain_.allocations;
    for (std::size_t n = chain_.links.size(); n-- > 0;) {
      for (const RowAccess& access : chain_.links[n].accesses) {
        if (const auto found = waiting.extract(access.container))
          body.push_back(allocation_of_strip(*found.mapped()));
      }
      body.push_back(rewrite_tree(clipped(chain_.links[n], chain_.halos.links[n]), to_strip));
    }
  }

  NodePtr allocation_of_strip(const Node& original) const {
    Allocate allocate = *original.as<Allocate>();
    const Reach& rows = chain_.halos.temporaries.at(allocate.container);
    std::vector<Expr> shape = allocate.layout.shape;
    shape[chain_.axes.at(allocate.container)] = stop(rows) - start(rows);
    allocate.layout = dense_layout(std::move(shape), axis_order(allocate.layout));
    return with_kind(original, Block{allocate});
  }

  NodePtr clipped(const Link& link, const Reach& reach) const {
    if (link.only_index) {
      const Value is_here =
          less_equal(start(reach), *link.only_index) && less(*link.only_index, stop(reach));
      return make_(IfElse{is_here, make_.sequence({link.node}), make_.sequence()});
    }
    const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
      if (std::ranges::count(link.loops, node) == 0) return ir::map_children(node, visit);
      const Loop& loop = *node->as_loop();
      return with_loop(node, {loop.index, sym::max(loop.begin, start(reach)),
                              sym::min(loop.end, stop(reach)), loop.body});
    };
    return visit(link.node);
  }

  const Chain& chain_;
  std::int64_t cache_percent_;
  const sym::Facts& facts_;
  Names& names_;
  NodeMaker make_;
  std::vector<NodePtr> nodes_;
  Expr low_;
  Expr width_;
};

}  // namespace

std::vector<NodePtr> write_strip_loop(const Chain& chain, int sharers, const sym::Facts& facts,
                                      Names& names, const Settings& settings) {
  const std::int64_t percent = settings.choose(knob("fuse in strips", "cache percent"),
                                               *chain.links.front().node, kCachePercent);
  return StripWriter(chain, percent, facts, names).run(sharers);
}

}  // namespace levada::transform
