#include "transform/dense/kernel.hpp"

#include <algorithm>

#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/dense/scribe.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform::dense {
namespace {

using namespace ir;
using sym::Facts;

/// A row of a tile has this many vectors, so that each factor on the left serves twice.
constexpr std::int64_t kVectorsInRow = 2;
constexpr std::int64_t kMostTileRows = 12;
constexpr std::int64_t kMostDepth = 256;
constexpr std::int64_t kMostBlockColumns = 4096;
/// Keeps the rows of a packed factor out of one set of the cache.
constexpr std::int64_t kPadding = 8;
/// Up to this depth, the target costs more to fetch than the factors, so tiles go along its rows.
constexpr std::int64_t kShallow = 96;
/// The rows of a factor that are read abreast, where a strip takes only a little of each.
constexpr std::int64_t kStreams = 8;

struct Sizes {
  std::int64_t lanes;
  std::int64_t tile_rows;
  std::int64_t tile_columns;
  std::int64_t depth;
  // In tiles.
  std::int64_t block_rows;
  std::int64_t block_columns;
  bool has_threads;
};

std::int64_t bytes_of(const std::vector<Value>& factors) {
  std::int64_t bytes = 0;
  for (const Value& factor : factors) bytes += size_in_bytes(factor.dtype());
  return bytes;
}

/// A strip of the right factors stays in the first cache, a block of the left ones in the second,
/// and a block of the right ones in the third.
Sizes sizes_for(const Update& update, std::int64_t most_depth, const Node& site,
                const Settings& settings) {
  const machine::Capacities& machine = machine::capacities();
  const auto choose = [&](std::string_view name, std::int64_t usual) {
    const std::int64_t asked = settings.choose(knob("tile sums", name), site, 0);
    return asked != 0 ? asked : usual;
  };
  Sizes sizes{};
  sizes.lanes = machine.vector_bytes / size_in_bytes(update.target().container.dtype);
  sizes.tile_columns = kVectorsInRow * sizes.lanes;
  const std::int64_t spare = machine.vector_registers - kVectorsInRow * std::ssize(update.right) -
                             std::ssize(update.left) - (update.operations > 1 ? 1 : 0);
  sizes.tile_rows =
      choose("rows", std::clamp<std::int64_t>(spare / kVectorsInRow, 2, kMostTileRows));
  const std::int64_t strip_bytes = sizes.tile_columns * bytes_of(update.right);
  sizes.depth =
      choose("depth", std::clamp<std::int64_t>(machine.l1_bytes / 2 / strip_bytes, 8, kMostDepth));
  const bool is_shallow = most_depth != 0 && most_depth <= sizes.depth;
  if (is_shallow) sizes.depth = most_depth;
  const std::int64_t left_bytes = sizes.tile_rows * sizes.depth * bytes_of(update.left);
  sizes.block_rows = std::max<std::int64_t>(machine.l2_bytes / 2 / left_bytes, 1);
  const std::int64_t room = is_shallow ? machine.l2_bytes / 2 : machine.l3_bytes / 4;
  sizes.block_columns = std::clamp<std::int64_t>(room / (sizes.depth * strip_bytes), 1,
                                                 kMostBlockColumns / sizes.tile_columns);
  sizes.has_threads = settings.decide("use threads", site);
  return sizes;
}

/// The factors of one side, a strip for each tile's rows or columns.
struct Packing {
  Symbol index;
  std::int64_t width;
  const std::vector<Value>& factors;
  bool reads_along_depth;
  bool lies_along_depth;
  std::vector<Container> arrays = {};

  Memlet at(std::size_t factor, Expr strip, Expr step, Expr place) const {
    return {arrays[factor],
            lies_along_depth ? std::vector{strip, place, step} : std::vector{strip, step, place}};
  }
};

class KernelWriter : Scribe {
 public:
  KernelWriter(const Update& update, const Sizes& sizes, const Layouts& layouts, const Facts& facts,
               Names& names)
      : Scribe(names, *update.store, sizes.has_threads),
        update_(update),
        sizes_(sizes),
        layouts_(layouts),
        facts_(facts),
        left_(packing(update.row, sizes.tile_rows, update.left, true)),
        right_(packing(update.column, sizes.tile_columns, update.right, false)) {}

