#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "analysis/reach.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/boxes.hpp"
#include "transform/copies.hpp"
#include "transform/editing.hpp"
#include "transform/single_exit.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using sym::Facts;

constexpr std::size_t kMaxStepNodes = 200;

/// `target[x + shift] = source[x]` for each element of a box.
struct Copy {
  BoxWrite write;
  Container target;
  Container source;
  std::vector<Expr> shift;
};

std::optional<Copy> as_copy(const NodePtr& node, const Effects& effects) {
  const auto write =
      effects.writes.size() == 1 ? as_box_write(node, *effects.writes.begin()) : std::nullopt;
  if (!write || !write->does_nothing_else || write->blocks.size() > 2) return std::nullopt;
  Value value = write->store->value;
  if (write->blocks.size() == 2) {
    const Let& let = *write->blocks.front()->as<Let>();
    if (!(value == use(let.symbol, let.value.dtype()))) return std::nullopt;
    value = let.value;
  }
  const Memlet& target = write->store->target;
  const auto* read = value.as<Load>();
  if (!read || read->source.subscripts.size() != target.subscripts.size()) return std::nullopt;
  Copy copy{*write, target.container, read->source.container, {}};
  for (std::size_t axis = 0; axis < target.subscripts.size(); ++axis) {
    copy.shift.push_back(target.subscripts[axis] - read->source.subscripts[axis]);
    if (copy.shift.back().as_constant().value_or(-1) < 0) return std::nullopt;
  }
  return copy;
}

NodePtr redirected(const NodePtr& node, Container from, Container to,
                   const std::vector<Expr>& shift = {}) {
  return rewrite_tree(node, {.memlet = [&](Memlet memlet) {
                        if (memlet.container != from) return memlet;
                        for (std::size_t axis = 0; axis < shift.size(); ++axis)
                          memlet.subscripts[axis] = memlet.subscripts[axis] + shift[axis];
                        return Memlet{to, memlet.subscripts};
                      }});
}

struct Context {
  analysis::Aliasing aliasing;
  analysis::Reaches reaches;
  std::map<Container, Layout> layouts;
  Names& names;
};

/// Does away with one copy in the body of a loop. One side of it is the *array*, which lives on
/// from step to step, and the other is the *scratch*, which each step writes before it reads it.
class Swap {
 public:
  Swap(const NodePtr& loop, const Context& context, const Facts& facts)
      : loop_(loop),
        context_(context),
        facts_(facts),
        names_(context.names),
        make_(names_, *loop),
        nodes_(nodes_of(body_of(*loop))),
        all_(analysis::effects_of(loop)) {
    std::ranges::transform(nodes_, std::back_inserter(effects_), analysis::effects_of);
  }

  /// The loop alone, or else the code before it, the new loop, and one node after it.
  std::vector<NodePtr> run(const Settings& settings) {
    for (std::size_t position = 0; position < nodes_.size(); ++position) {
      const auto copy = as_copy(nodes_[position], effects_[position]);
      if (!copy || !is_plain(copy->target) || !is_plain(copy->source)) continue;
      const NodePtr original = nodes_[position];
      if (replace_copy_back(*copy, position) || replace_saving(*copy, position)) {
        settings.remark(*original, "copy replaced by a swap of two buffers");
        return finish(copy->write.axes);
      }
    }
    return {loop_};
  }

 private:
  /// Whether the loop reaches it by this name alone, an element at a time, and nobody sees it
  /// before the loop has ended.
  bool is_plain(Container container) const {
    const auto overlaps = [&](Container other) {
      return other != container && context_.aliasing.may_overlap(container, other);
    };
    return context_.layouts.contains(container) && context_.reaches.may_rewrite_any(container) &&
           container.dtype != DType::Reference &&
           !(all_.may_fail && context_.aliasing.is_visible_to_caller(container)) &&
           !all_.addressed.contains(container) && std::ranges::none_of(all_.reads, overlaps) &&
           std::ranges::none_of(all_.writes, overlaps);
  }

  /// A constant shape is small, and quicker to copy than to swap.
  bool can_rotate(Container array, const std::vector<std::size_t>& axes) const {
    const Layout& layout = context_.layouts.at(array);
    const Layout dense = dense_layout(layout.shape, {axes.begin(), axes.end()});
    return !all_.defined.contains(array) && !sym::product(layout.shape).as_constant() &&
           std::ranges::equal(layout.strides, dense.strides, [&](Expr one, Expr other) {
             return facts_.proves_equal(one, other);
           });
  }

