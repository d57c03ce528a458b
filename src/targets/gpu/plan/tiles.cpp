#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/gpu/plan/planner.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using transform::Pace;

constexpr std::int64_t kSide = 32;
constexpr std::int64_t kWidestHalo = 8;
constexpr std::size_t kFewestPoints = 5;
constexpr std::int64_t kMostTileBytes = 32 << 10;

/// The reads of one array that differ by constants along the nest's rows and columns.
struct Window {
  Memlet center;                    ///< Without those constants.
  std::array<std::size_t, 2> axes;  ///< Of the array, for the rows and for the columns.
  std::int64_t length;              ///< Of a side of the tile, without its halo.
  std::vector<Memlet> reads = {};
  Container tile = {};

  std::int64_t offset(const Memlet& read, int side) const {
    return read.subscripts[axes[side]].constant_term();
  }
  std::ranges::minmax_result<std::int64_t> reach(int side) const {
    const auto [low, high] =
        std::ranges::minmax(reads, {}, [&](const Memlet& read) { return offset(read, side); });
    return {offset(low, side), offset(high, side)};
  }
  std::int64_t halo(int side) const { return reach(side).max - reach(side).min; }
  /// An odd pitch keeps a column out of one bank.
  std::int64_t pitch() const { return (length + halo(1)) | 1; }
  std::int64_t bytes() const {
    return (length + halo(0)) * pitch() * size_in_bytes(center.container.dtype);
  }
};

class Tiler {
 public:
  Tiler(const NodePtr& rows, const NodePtr& columns, std::int64_t length, Planner& planner)
      : loops_{rows->as_loop(), columns->as_loop()},
        length_(length),
        planner_(planner),
        make_(planner.names, *rows) {}

  /// The nest over tiles, or null if no array gains by one.
  NodePtr tiled() {
    find_windows();
    if (windows_.empty()) return nullptr;
    std::array<Symbol, 2> tiles{};
    for (const int side : {0, 1}) {
      tiles[side] = planner_.names.symbol();
      corner_[side] = loops_[side]->begin + length_ * Expr(tiles[side]);
    }
    std::vector<NodePtr> body;
    for (Window& window : windows_) stage(window, body);
    body.push_back(compute());
    NodePtr nest = make_.sequence(std::move(body));
    for (const int side : {1, 0}) {
      const Expr count = floor_div(loops_[side]->end - loops_[side]->begin + length_ - 1, length_);
      nest = make_(Map{{tiles[side], 0, count, side == 1 ? nest : make_.sequence({nest})}, {}});
    }
    return nest;
  }

 private:
  std::optional<Window> window_of(const Memlet& read) const {
    const std::set<Symbol> lets = analysis::symbols_defined_in(loops_[1]->body);
    Window window{read, {}, length_};
    for (const int side : {0, 1}) {
      const auto uses_index = [&](Expr subscript) { return subscript.uses(loops_[side]->index); };
      const auto found = std::ranges::find_if(window.center.subscripts, uses_index);
      if (std::ranges::count_if(read.subscripts, uses_index) != 1 ||
          transform::unit_slope(*found, loops_[side]->index) != 1)
        return std::nullopt;
      window.axes[side] = found - window.center.subscripts.begin();
      *found = *found - found->constant_term();
    }
    const bool is_gather =
        std::ranges::any_of(read.subscripts, [&](Expr one) { return uses_any(one, lets); });
    return is_gather || window.axes[0] == window.axes[1] ? std::nullopt : std::optional(window);
  }

  bool is_transposed(const Window& window) const {
    const auto pace = [&](int side) {
      return transform::Motion(*loops_[side], planner_.layouts).pace(window.center);
    };
    return pace(0) == Pace::Unit && pace(1) == Pace::Far;
  }

  void find_windows() {
    const analysis::Effects effects = analysis::effects_of(loops_[1]->body);
    for (const auto& [element, writes] : transform::array_accesses({loops_[1]->body})) {
      const auto window = window_of(element);
      const Container array = element.container;
      if (!window || std::ranges::any_of(effects.writes, [&](Container written) {
            return planner_.may_overlap(array, written);
          }))
        continue;
      auto known = std::ranges::find(windows_, window->center, &Window::center);
      if (known == windows_.end()) known = windows_.insert(known, *window);
      known->reads.push_back(element);
    }
    std::int64_t bytes = 0;
    std::erase_if(windows_, [&](const Window& window) {
      const bool gains = window.reads.size() >= kFewestPoints || is_transposed(window);
      if (!gains || std::max(window.halo(0), window.halo(1)) > kWidestHalo ||
          bytes + window.bytes() > kMostTileBytes)
        return true;
      bytes += window.bytes();
      return false;
    });
  }

