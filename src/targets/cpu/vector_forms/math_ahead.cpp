#include <algorithm>
#include <ranges>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/schedule.hpp"
#include "targets/cpu/vector_forms/forms.hpp"

namespace levada::cpu {
namespace {

using namespace ir;
using transform::FlatBody;

constexpr std::int64_t kLeastTrips = 8;
constexpr std::int64_t kStripLength = 128;
constexpr std::size_t kMostBuffers = 12;
constexpr int kSlowCost = 16;

/// Where in a strip a value is computed. One that is `Free` is computed again wherever it is used.
enum class Stage : std::uint8_t { Free, Scalar, Vector, InPlace };

/// Splits each strip into a scalar loop for what the math needs and vectors cannot do, a vector
/// loop for the math and the checks, and the loop itself. Values pass from one to the next through
/// the stack.
class Staging {
 public:
  Staging(const Subject& subject, const FlatBody& flat, Expr trips)
      : subject_(subject),
        flat_(flat),
        effects_(analysis::effects_of(subject.make.sequence(flat.with_carried_stores(names())))),
        variation_(Loop{subject.loop.index, 0, 0,
                        subject.make.sequence(flat.with_carried_stores(names()))}),
        strips_(subject.loop, trips, kStripLength, names().symbol()) {
    std::set<Container> written_so_far;
    for (const NodePtr& node : flat.nodes) {
      if (const auto* let = node->as<Let>()) {
        stages_.emplace(let->symbol, stage_of(*let, written_so_far));
      } else {
        written_so_far.merge(analysis::effects_of(node).writes);
      }
    }
  }

  NodePtr result() {
    if (wastes_scalar_work()) return nullptr;
    const transform::NodeMaker& make = subject_.make;
    const NodePtr rest = body_of(flat_.with_carried_stores(names()), Stage::Vector);
    const std::optional<Unchecked> unchecked = without_checks(rest);
    if (buffers_.empty() && !unchecked) return nullptr;
    std::vector<NodePtr> ahead = lets_and_stores(Stage::Vector);
    std::vector<Accumulator> flags;
    if (unchecked) {
      const Memlet passed = add_variable(subject_, nodes_, boolean(true));
      ahead.push_back(make.block(Store{passed, unchecked->passes, Op::And}));
      flags.push_back({passed.container, Op::And});
    }
    const NodePtr math = with_fixed_choices_blended(lanes(body_of(ahead, Stage::Scalar)));
    const NodePtr scalars = body_of(lets_and_stores(Stage::Scalar), Stage::InPlace);
    if (buffers_.size() > kMostBuffers) return nullptr;

    if (!nodes_of(scalars).empty()) nodes_.push_back(parallel(scalars, {}));
    nodes_.push_back(parallel(math, flags));
    if (unchecked) {
      const NodePtr fast = parallel(with_fixed_choices_blended(lanes(unchecked->body)), {});
      nodes_.push_back(make(IfElse{load({flags.front().container, {}}), make.sequence({fast}),
                                   make.sequence({make(For{lanes(rest)})})}));
      subject_.settings.remark_on_keeping(*nodes_.back(), "checks made on whole vectors");
    } else if (const auto* reduce = subject_.node->as<Reduce>()) {
      nodes_.push_back(parallel(rest, reduce->accumulators));
    } else {
      nodes_.push_back(subject_.node->as<For>() ? make(For{lanes(rest)}) : parallel(rest, {}));
    }
    if (!buffers_.empty())
      subject_.settings.remark(*subject_.node, "math functions computed ahead, in vectors");
    return with_loop(subject_.node,
                     {strips_.index, 0, strips_.count, make.sequence(std::move(nodes_))});
  }

 private:
  Names& names() const { return subject_.around.names; }

  Loop lanes(const NodePtr& body) const {
    return {subject_.loop.index, strips_.begin, strips_.end, body};
  }

  NodePtr parallel(const NodePtr& body, std::vector<Accumulator> accumulators) const {
    if (accumulators.empty()) return subject_.make(Map{lanes(body), {}});
    return subject_.make(Reduce{lanes(body), std::move(accumulators), {}});
  }

  /// What a strip can run in vectors once it is known that every check `passes`.
  struct Unchecked {
    Value passes;
    NodePtr body;
  };

  std::optional<Unchecked> without_checks(const NodePtr& body) {
    if (!effects_.may_fail || effects_.writes.empty() || !flat_.carried.empty())
      return std::nullopt;
    Value passes = boolean(true);
    std::vector<NodePtr> nodes;
    for (const NodePtr& node : nodes_of(body)) {
      if (const auto* check = node->as<Check>()) {
        passes = passes && check->condition;
      } else {
        nodes.push_back(node);
      }
    }
    const NodePtr unchecked = subject_.make.sequence(std::move(nodes));
    const auto is_outer_register = [&](Container written) {
      return subject_.around.is_register({written, {}}) && !effects_.defined.contains(written);
    };
    if (latest_input(passes) == Stage::InPlace ||
        std::ranges::any_of(effects_.writes, is_outer_register) ||
        obstacle_to_vectors(lanes(unchecked)) || !is_independent())
      return std::nullopt;
    return Unchecked{passes, unchecked};
  }

