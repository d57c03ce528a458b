#include "transform/time_tiling/tiles.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/editing.hpp"
#include "transform/estimates.hpp"
#include "transform/time_tiling/time_tiling.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::floor_div;

/// The most steps in a block. Memory traffic and waiting for threads are negligible by then.
constexpr std::int64_t kMaxDepth = 64;
/// With room for fewer steps than this, the window goes to the next level of cache.
constexpr std::int64_t kLeastDepth = 8;
/// The rows of a flat grid that a later pass takes together, so that they share their loads.
constexpr std::int64_t kJammedRows = 4;
/// A scalar that costs more is computed once for each step, and not in each tile.
constexpr int kMaxRecomputedCost = 4;

Expr divide_up(Expr dividend, Expr divisor) { return floor_div(dividend + divisor - 1, divisor); }
std::int64_t at_least_one(std::int64_t count) { return std::max<std::int64_t>(count, 1); }

/// Where one tile lies along one axis. It is a slice of a trapezoid, or else a wedge.
struct Span {
  const Skew& skew;
  Expr size;       ///< Of the ring.
  Expr is_skewed;  ///< 1, or 0 if one tile spans the whole ring.
  Expr is_wedge;   ///< 0 or 1.
  Expr start;      ///< Of the trapezoid. A wedge lies around it.
  Expr length;     ///< Of the trapezoid's base.
  Expr offset;     ///< Of the slice within the trapezoid.
  Expr width;      ///< Of the slice.
  Expr pieces;     ///< The wedge around 0 has a second piece, at the far end of the ring.
};

class TileWriter {
 public:
  TileWriter(const TimeLoop& time, const TileSizes& asked, Names& names)
      : time_(time),
        asked_(asked),
        loop_(*time.node->as_loop()),
        names_(names),
        make_(names, *time.node) {}

  NodePtr write() {
    std::vector<NodePtr> nodes = time_.buffers.before;
    choose_stripes(nodes);
    choose_tiles(nodes);
    const Symbol block = names_.symbol();
    const NodeId id = names_.node();
    std::vector<NodePtr> body;
    first_ = loop_.begin + block * depth_;
    last_ = sym::min(first_ + depth_, loop_.end);
    const Value has_left = run_scalars_ahead(body);
    body.push_back(phases());
    body.push_back(make_(IfElse{has_left, make_.sequence({make_(Break{id})}), make_.sequence()}));
    const Loop blocks{block, 0, divide_up(steps(), depth_), make_.sequence(std::move(body))};
    nodes.push_back(make_node(id, time_.node->location, For{blocks}));
    return make_(IfElse{less(loop_.begin, loop_.end), make_.sequence(nodes), make_.sequence()});
  }

 private:
  Expr steps() const { return loop_.end - loop_.begin; }

  Symbol let(std::vector<NodePtr>& nodes, const Value& value) {
    const Symbol symbol = names_.symbol();
    nodes.push_back(make_.block(Let{symbol, value}));
    return symbol;
  }
  /// A tasklet, so that the index algebra does not write it out at each use.
  Expr let_at_least(std::vector<NodePtr>& nodes, Expr expr, std::int64_t least) {
    return let(nodes, apply(Op::Maximum, {index(expr), index(least)}));
  }

  NodePtr in_order(Symbol index, Expr begin, Expr end, std::vector<NodePtr> body) const {
    return make_(For{{index, begin, end, make_.sequence(std::move(body))}});
  }

  // Sizes are chosen at run time, so that one version of the code serves grids of any size.

  void choose_stripes(std::vector<NodePtr>& nodes) {
    const Expr rows = time_.rows.rows;
    row_bytes_ = let_at_least(nodes, time_.rows.row_bytes, 1);
    const Value work = times(analysis::work_of(time_.node), real(kShareWhenVectorized));
    step_work_ = use(let(nodes, apply(Op::Divide, {work, as_real(steps())})), DType::Float64);

    const std::int64_t least_stripe = 2 * at_least_one(time_.rows.widest.both());
    const Value repays_threads =
        apply(Op::Less, {real(2.0 * static_cast<double>(sizes_.least_threaded_work)),
                         times(step_work_, as_real(sym::min(steps(), kMaxDepth)))});
    const Value is_large = less(floor_div(sizes_.l1_bytes, row_bytes_), rows) || repays_threads;
    is_tiled_ = let(nodes, cast(is_large && less_equal(least_stripe, rows), DType::Int64));
    stripes_ = let_at_least(
        nodes, is_tiled_ * sym::min(floor_div(rows, least_stripe), sizes_.processors), 1);
  }