  Nodes write() {
    Nodes nodes;
    const Range all = named(nodes, hull(update_.domain, update_.depth));
    const Range columns = hull(update_.domain, update_.column);
    const Expr blocks = named(nodes, ceil_div(length_of(all), sizes_.depth));
    step_ = named(nodes, sym::max(ceil_div(length_of(all), blocks), 1));
    const Expr strips = ceil_div(sym::max(length_of(columns), 1), right_.width);
    allocate(nodes, right_, sym::min(strips, sizes_.block_columns));
    nodes.push_back(in_order({0, blocks}, [&](Expr block) {
      Nodes body;
      depth_.begin = named(body, all.begin + block * step_);
      depth_.end = named(body, sym::min(depth_.begin + step_, all.end));
      const Range whole = hull(update_.domain, update_.depth);
      known_ = Domain()
                   .with(depth_.begin - whole.begin)
                   .with(whole.end - depth_.end)
                   .with(length_of(depth_) - 1);
      domain_ = update_.domain.with(update_.depth, depth_).pruned(facts_, known_);
      body.push_back(when(less(depth_.begin, depth_.end), column_blocks()));
      return body;
    }));
    return nodes;
  }

 private:
  Packing packing(Symbol index, std::int64_t width, const std::vector<Value>& factors,
                  bool may_turn) const {
    const Motion down({update_.depth, 0, 0, make().sequence()}, layouts_);
    const NodePtr reader = make().block(Let{names().symbol(), factors.front()});
    const bool is_along =
        std::ranges::any_of(array_accesses({reader}), [&](const ArrayAccess& access) {
          return down.pace(access.element) == Pace::Unit && uses(access.element, index);
        });
    Packing result{index, width, factors, is_along, is_along && may_turn};
    for (const Value& factor : factors) result.arrays.push_back(names().container(factor.dtype()));
    return result;
  }

  Range hull(const Domain& domain, Symbol index) const {
    return domain.hull(index, update_.indices(), facts_).value();
  }

  NodePtr copy_box(const Domain& domain, const Box& box, const Nodes& copy, const Nodes& clear,
                   bool is_contiguous) const {
    const Value is_whole = over_box(domain, box, true).pruned(facts_, known_).condition();
    return copy_part(is_whole, domain, box, copy, clear, is_contiguous);
  }

  void allocate(Nodes& nodes, const Packing& side, Expr strips) const {
    const std::vector<Expr> shape =
        side.lies_along_depth ? std::vector<Expr>{strips, side.width, sizes_.depth + kPadding}
                              : std::vector<Expr>{strips, step_ + 1, side.width};
    for (const Container array : side.arrays)
      nodes.push_back(make().block(Allocate{array, dense_layout(shape)}));
  }

  /// Packs the strips from the row or column `first` on, in the order in which they lie in memory.
  NodePtr pack_all(const Packing& side, Expr strips, Expr first, const Schedule& schedule) const {
    const auto each_strip = [&](Range steps, const Schedule& own) {
      return in_any_order(
          {0, strips},
          [&](Expr strip) { return pack(side, strip, first + side.width * strip, steps); }, own);
    };
    if (side.reads_along_depth) return each_strip(depth_, schedule);
    const auto one_stretch = [&](Expr stretch) {
      Nodes body;
      const Expr begin = named(body, depth_.begin + kStreams * stretch);
      body.push_back(each_strip({begin, named(body, sym::min(begin + kStreams, depth_.end))}, {}));
      return body;
    };
    return in_any_order({0, ceil_div(length_of(depth_), kStreams)}, one_stretch, schedule);
  }