  /// A team's loop over a box at the tile's corner, clipped to the nest's range plus `margin`.
  /// `inner` gets the place within the box. Neighbors go along the side `fast`.
  NodePtr over_box(std::array<std::int64_t, 2> margin, int fast,
                   const std::function<NodePtr(std::array<Expr, 2>)>& inner) const {
    const Symbol position = planner_.names.symbol();
    std::array<Expr, 2> place;
    place[fast] = mod(position, length_ + margin[fast]);
    place[1 - fast] = floor_div(position, length_ + margin[fast]);
    Value is_inside = boolean(true);
    for (const int side : {0, 1})
      is_inside = is_inside && less(corner_[side] + place[side], loops_[side]->end + margin[side]);
    const NodePtr guarded = make_(IfElse{is_inside, inner(place), make_.sequence()});
    return make_(
        Map{{position, 0, (length_ + margin[0]) * (length_ + margin[1]), make_.sequence({guarded})},
            {}});
  }

  sym::Substitution indices_at(std::array<Expr, 2> place) const {
    return {{loops_[0]->index, corner_[0] + place[0]}, {loops_[1]->index, corner_[1] + place[1]}};
  }

  // Each subscript of the box is one that some read has, so all of it is in bounds.
  void stage(Window& window, std::vector<NodePtr>& body) const {
    window.tile = planner_.names.container(window.center.container.dtype);
    body.push_back(make_.block(
        Allocate{window.tile, dense_layout({length_ + window.halo(0), window.pitch()})}));
    body.push_back(over_box(
        {window.halo(0), window.halo(1)}, is_transposed(window) ? 0 : 1,
        [&](std::array<Expr, 2> place) {
          const Value element = substitute(
              load(window.center),
              indices_at({place[0] + window.reach(0).min, place[1] + window.reach(1).min}));
          return make_.sequence(
              {make_.block(Store{{window.tile, {place[0], place[1]}}, element, std::nullopt})});
        }));
  }

  NodePtr compute() const {
    return over_box({0, 0}, 1, [&](std::array<Expr, 2> place) {
      const auto from_tile = [&](const Memlet& read) {
        for (const Window& window : windows_) {
          if (std::ranges::count(window.reads, read) == 0) continue;
          const auto within = [&](int side) {
            return place[side] + window.offset(read, side) - window.reach(side).min;
          };
          return Memlet{window.tile, {within(0), within(1)}};
        }
        return read;
      };
      return substitute(rewrite_tree(loops_[1]->body, {.memlet = from_tile}), indices_at(place));
    });
  }

  std::array<const Loop*, 2> loops_;  ///< The rows, and the columns.
  std::int64_t length_;
  Planner& planner_;
  transform::NodeMaker make_;
  std::vector<Window> windows_;
  std::array<Expr, 2> corner_;
};

}  // namespace

NodePtr with_tiles(const NodePtr& nest, const NodePtr& plain, Planner& planner) {
  const std::vector<NodePtr> levels = grid_levels(nest, planner);
  if (levels.size() < 2 || !nest->as<Map>()) return nullptr;
  const NodePtr& rows = levels[levels.size() - 2];
  const NodePtr& columns = levels.back();
  const Bounds bounds(nest);
  Value is_ample = boolean(true);
  for (const Loop* loop : {rows->as_loop(), columns->as_loop()}) {
    if (bounds.varies(loop->begin) || bounds.varies(loop->end)) return nullptr;
    is_ample = is_ample && less_equal(kSide, loop->end - loop->begin);
  }
  // A read under a condition may be out of bounds elsewhere.
  const auto is_unconditional = [&](const NodePtr& node) {
    const auto* allocate = node->as<Allocate>();
    return node->as<Let>() || node->as<Store>() ||
           (allocate && allocate->placement == Placement::Register);
  };
  const std::vector<NodePtr>& row = nodes_of(rows->as_loop()->body);
  if (row.size() != 1 || row.front() != columns || as_boolean(is_ample) == false ||
      !std::ranges::all_of(nodes_of(columns->as_loop()->body), is_unconditional))
    return nullptr;
  const auto in_tiles_of = [&](std::int64_t side) {
    const NodePtr tiles = Tiler(rows, columns, side, planner).tiled();
    return tiles ? as_kernel(replaced(nest, rows, tiles), planner) : nullptr;
  };
  NodePtr kernel = in_tiles_of(kSide);
  if (!kernel || !planner.settings.decide("stage tiles", *nest)) return nullptr;
  const std::int64_t side =
      planner.settings.choose(transform::knob("stage tiles", "side"), *nest, kSide);
  // A larger tile may not fit in shared memory.
  if (const NodePtr other = side == kSide ? nullptr : in_tiles_of(side)) kernel = other;
  planner.settings.remark(*nest, "the device reads its arrays through tiles in shared memory");
  const transform::NodeMaker make(planner.names, *nest);
  return make(IfElse{is_ample, make.sequence({kernel}), make.sequence({plain})});
}

}  // namespace levada::gpu