  std::vector<std::size_t> users_of(Container container) const {
    std::vector<std::size_t> users;
    for (std::size_t position = 0; position < nodes_.size(); ++position) {
      if (effects_[position].touches(container)) users.push_back(position);
    }
    return users;
  }

  bool is_written_after(Container container, std::size_t position) const {
    return std::ranges::any_of(std::span(effects_).subspan(position + 1),
                               [&](const Effects& one) { return one.writes.contains(container); });
  }

  std::optional<std::size_t> allocation_of(Container container) const {
    const auto found = std::ranges::find_if(nodes_, [&](const NodePtr& node) {
      return node->as<Allocate>() && node->as<Allocate>()->container == container;
    });
    return found == nodes_.end() ? std::nullopt
                                 : std::optional<std::size_t>(found - nodes_.begin());
  }

  /// Whether the last step can be told, and so can leave in `scratch` what outlives the loop.
  bool can_write_back(Container scratch) const {
    return !all_.defined.contains(scratch) && loop_->as<For>() && !can_end_early(body_of(*loop_));
  }

  NodePtr in_last_step(const NodePtr& node) const {
    const Loop& loop = *loop_->as_loop();
    return make_(IfElse{equal(loop.index, loop.end - 1), make_.sequence({node}), make_.sequence()});
  }

  std::vector<NodePtr> copy_frame(Container target, Container source, const Box& box,
                                  const std::vector<std::size_t>& axes, const Frame& frame) const {
    const NodePtr nest = copy_of_box(target, source, box, axes, *loop_, names_);
    return only_frame(*nest, *as_box_write(nest, target), frame, names_);
  }