  /// The most steps for which the wedges at both ends of a trapezoid stay apart.
  static Expr steps_apart(const Skew& skew, Expr length) {
    return floor_div(length - skew.widest.both(), at_least_one(skew.growth.both())) + 1;
  }

  /// A front's advance fits the first level of cache, and its window of rows the second.
  void choose_tiles(std::vector<NodePtr>& nodes) {
    const Skew& rows = time_.rows;
    Expr most = sym::min(steps_apart(rows, floor_div(rows.rows, stripes_)), kMaxDepth);
    Expr bytes = row_bytes_;
    if (const auto& columns = time_.columns) {
      // Runs of elements must be long for the prefetcher. Whole lines need only outnumber the skew.
      const std::int64_t width = columns->element_bytes > 0
                                     ? sizes_.l1_bytes / (2 * columns->element_bytes)
                                     : sizes_.l1_bytes / 2048;
      band_ = std::max<std::int64_t>(asked_.band != 0 ? asked_.band : width, 2);
      const Value is_wide =
          (boolean(asked_.band != 0) || less(sizes_.l2_bytes / (4 * kLeastDepth), row_bytes_)) &&
          less_equal(3 * band_ + columns->widest.both(), columns->rows);
      has_bands_ = let(nodes, cast(is_wide && less(0, is_tiled_), DType::Int64));
      bytes = let_at_least(
          nodes, sym::select(-has_bands_, bytes, floor_div(bytes, columns->rows) * band_), 1);
      most = sym::select(-has_bands_, most, sym::min(most, steps_apart(*columns, columns->rows)));
    }
    const std::int64_t front_bytes =
        asked_.front_bytes != 0 ? asked_.front_bytes : sizes_.l1_bytes / 2;
    const bool is_flat = time_.columns && time_.columns->element_bytes > 0;
    const std::int64_t group =
        is_flat && jams_tiled_rows() && asked_.front_bytes == 0 ? kJammedRows : 1;
    height_ = let_at_least(nodes, group * floor_div(front_bytes / group, bytes), group);
    const auto steps_within = [&](std::int64_t cache) {
      return floor_div(floor_div(cache, bytes) - height_ - rows.widest.both(),
                       at_least_one(rows.growth.high));
    };
    const Expr near = let_at_least(nodes, steps_within(sizes_.l2_bytes * 3 / 4), 1);
    const Expr in_cache = asked_.depth != 0
                              ? Expr(asked_.depth)
                              : sym::select(near - kLeastDepth, near,
                                            sym::max(near, steps_within(sizes_.l3_bytes / 4)));
    const Expr blocks = let_at_least(
        nodes, divide_up(steps(), let_at_least(nodes, sym::min(most, in_cache), 1)), 1);
    depth_ = let_at_least(nodes, sym::select(-is_tiled_, kMaxDepth, divide_up(steps(), blocks)), 1);
  }

  /// Each stage of each step in a block has a rising number, and so has the end of each step.
  Expr ordinal(Expr step, std::int64_t stage) const {
    return (step - first_) * (std::ssize(time_.step.stages) + 1) + stage;
  }

