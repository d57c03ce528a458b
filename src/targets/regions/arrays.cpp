#include "targets/regions/arrays.hpp"

#include <algorithm>
#include <array>

#include "analysis/bounds.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::regions {
namespace {

using namespace ir;

/// Past this size, a bound takes longer to compute than it is worth.
constexpr std::size_t kLargestBound = 60;
/// Stands for the size of an array that is not known before the region.
constexpr std::int64_t kAnySize = std::int64_t{1} << 50;

Expr bytes_of(Container array, const Layout& layout) {
  return sym::product(layout.shape) * size_in_bytes(array.dtype);
}

/// The smallest box around some subscripts of one array. An axis with no bounds is taken whole.
class Box {
 public:
  void include(const std::vector<Expr>* subscripts, const analysis::Bounds& bounds) {
    is_whole_ |= subscripts == nullptr;
    for (std::size_t axis = 0; !is_whole_ && axis < subscripts->size(); ++axis) {
      const std::array ends{bounds.most(-(*subscripts)[axis]), bounds.most((*subscripts)[axis])};
      if (axis == axes_.size()) axes_.push_back(ends);
      for (std::size_t side = 0; side < 2; ++side) {
        std::optional<Expr>& end = axes_[axis].at(side);
        end = end && ends.at(side) ? std::optional(sym::max(*end, *ends.at(side))) : std::nullopt;
        if (end && end->size() > kLargestBound) end.reset();
      }
    }
  }

  Expr bytes(Container array, const Layout& layout) const {
    if (is_whole_ || axes_.empty()) return bytes_of(array, layout);
    Expr count = size_in_bytes(array.dtype);
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      const Expr extent = layout.shape[axis];
      const Expr width = axes_[axis][1].value_or(extent - 1) + axes_[axis][0].value_or(0) + 1;
      count = count * sym::max(sym::min(width, extent), 0);
    }
    return count;
  }

 private:
  std::vector<std::array<std::optional<Expr>, 2>> axes_;  ///< The least, negated, and the most.
  bool is_whole_ = false;
};

class Summer {
 public:
  Summer(const NodePtr& region, const Arrays& arrays)
      : arrays_(arrays), bounds_(region), defined_(analysis::effects_of(region).defined) {
    for_each_node(region, [&](const NodePtr& node) {
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (access.container.dtype == DType::Reference) return;
        if (access.writes) boxes_[{access.container, true}].include(access.subscripts, bounds_);
        if (!access.writes || access.combine)
          boxes_[{access.container, false}].include(access.subscripts, bounds_);
      });
    });
  }

  void add(const Term& term) {
    const Touch& touch = *term.touch;
    const std::optional<Buffer> buffer = buffer_of(touch);
    if (!buffer) return;
    Sum& sum = sums_[buffer->name].at(touch.writes);
    const Expr bytes = term.amount * size_in_bytes(touch.container.dtype);
    sum.most = sym::max(sum.most, buffer->most.value_or(kAnySize));
    if (term.certainty == Certainty::Known && buffer->most) {
      sum.known = sum.known + bytes;
    } else {
      sum.doubtful = sum.doubtful + (term.certainty == Certainty::Unbounded ? kAnySize : bytes);
    }
  }

  void report(Totals& totals) const {
    for (const auto& [name, sums] : sums_) {
      Share& share = totals.shares.emplace_back(extent_of(name));
      share.read = sym::min(sums[0].known, sums[0].most);
      share.written = sym::min(sums[1].known, sums[1].most);
      for (const Sum& sum : sums) {
        if (sum.doubtful != 0)
          totals.doubtful_bytes =
              totals.doubtful_bytes + sym::max(sym::min(sum.doubtful, sum.most - sum.known), 0);
      }
    }
  }

 private:
  /// An array from outside the region, or the references from outside that lead to some.
  struct Buffer {
    Container name;
    std::optional<Expr> most;
  };
  struct Sum {
    Expr known = 0;
    Expr doubtful = 0;
    Expr most = 0;
  };

  std::optional<Buffer> buffer_of(const Touch& touch) {
    Container array = touch.container;
    if (!defined_.contains(array))
      return Buffer{array, boxes_[{array, touch.writes}].bytes(array, arrays_.layout(array))};
    while (defined_.contains(array) && arrays_.definition(array)->as<Alias>())
      array = arrays_.definition(array)->as<Alias>()->source.container;
    const Expr whole = bytes_of(array, arrays_.layout(array));
    if (!defined_.contains(array)) return Buffer{array, whole};
    const auto* open = arrays_.definition(array)->as<Open>();
    if (!open) return std::nullopt;
    const Container table = open->reference.container;
    const Expr most = whole * sym::product(arrays_.layout(table).shape);
    return Buffer{table, bounds_.varies(most) ? std::nullopt : std::optional(most)};
  }

  Share extent_of(Container array) const {
    if (array.dtype == DType::Reference) return {};
    const Layout& layout = arrays_.layout(array);
    Expr lowest = 0;
    Expr span = 1;
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      const Expr reach = sym::max(layout.shape[axis] - 1, 0) * layout.strides[axis];
      lowest = lowest + sym::min(reach, 0);
      span = span + sym::max(reach, -reach);
    }
    return {array, lowest * size_in_bytes(array.dtype), span * size_in_bytes(array.dtype)};
  }

  const Arrays& arrays_;
  analysis::Bounds bounds_;
  std::set<Container> defined_;
  std::map<std::pair<Container, bool>, Box> boxes_;
  std::map<Container, std::array<Sum, 2>> sums_;  ///< For reads, and for writes.
};

}  // namespace