  /// Whether the iterations share nothing but registers.
  bool is_independent() {
    if (!subject_.node->as<For>()) return true;
    if (!is_independent_)
      is_independent_ = !subject_.around.shares_elements(subject_.loop, subject_.facts);
    return *is_independent_;
  }

  Stage latest_input(const Value& value) const {
    Stage latest = Stage::Free;
    for_each_symbol(value, [&](Symbol symbol) {
      if (const auto found = stages_.find(symbol); found != stages_.end())
        latest = std::max(latest, found->second);
    });
    return latest;
  }

  Stage stage_of(const Let& let, const std::set<Container>& written_so_far) {
    const Stage latest = latest_input(let.value);
    const auto* read = let.value.as<Load>();
    if (latest == Stage::InPlace || (read && !can_read_ahead(let, read->source, written_so_far)))
      return Stage::InPlace;
    if (needs_scalar_code(let.value, variation_))
      return latest == Stage::Vector ? Stage::InPlace : Stage::Scalar;
    const bool is_math = transform::calls_math(let.value) && variation_.varies(let.value);
    return is_math ? Stage::Vector : latest;
  }

  bool can_read_ahead(const Let& let, const Memlet& source,
                      const std::set<Container>& written_so_far) {
    transform::Surroundings& around = subject_.around;
    if (effects_.may_fail && flat_.unproved.contains(let.symbol)) return false;
    if (effects_.defined.contains(source.container)) return false;
    if (!around.may_overlap(source.container, effects_.writes)) return true;
    return !source.subscripts.empty() && !around.may_overlap(source.container, written_so_far) &&
           is_independent();
  }

  /// Whether something slow would now run without vectors where a branch used to skip it.
  bool wastes_scalar_work() const {
    return std::ranges::any_of(flat_.speculated, [&](Symbol symbol) {
      const Value& value = flat_.definitions.at(symbol);
      const auto* tasklet = value.as<Tasklet>();
      return tasklet && info(tasklet->op).cost >= kSlowCost &&
             stages_.at(symbol) != Stage::Vector && variation_.varies(value);
    });
  }

  /// Every `Let`, and the stores that fill the buffers of a stage.
  std::vector<NodePtr> lets_and_stores(Stage stage) const {
    std::vector<NodePtr> nodes;
    std::ranges::copy_if(flat_.nodes, std::back_inserter(nodes),
                         [](const NodePtr& node) { return node->as<Let>() != nullptr; });
    for (const auto& [symbol, slot] : buffers_) {
      if (stages_.at(symbol) == stage)
        nodes.push_back(subject_.make.block(Store{slot, use(symbol, slot.container.dtype), {}}));
    }
    return nodes;
  }

  /// `nodes` without the `Let`s that nothing uses, and with those of the stage `given` loaded.
  NodePtr body_of(const std::vector<NodePtr>& nodes, Stage given) {
    std::set<Symbol> needed;
    std::vector<NodePtr> kept;
    for (NodePtr node : nodes | std::views::reverse) {
      if (const auto* let = node->as<Let>()) {
        if (!needed.contains(let->symbol)) continue;
        if (stages_.at(let->symbol) == given) {
          const Memlet slot{add_buffer(subject_, nodes_, let->value.dtype(), kStripLength),
                            {subject_.loop.index - strips_.begin}};
          buffers_.emplace(let->symbol, slot);
          node = with_kind(*node, Block{Let{let->symbol, load(slot)}});
        }
      }
      needed.merge(analysis::symbols_used_in(node));
      kept.push_back(std::move(node));
    }
    std::ranges::reverse(kept);
    return subject_.make.sequence(std::move(kept));
  }

  const Subject& subject_;
  const FlatBody& flat_;
  analysis::Effects effects_;
  transform::Variation variation_;
  Strips strips_;
  std::optional<bool> is_independent_;
  std::map<Symbol, Stage> stages_;
  std::map<Symbol, Memlet> buffers_;
  std::vector<NodePtr> nodes_;
};

}  // namespace

NodePtr with_math_ahead(const Subject& subject) {
  const bool may_fail = analysis::effects_of(subject.loop.body).may_fail;
  if (has_fewer_trips(subject.loop, kLeastTrips) ||
      (!may_fail && !has_varying(subject.loop, transform::calls_math)))
    return nullptr;
  const auto trips = Strips::trips_of(subject);
  const auto flat = trips ? flatten(subject.node, subject.facts, subject.around) : std::nullopt;
  if (!flat || !flat->is_plain) return nullptr;
  if ((may_fail || subject.node->as<For>()) && counts_on_exact_math(*flat)) return nullptr;
  return Staging(subject, *flat, *trips).result();
}

}  // namespace levada::cpu