  Nodes pack(const Packing& side, Expr strip, Expr first, Range steps) const {
    Nodes copy;
    Nodes clear;
    for (std::size_t n = 0; n < side.factors.size(); ++n) {
      const Memlet place = side.at(n, strip, update_.depth - depth_.begin, side.index - first);
      copy.push_back(store(place, side.factors[n]));
      clear.push_back(store(place, integer(0, place.container.dtype)));
    }
    Box box{{update_.depth, steps}, {side.index, {first, first + side.width}}};
    if (side.lies_along_depth) std::swap(box[0], box[1]);
    const Symbol other = side.index == update_.row ? update_.column : update_.row;
    const Domain read =
        update_.domain.projected(other).pruned(facts_, known_.with(update_.depth, depth_));
    return {copy_box(read, box, copy, clear, side.reads_along_depth == side.lies_along_depth)};
  }

  Nodes column_blocks() {
    Nodes nodes;
    const Range all = named(nodes, hull(domain_, update_.column));
    // This block's range may be the wider one, though only by columns that have nothing to do.
    const Range whole = hull(update_.domain, update_.column);
    const Range columns =
        named(nodes, {sym::max(all.begin, whole.begin), sym::min(all.end, whole.end)});
    const std::int64_t width = sizes_.block_columns * right_.width;
    nodes.push_back(in_order({0, ceil_div(length_of(columns), width)}, [&](Expr block) {
      Nodes body;
      columns_.begin = named(body, columns.begin + width * block);
      columns_.end = named(body, sym::min(columns_.begin + width, columns.end));
      const Value area =
          apply(Op::Multiply, {as_real(length_of(columns_)), as_real(length_of(depth_))});
      body.push_back(pack_all(right_, ceil_div(length_of(columns_), right_.width), columns_.begin,
                              {.threaded_work = area}));
      row_blocks(body, area);
      return body;
    }));
    return nodes;
  }

  void row_blocks(Nodes& nodes, const Value& area) {
    const Range rows = named(nodes, hull(domain_.with(update_.column, columns_), update_.row));
    const bool is_box = std::ranges::none_of(update_.domain.rows(), [&](Expr row) {
      return row.uses(update_.row) && (row.uses(update_.column) || row.uses(update_.depth));
    });
    // Blocks of uneven work are dealt out as threads get free, so there must be more of them.
    const std::int64_t round = machine::capacities().processors * (is_box ? 1 : 4);
    const Expr strips = named(nodes, ceil_div(sym::max(length_of(rows), 1), left_.width));
    const Expr wanted = round * ceil_div(strips, round * sizes_.block_rows);
    const Expr blocks = named(nodes, sym::min(wanted, strips));
    const Value work =
        apply(Op::Multiply,
              {area, as_real(sym::floor_div(length_of(rows) * update_.operations, sizes_.lanes))});
    const auto one_block = [&](Expr block) {
      Nodes body;
      const Expr first = named(body, sym::floor_div(block * strips, blocks));
      const Expr count = named(body, sym::floor_div((block + 1) * strips, blocks) - first);
      const Expr top = named(body, rows.begin + left_.width * first);
      allocate(body, left_, count);
      body.push_back(pack_all(left_, count, top, {}));
      const Expr width = named(body, ceil_div(length_of(columns_), right_.width));
      const auto either = [&](Expr if_shallow, Expr if_deep) {
        return sizes_.depth <= kShallow ? if_shallow
                                        : sym::select(kShallow - step_, if_shallow, if_deep);
      };
      body.push_back(in_any_order({0, either(count, width)}, [&](Expr outer) {
        return Nodes{in_any_order({0, either(width, count)}, [&](Expr inner) {
          return tile(either(outer, inner), either(inner, outer), top);
        })};
      }));
      return body;
    };
    nodes.push_back(
        in_any_order({0, blocks}, one_block, {.threaded_work = work, .uniform = is_box}));
  }