Arrays::Arrays(const Function& function) {
  for (const Parameter& parameter : function.parameters) {
    if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind))
      layouts_.emplace(array->container, array->layout);
  }
}

void Arrays::note(const NodePtr& node) {
  if (const auto defined = definition_in(*node)) {
    layouts_.insert_or_assign(defined->container, *defined->layout);
    definitions_.insert_or_assign(defined->container, node);
  }
}

const Node* Arrays::definition(Container array) const {
  const auto found = definitions_.find(array);
  return found != definitions_.end() ? found->second.get() : nullptr;
}

bool Arrays::is_counted(Container array) const {
  if (array.dtype == DType::Reference) return false;
  const Node* node = definition(array);
  if (node && node->as<Alias>()) return is_counted(node->as<Alias>()->source.container);
  return !node || !node->as<Allocate>() || node->as<Allocate>()->placement == Placement::Heap;
}

Term Arrays::term_for(Container array, const std::vector<Expr>* subscripts, bool writes) const {
  Touch touch{array, writes, subscripts ? *subscripts : std::vector<Expr>{}, {}};
  touch.movers = touch.place;
  for (const Node* node = definition(array); node && !node->as<Allocate>();) {
    const auto* alias = node->as<Alias>();
    const Memlet& from = alias ? alias->source : node->as<Open>()->reference;
    touch.movers.insert(touch.movers.end(), from.subscripts.begin(), from.subscripts.end());
    node = alias ? definition(from.container) : nullptr;
  }
  return {.touch = touch, .certainty = subscripts ? Certainty::Known : Certainty::Unbounded};
}

Terms Arrays::touched_by(const Node& node) const {
  Terms terms;
  analysis::for_each_access(node, [&](const analysis::Access& access) {
    if (!is_counted(access.container)) return;
    if (access.combine) append(terms, {term_for(access.container, access.subscripts, false)});
    append(terms, {term_for(access.container, access.subscripts, access.writes)});
  });
  return terms;
}

Totals totals_of(const NodePtr& region, const Terms& terms, const Arrays& arrays) {
  Totals totals;
  Summer summer(region, arrays);
  for (const Term& term : terms) {
    if (term.touch) {
      summer.add(term);
    } else if (term.certainty == Certainty::Known) {
      Expr& flops = term.is_single ? totals.single_flops : totals.double_flops;
      flops = flops + term.amount;
    } else {
      totals.has_all_flops = false;
    }
  }
  summer.report(totals);
  return totals;
}

}  // namespace levada::regions
