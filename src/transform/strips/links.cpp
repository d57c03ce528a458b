#include "transform/strips/links.hpp"

#include <algorithm>
#include <set>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::int64_t kMaxBoundaryRows = 8;
constexpr std::int64_t kMaxStep = 8;
constexpr std::int64_t kMaxOffset = 1024;

/// An access, without the subscripts that a product runs along.
struct Touch {
  Container container;
  bool writes;
  std::vector<std::optional<Expr>> subscripts;
};

Touch touch_of(const View& view, bool writes) {
  const std::vector<Expr>& origin = view.origin.subscripts;
  Touch touch{view.origin.container, writes, {origin.begin(), origin.end()}};
  for (const View::Axis& along : view.axes) {
    for (std::size_t axis = 0; axis < origin.size(); ++axis) {
      if (along.step[axis] != Expr(0)) touch.subscripts[axis].reset();
    }
  }
  return touch;
}

void add_touches(const Node& node, std::vector<Touch>& touches) {
  if (const auto* product = node.as<Product>()) {
    touches.push_back(touch_of(product->left, false));
    touches.push_back(touch_of(product->right, false));
    touches.push_back(touch_of(product->result, true));
    if (product->accumulates) touches.push_back(touch_of(product->result, false));
    return;
  }
  analysis::for_each_access(node, [&](const analysis::Access& access) {
    const Touch touch{
        access.container, access.writes, {access.subscripts->begin(), access.subscripts->end()}};
    touches.push_back(touch);
    if (access.combine) touches.push_back({touch.container, false, touch.subscripts});
  });
}

/// The accesses under `root` to memory that exists outside it.
std::vector<Touch> touches_under(const NodePtr& root) {
  std::vector<Touch> touches;
  std::set<Container> own;
  for_each_node(root, [&](const NodePtr& node) {
    if (const auto* allocate = node->as<Allocate>()) own.insert(allocate->container);
    add_touches(*node, touches);
  });
  std::erase_if(touches, [&](const Touch& touch) { return own.contains(touch.container); });
  return touches;
}

bool is_plain(const NodePtr& root) {
  return !any_node(root, [](const Node& node) {
    return node.as<Alias>() || node.as<Open>() || node.as<Point>() || node.as<Call>() ||
           node.as<Routine>() || node.as<SparseProduct>() || node.as<Return>() ||
           node.as<Raise>() || node.as<Release>();
  });
}

/// A map over a few rows, as of a thick boundary.
const Loop* short_map(const NodePtr& node) {
  const Loop* loop = node->as<Map>();
  const std::int64_t trips = loop ? (loop->end - loop->begin).as_constant().value_or(0) : 0;
  return trips > 0 && trips <= kMaxBoundaryRows ? loop : nullptr;
}

bool has_check(const NodePtr& root) {
  return any_node(root, [](const Node& node) { return node.as<Check>(); });
}

RowAccess along(const Touch& touch, std::size_t axis, Symbol index) {
  const std::optional<Expr>& subscript = touch.subscripts[axis];
  const auto linear = subscript ? sym::as_linear(*subscript, index) : std::nullopt;
  const std::int64_t step = linear ? linear->slope.as_constant().value_or(0) : 0;
  const std::int64_t offset = linear ? linear->rest.as_constant().value_or(kMaxOffset) : 0;
  if (step < 1 || step > kMaxStep || offset <= -kMaxOffset || offset >= kMaxOffset)
    return {touch.container, touch.writes};
  return {touch.container, touch.writes, step, offset};
}

class LinkReader {
 public:
  LinkReader(const NodePtr& node, RowAxes axes)
      : link_{node, {}, {}, {}, {}},
        axes_(std::move(axes)),
        inner_(analysis::symbols_defined_in(node)) {}

  /// `chosen`, if not null, is known to be one of the loops.
  std::optional<Link> with_loops(const NodePtr& chosen, RowAxes& axes) {
    chosen_ = chosen;
    follows_writes_ = std::ranges::any_of(touches_under(link_.node), [&](const Touch& touch) {
      return touch.writes && axes_.contains(touch.container);
    });
    if (!read(link_.node) || link_.loops.empty() || !keeps_rows_apart()) return std::nullopt;
    axes = std::move(axes_);
    return std::move(link_);
  }