  /// Runs the scalars of a whole block, which finds how far it gets. Tells whether it left the
  /// loop.
  Value run_scalars_ahead(std::vector<NodePtr>& nodes) {
    const Memlet reached{names_.container(DType::Int64), {}};
    const auto reach = [&](Expr place) {
      return make_.block(Store{reached, index(place), std::nullopt});
    };
    nodes.push_back(make_.block(Allocate{reached.container, {}, Placement::Register}));
    std::vector<NodePtr> ahead = time_.buffers.opens;
    bool can_leave = false;
    for (const auto& [node, leaves_after] : time_.step.scalars) {
      if (leaves_after) ahead.push_back(reach(ordinal(loop_.index, *leaves_after)));
      can_leave |= leaves_after.has_value();
      ahead.push_back(node);
      if (node->as<Let>()) pass_to_stages(node, nodes, ahead);
    }
    ahead.push_back(reach(ordinal(Expr(loop_.index) + 1, 0)));
    nodes.push_back(with_loop(time_.node, {loop_.index, first_, last_, make_.sequence(ahead)}));
    if (!can_leave) return boolean(false);
    reached_ = let(nodes, load(reached));
    const Value has_left = less(*reached_, ordinal(last_, 0));
    last_ = sym::min(last_, first_ + divide_up(*reached_, std::ssize(time_.step.stages) + 1));
    return has_left;
  }

  void pass_to_stages(const NodePtr& node, std::vector<NodePtr>& tables,
                      std::vector<NodePtr>& ahead) {
    const auto& [symbol, value] = *node->as<Let>();
    if (!value->reads_memory && analysis::cost_of(value) <= kMaxRecomputedCost)
      return scalars_.push_back(node);
    const Memlet entry{names_.container(value.dtype()), {Expr(loop_.index) - first_}};
    tables.push_back(make_.block(Allocate{entry.container, dense_layout({kMaxDepth})}));
    ahead.push_back(make_.block(Store{entry, use(symbol, value.dtype()), std::nullopt}));
    scalars_.push_back(with_kind(*node, Block{Let{symbol, load(entry)}}));
  }

  /// Phase 0 runs the trapezoids, and phase 1 the wedges around the start of each stripe.
  NodePtr phases() {
    const Symbol phase = names_.symbol();
    const Symbol stripe = names_.symbol();
    const Symbol front = names_.symbol();
    const Expr size = time_.rows.rows;
    std::vector<NodePtr> tile;
    const Expr start = let_at_least(tile, floor_div(stripe * size, stripes_), 0);
    const Expr length = let_at_least(tile, floor_div(stripe * size + size, stripes_) - start, 0);
    const Expr height = let_at_least(tile, sym::select(-is_tiled_, length, height_), 1);
    const Expr pieces = let_at_least(tile, Expr(phase) - stripe + 1, 1);
    const Expr fronts = let_at_least(tile, (1 - Expr(phase)) * divide_up(length, height), 1);
    const Span rows{time_.rows, size,           is_tiled_, phase, start,
                    length,     front * height, height,    pieces};
    const auto sweep = [&](const std::vector<Span>& spans) {
      const Loop steps{loop_.index, first_, last_, make_.sequence(step_in(spans))};
      return in_order(front, 0, fronts, {make_(For{steps, /*revisits=*/true})});
    };
    if (const auto& skew = time_.columns) {
      const Symbol band = names_.symbol();
      const Expr width = let_at_least(tile, sym::select(-has_bands_, skew->rows, band_), 1);
      const Expr bands = let_at_least(tile, divide_up(skew->rows, width), 1);
      std::vector<NodePtr> body;
      const Expr is_wedge = let_at_least(body, band + Expr(1) - bands, 0);
      body.push_back(sweep({rows,
                            {*skew, skew->rows, has_bands_, is_wedge, 0, skew->rows, band * width,
                             width, 1 + is_wedge}}));
      tile.push_back(in_order(band, 0, bands + (has_wedges(*skew) ? has_bands_ : 0), body));
    } else {
      tile.push_back(sweep({rows}));
    }

    // Both phases take threads or neither does, so that each stripe stays in one cache.
    const Value work = times(step_work_, as_real(is_tiled_ * (last_ - first_)));
    const Schedule schedule{.threaded_work = times(work, real(0.5))};
    return in_order(phase, 0, 1 + (has_wedges(time_.rows) ? is_tiled_ : 0),
                    {make_(Map{{stripe, 0, stripes_, make_.sequence(std::move(tile))}, schedule})});
  }