  Nodes tile(Expr down, Expr across, Expr top_of_block) {
    Nodes nodes;
    down = named(nodes, down);
    across = named(nodes, across);
    const Expr top = named(nodes, top_of_block + left_.width * down);
    const Expr first = named(nodes, columns_.begin + right_.width * across);
    const Box box{{update_.row, {top, top + left_.width}},
                  {update_.column, {first, first + right_.width}}};
    const Domain elements = domain_.projected(update_.depth).pruned(facts_, known_);
    const Container sums = names().container(update_.target().container.dtype);
    const Memlet own{sums, {update_.row - top, update_.column - first}};

    const auto step = [&](Expr depth, Expr row, Expr column) {
      const Memlet sum{sums, {row, column}};
      std::vector<std::pair<Value, Value>> packed{{load(update_.target()), load(sum)}};
      for (std::size_t n = 0; n < update_.left.size(); ++n)
        packed.emplace_back(update_.left[n], load(left_.at(n, down, depth, row)));
      for (std::size_t n = 0; n < update_.right.size(); ++n)
        packed.emplace_back(update_.right[n], load(right_.at(n, across, depth, column)));
      const Store& written = *update_.store->as<Store>();
      return make().block(Store{sum, replaced(written.value, packed), std::nullopt});
    };
    // The steps that not all elements of the tile take come before and after those that they do.
    const Domain steps = domain_.on(update_.depth);
    const Range common = named(
        nodes, over_box(steps, box, true).with(update_.depth, depth_).range(update_.depth).value());
    const auto fringe = [&](Nodes& body, std::int64_t slope, Range range) {
      const bool is_ragged = std::ranges::any_of(steps.rows(), [&](Expr row) {
        return slope_of(row, update_.depth) == slope &&
               (row.uses(update_.row) || row.uses(update_.column));
      });
      if (!is_ragged) return;
      const Range within{sym::max(range.begin, depth_.begin), sym::min(range.end, depth_.end)};
      body.push_back(
          scan(domain_, {{update_.depth, within}, box[0], box[1]},
               {step(update_.depth - depth_.begin, update_.row - top, update_.column - first)}));
    };

    const Motion motion({update_.column, 0, 0, make().sequence()}, layouts_);
    const bool is_contiguous = motion.pace(update_.target()) == Pace::Unit;
    Nodes body{
        make().block(Allocate{sums, dense_layout({left_.width, right_.width}), Placement::Stack}),
        copy_box(elements, box, {store(own, load(update_.target()))},
                 {store(own, integer(0, sums.dtype))}, is_contiguous)};
    fringe(body, 1, {depth_.begin, common.begin});
    body.push_back(
        in_order({common.begin - depth_.begin, common.end - depth_.begin}, [&](Expr depth) {
          return Nodes{in_vectors({0, sizes_.lanes}, [&](Expr lane) {
            Nodes all;
            for (std::int64_t row = 0; row < left_.width; ++row) {
              for (std::int64_t vector = 0; vector < kVectorsInRow; ++vector)
                all.push_back(step(depth, row, vector * sizes_.lanes + lane));
            }
            return all;
          })};
        }));
    fringe(body, -1, {sym::max(common.begin, common.end), depth_.end});
    body.push_back(
        copy_box(elements, box, {store(update_.target(), load(own))}, {}, is_contiguous));
    nodes.push_back(when(over_box(elements, box, false).condition(), body));
    return nodes;
  }

  /// The outermost parts of `value` that are on the left of a pair give way to its right.
  static Value replaced(const Value& value, const std::vector<std::pair<Value, Value>>& pairs) {
    const auto found = std::ranges::find(pairs, value, &std::pair<Value, Value>::first);
    if (found != pairs.end()) return found->second;
    const auto* tasklet = value.as<Tasklet>();
    if (!tasklet) return value;
    std::vector<Value> operands;
    for (const Value& operand : tasklet->operands) operands.push_back(replaced(operand, pairs));
    return with_operands(value, std::move(operands));
  }

  const Update& update_;
  Sizes sizes_;
  const Layouts& layouts_;
  const Facts& facts_;
  Packing left_;
  Packing right_;
  Expr step_;  ///< The most depth of a block.
  // Of the block that is being written.
  Range depth_;
  Range columns_;
  Domain domain_;
  Domain known_;
};

}  // namespace

Nodes write_kernel(const Update& update, std::int64_t most_depth, const Node& site,
                   const Layouts& layouts, const Facts& facts, Names& names,
                   const Settings& settings) {
  return KernelWriter(update, sizes_for(update, most_depth, site, settings), layouts, facts, names)
      .write();
}

}  // namespace levada::transform::dense