  /// `scratch = f(array); array[box] = scratch` writes straight into the other buffer.
  bool replace_copy_back(const Copy& copy, std::size_t position) {
    const Container scratch = copy.source;
    const Box whole = Box::whole(context_.layouts.at(copy.target));
    const Box room = Box::whole(context_.layouts.at(scratch));
    const auto frame = frame_between(whole, copy.write.box, facts_);
    const std::vector<std::size_t> users = users_of(scratch);
    if (!frame || !can_rotate(copy.target, copy.write.axes) || users.back() != position)
      return false;
    for (std::size_t axis = 0; axis < whole.end.size(); ++axis) {
      if (!facts_.proves_less_equal(room.end[axis] + copy.shift[axis], whole.end[axis]))
        return false;
    }
    const auto allocation = allocation_of(scratch);
    const auto write = allocation ? std::nullopt : as_box_write(nodes_[users.front()], scratch);
    const auto kept = write ? frame_between(room, write->box, facts_) : std::nullopt;
    const bool is_shifted =
        std::ranges::any_of(copy.shift, [](Expr one) { return one != Expr(0); });
    if (!allocation && (!kept || is_shifted || !can_write_back(scratch) ||
                        is_written_after(scratch, users.front())))
      return false;

    begin_rotation(copy.target);
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
      const bool is_first_write = write && at == users.front();
      // Elements that the loop never writes may still be read.
      if (is_first_write &&
          (users.size() > 2 || !frame_between(write->box, copy.write.box, facts_)))
        append(copy_frame(next_, scratch, room, write->axes, *kept));
      if (at == position) {
        turn(whole, copy.write.axes, *frame);
      } else if (at != allocation) {
        body_.push_back(redirected(redirected(nodes_[at], scratch, next_, copy.shift), array_,
                                   at < position ? current_ : next_));
      }
      if (is_first_write) {
        body_.push_back(
            in_last_step(copy_of_box(scratch, next_, write->box, write->axes, *loop_, names_)));
      }
    }
    return true;
  }

  /// `scratch = array.copy(); array[box] = f(scratch)` leaves the old values where they are.
  bool replace_saving(const Copy& copy, std::size_t position) {
    const Container scratch = copy.target;
    const Box whole = Box::whole(context_.layouts.at(copy.source));
    const auto is_whole = [&](const Box& box) {
      return frame_between(whole, box, facts_) && frame_between(box, whole, facts_);
    };
    const auto allocation = allocation_of(scratch);
    if (!can_rotate(copy.source, copy.write.axes) || !is_whole(copy.write.box) ||
        !is_whole(Box::whole(context_.layouts.at(scratch))) ||
        users_of(scratch).front() != position || is_written_after(scratch, position) ||
        (!allocation && !can_write_back(scratch)))
      return false;
    std::size_t update = position;
    while (update < nodes_.size() && !effects_[update].writes.contains(copy.source)) ++update;
    const auto write =
        update < nodes_.size() ? as_box_write(nodes_[update], copy.source) : std::nullopt;
    const auto frame = write ? frame_between(whole, write->box, facts_) : std::nullopt;
    if (!frame) return false;

    begin_rotation(copy.source);
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
      if (at == update) turn(whole, copy.write.axes, *frame);
      const NodePtr node = redirected(nodes_[at], array_, at < update ? current_ : next_);
      if (at == position && !allocation) body_.push_back(in_last_step(node));
      if (at != position && at != allocation) body_.push_back(redirected(node, scratch, current_));
    }
    return true;
  }

  void append(const std::vector<NodePtr>& nodes) {
    body_.insert(body_.end(), nodes.begin(), nodes.end());
  }

  NodePtr point(Container reference, Container target) const {
    const std::size_t rank = context_.layouts.at(array_).shape.size();
    return make_.block(Point{{reference, {}}, {target, std::vector<Expr>(rank, 0)}});
  }

  void begin_rotation(Container array) {
    array_ = array;
    for (Container* name : {&spare_, &current_, &next_}) *name = names_.container(array.dtype);
    for (Container* name : {&to_current_, &to_next_}) *name = names_.container(DType::Reference);
    is_turned_ = names_.container(DType::Bool);
    const Layout& layout = context_.layouts.at(array);
    body_ = {make_.block(Open{current_, layout, {to_current_, {}}}),
             make_.block(Open{next_, layout, {to_next_, {}}})};
  }

  /// From here on, the array is the other buffer.
  void turn(const Box& whole, const std::vector<std::size_t>& axes, const Frame& frame) {
    append(copy_frame(next_, current_, whole, axes, frame));
    append({point(to_current_, next_), point(to_next_, current_),
            make_.block(Store{{is_turned_, {}}, !load({is_turned_, {}}), std::nullopt})});
  }

  std::vector<NodePtr> finish(const std::vector<std::size_t>& axes) {
    const Layout& layout = context_.layouts.at(array_);
    std::vector<NodePtr> nodes{
        make_.block(Allocate{spare_, dense_layout(layout.shape, {axes.begin(), axes.end()})})};
    for (Container variable : {to_current_, to_next_, is_turned_})
      nodes.push_back(make_.block(Allocate{variable, {}, Placement::Register}));
    nodes.push_back(point(to_current_, array_));
    nodes.push_back(point(to_next_, spare_));
    nodes.push_back(make_.block(Store{{is_turned_, {}}, boolean(false), std::nullopt}));
    const NodePtr body = with_nodes(body_of(*loop_), std::move(body_));
    nodes.push_back(ir::map_children(loop_, [&](const NodePtr&) { return body; }));
    const NodePtr back = copy_of_box(array_, spare_, Box::whole(layout), axes, *loop_, names_);
    nodes.push_back(
        make_(IfElse{load({is_turned_, {}}), make_.sequence({back}), make_.sequence()}));
    return nodes;
  }

  const NodePtr loop_;
  const Context& context_;
  const Facts& facts_;
  Names& names_;
  const NodeMaker make_;
  const std::vector<NodePtr>& nodes_;
  const Effects all_;
  std::vector<Effects> effects_;
  std::vector<NodePtr> body_;
  Container array_, spare_;
  Container current_, next_;  ///< The array at the start of a step, and the other buffer.
  Container to_current_, to_next_, is_turned_;
};

}  // namespace

NodePtr swap_for_copies(const Function& function, Names& names, const Settings& settings) {
  const Context context{analysis::Aliasing(function), analysis::Reaches(function),
                        layouts_of(function), names};
  const Rewrite visit = [&](const NodePtr& node, const Facts& facts) -> NodePtr {
    const auto is_map = [](const Node& inner) { return inner.as<Map>() != nullptr; };
    if (is_parallel(*node) || !any_node(node, is_map)) return node;
    NodePtr loop = map_children(node, facts, visit);
    if ((!loop->as<For>() && !loop->as<While>()) || nodes_of(body_of(*loop)).size() > kMaxStepNodes)
      return loop;
    auto [before, swapping, after] = with_single_exit(loop, names);
    if (analysis::effects_of(swapping).may_jump_out) return loop;
    const NodePtr unchanged = swapping;
    for (std::vector<NodePtr> nodes;
         (nodes = Swap(swapping, context, facts).run(settings)).size() > 1;) {
      before.insert(before.end(), nodes.begin(), nodes.end() - 2);
      swapping = nodes.end()[-2];
      after.insert(after.begin(), nodes.back());
    }
    if (swapping == unchanged) return loop;
    before.push_back(swapping);
    before.insert(before.end(), after.begin(), after.end());
    return NodeMaker(names, *node).sequence(std::move(before));
  };
  return visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