  std::optional<Link> with_one_index() {
    std::vector<Touch> touches;
    if (const Loop* loop = short_map(link_.node)) {
      for (Expr index = loop->begin; index != loop->end; index = index + 1) {
        std::ranges::move(touches_under(substitute(loop->body, {{loop->index, index}})),
                          std::back_inserter(touches));
      }
    } else {
      touches = touches_under(link_.node);
    }
    const auto row_of = [&](const Touch& touch) {
      const auto axis = axes_.find(touch.container);
      return axis == axes_.end() ? std::nullopt : touch.subscripts[axis->second];
    };
    const auto write = std::ranges::find_if(touches, &Touch::writes);
    const auto row = write == touches.end() ? std::nullopt : row_of(*write);
    if (!row || varies(*row) || has_check(link_.node)) return std::nullopt;
    link_.only_index = row;
    for (const Touch& touch : touches) {
      const std::int64_t offset =
          (row_of(touch).value_or(*row + kMaxOffset) - *row).as_constant().value_or(kMaxOffset);
      const bool is_near = offset > -kMaxOffset && offset < kMaxOffset;
      if (touch.writes && !is_near) return std::nullopt;
      link_.accesses.push_back({touch.container, touch.writes, is_near ? 1 : 0, offset});
    }
    return std::move(link_);
  }

 private:
  bool varies(Expr expr) const { return uses_any(expr, inner_); }

  bool read(const NodePtr& node) {
    if (node->as<Map>() || (node->as<Reduce>() && node == link_.node)) {
      std::vector<Touch> touches = touches_under(node);
      if (node == chosen_ || runs_along_rows(node->as_loop()->index, touches))
        return add_loop(node, std::move(touches));
    }
    link_.may_fail |= node->as<Check>() != nullptr;
    if (!(node->as<Map>() || node->as<For>() || node->as<IfElse>() || node->as<Sequence>() ||
          node->as<Let>() || node->as<Check>()))
      return false;
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      link_.accesses.push_back({access.container});
    });
    bool is_fine = true;
    for_each_child(*node, [&](const NodePtr& child) { is_fine = is_fine && read(child); });
    return is_fine;
  }

  bool runs_along_rows(Symbol index, const std::vector<Touch>& touches) const {
    return std::ranges::any_of(touches, [&](const Touch& touch) {
      const auto axis = axes_.find(touch.container);
      return axis != axes_.end() && (touch.writes || !follows_writes_) &&
             along(touch, axis->second, index).step != 0;
    });
  }

  bool add_loop(const NodePtr& node, std::vector<Touch> touches) {
    const Loop& loop = *node->as_loop();
    if (varies(loop.begin) || varies(loop.end) || has_check(node)) return false;
    if (const auto* reduce = node->as<Reduce>()) link_.accumulators = reduce->accumulators;
    std::erase_if(touches, [&](const Touch& touch) {
      return std::ranges::count(link_.accumulators, touch.container, &Accumulator::container) != 0;
    });
    for (const Touch& touch : touches) {
      RowAccess access{touch.container, touch.writes};
      for (std::size_t axis = 0; axis < touch.subscripts.size() && access.step == 0; ++axis) {
        const RowAccess found = along(touch, axis, loop.index);
        if (found.step != 0 && axes_.try_emplace(touch.container, axis).first->second == axis)
          access = found;
      }
      if (access.writes && access.step == 0) return false;
      link_.accesses.push_back(access);
    }
    link_.loops.push_back(node);
    return true;
  }

  /// Whether one value of the index never needs what the link itself does for another.
  bool keeps_rows_apart() const {
    if (link_.loops.front() == link_.node) return true;
    std::map<Container, RowAccess> writes;
    for (const RowAccess& access : link_.accesses) {
      if (access.writes) writes.emplace(access.container, access);
    }
    return std::ranges::all_of(link_.accesses, [&](const RowAccess& access) {
      const auto write = writes.find(access.container);
      return write == writes.end() ||
             (write->second.step == access.step && write->second.offset == access.offset);
    });
  }

  Link link_;
  RowAxes axes_;
  std::set<Symbol> inner_;
  NodePtr chosen_;
  /// It writes an array whose rows are known, which says more than an input that it shares.
  bool follows_writes_ = false;
};

}  // namespace

std::optional<Link> as_last_link(const NodePtr& node, const NodePtr& loop, RowAxes& axes) {
  return is_plain(node) ? LinkReader(node, {}).with_loops(loop, axes) : std::nullopt;
}

std::optional<Link> as_link(const NodePtr& node, RowAxes& axes) {
  if (!is_plain(node)) return std::nullopt;
  if (auto link = LinkReader(node, axes).with_one_index()) return link;
  return LinkReader(node, axes).with_loops(nullptr, axes);
}

}  // namespace levada::transform