  static bool has_wedges(const Skew& skew) { return skew.widest.both() + skew.growth.both() > 0; }

  std::vector<NodePtr> step_in(const std::vector<Span>& spans) {
    std::vector<NodePtr> body = scalars_;
    body.insert(body.end(), time_.buffers.opens.begin(), time_.buffers.opens.end());
    for (std::size_t position = 0; position < time_.step.stages.size(); ++position) {
      const Stage& stage = time_.step.stages[position];
      NodePtr part = make_.sequence(stage.nodes);
      for (auto span = spans.rbegin(); span != spans.rend(); ++span)
        part = make_.sequence({narrowed(part, *span, span->skew.placings[position])});
      const Value is_reached =
          reached_ ? less(ordinal(loop_.index, static_cast<std::int64_t>(position)), *reached_)
                   : boolean(true);
      body.push_back(make_(IfElse{is_reached && stage.guard, part, make_.sequence()}));
    }
    return body;
  }

  /// What `stage` does within `span`, in the step that the loop's index names.
  NodePtr narrowed(const NodePtr& stage, const Span& span, const Placing& placing) {
    const Expr elapsed = span.is_skewed * (Expr(loop_.index) - first_);
    const Expr low = span.is_skewed * placing.margins.low + span.skew.growth.low * elapsed;
    const Expr high = span.is_skewed * placing.margins.high + span.skew.growth.high * elapsed;
    const Symbol piece = names_.symbol();
    const Expr origin = span.start + piece * span.size - placing.row;
    const Expr from =
        origin + sym::select(-span.is_wedge, sym::max(low, span.offset - high), -high);
    const Expr to =
        origin +
        sym::select(-span.is_wedge, sym::min(span.length, span.offset + span.width) - high, low);
    if (!placing.map) {
      const NodePtr at_row =
          make_(IfElse{less_equal(from, 0) && less(0, to), stage, make_.sequence()});
      return in_order(piece, 0, span.pieces, {at_row});
    }
    const Loop& whole = *placing.map->as_loop();
    std::vector<NodePtr> body;
    // Each is clamped from both sides, so that later passes know that it cannot overflow.
    const auto bound = [&](Expr of_span) -> Expr {
      const Value from_start =
          apply(Op::Maximum, {index(whole.begin), index(divide_up(of_span, placing.slope))});
      return let(body, apply(Op::Minimum, {from_start, index(whole.end)}));
    };
    const Expr begin = bound(from);
    const Expr end = bound(to);
    const std::function<NodePtr(const NodePtr&)> narrow = [&](const NodePtr& node) {
      const Loop* loop = node->as_loop();
      if (!loop || loop->index != whole.index) return ir::map_children(node, narrow);
      // The original bounds stay in sight, for what later passes need to prove.
      return with_loop(
          node, {loop->index, sym::max(whole.begin, begin), sym::min(whole.end, end), loop->body});
    };
    body.push_back(narrow(stage));
    return in_order(piece, 0, span.pieces, std::move(body));
  }

  const TimeLoop& time_;
  const TileSizes& asked_;
  const Loop& loop_;
  const machine::Capacities& sizes_ = machine::capacities();
  Names& names_;
  const NodeMaker make_;
  std::vector<NodePtr> scalars_;  ///< The definitions that the stages of one step need.
  std::optional<Expr> reached_;   ///< The ordinal at which a block stops, if it can stop early.
  Value step_work_ = real(0);
  Expr row_bytes_;
  Expr is_tiled_;   ///< 0 for a grid so small that it runs as written, in one tile. Else 1.
  Expr has_bands_;  ///< Likewise for its columns.
  Expr stripes_;
  Expr band_;    ///< The columns in a band.
  Expr height_;  ///< The rows that a front advances at a time.
  Expr depth_;   ///< The steps in a block.
  Expr first_;
  Expr last_;  ///< Just past the block's last step.
};

}  // namespace

NodePtr write_tiles(const TimeLoop& loop, const TileSizes& asked, Names& names) {
  return TileWriter(loop, asked, names).write();
}

}  // namespace levada::transform
