#include <algorithm>

#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "targets/cpu/schedule.hpp"
#include "targets/cpu/vector_forms/forms.hpp"
#include "transform/vector_forms/records.hpp"

namespace levada::cpu {
namespace {

using namespace ir;
using transform::FlatBody;
using transform::Record;

/// A shorter loop is over before two reductions would be.
constexpr std::int64_t kLeastTrips = 32;
constexpr std::int64_t kMostBlocks = 64;
/// A block is at least so long that this many fill the first cache.
constexpr std::int64_t kBlocksInCache = 32;

/// One reduction finds the extreme of each block, and another its place in the best block. The loop
/// itself then runs for that iteration alone, which settles ties with the value from before.
class Search {
 public:
  Search(const Subject& subject, const FlatBody& flat, const Record& record)
      : subject_(subject),
        make_(subject.make),
        record_(record),
        challenge_(record.challenges.front()),
        combiner_(record.is_largest ? Op::Maximum : Op::Minimum),
        worst_(identity(combiner_, record.best.dtype)) {
    for (const Value& guard : challenge_.guards) counts_ = counts_ && guard;
    lets_ = flat.slice({challenge_.candidate, counts_});
  }

  /// The nodes that narrow the range in `begin` and `end` to the winning iteration, if there is
  /// one.
  NodePtr narrowing(Expr trips, const Memlet& begin, const Memlet& end) const {
    const Expr shortest = std::max(kLeastTrips, machine::capacities().l1_bytes / kBlocksInCache);
    const Expr length = sym::max(shortest, 64 * sym::ceil_div(trips, 64 * kMostBlocks));
    const Strips blocks(subject_.loop, trips, length, subject_.around.names.symbol());
    std::vector<NodePtr> nodes;
    const Memlet entry{add_buffer(subject_, nodes, worst_.dtype(), kMostBlocks), {blocks.index}};
    nodes.push_back(
        make_(Map{{blocks.index, 0, blocks.count, extreme_of_block(blocks, entry)}, {}}));

    const Memlet best = add_variable(subject_, nodes, worst_);
    const Memlet best_block = add_variable(subject_, nodes, index(0));
    const NodePtr take = make_.sequence({make_.block(Store{best, load(entry), {}}),
                                         make_.block(Store{best_block, index(blocks.index), {}})});
    const Value wins = beats(load(entry), load(best), record_.keeps_first);
    nodes.push_back(make_(For{{blocks.index, 0, blocks.count,
                               make_.sequence({make_(IfElse{wins, take, make_.sequence()})})}}));

    const Value extreme = add_let(subject_, nodes, load(best));
    const Symbol winner = *as_symbol(add_let(subject_, nodes, load(best_block)));
    const Op earliest = record_.keeps_first ? Op::Minimum : Op::Maximum;
    const Value nowhere = identity(earliest, DType::Int64);
    const Memlet place = add_variable(subject_, nodes, nowhere);
    const Value matches = counts_ && apply(Op::Equal, {challenge_.candidate, extreme});
    nodes.push_back(reduction(Strips(subject_.loop, trips, length, winner), place, earliest,
                              apply(Op::Select, {matches, index(subject_.loop.index), nowhere})));
    const NodePtr narrow =
        make_.sequence({make_.block(Store{begin, load(place), {}}),
                        make_.block(Store{end, apply(Op::Add, {load(place), index(1)}), {}})});
    nodes.push_back(
        make_(IfElse{apply(Op::NotEqual, {load(place), nowhere}), narrow, make_.sequence()}));
    return make_.sequence(std::move(nodes));
  }

  bool can_run_in_vectors() const {
    Loop loop = subject_.loop;
    loop.body = make_.sequence(lets_);
    // A candidate is computed more than once, and must come out the same.
    return !obstacle_to_vectors(loop) && !has_varying(loop, transform::calls_math);
  }

 private:
  Value beats(const Value& candidate, const Value& held, bool strictly) const {
    const Op op = strictly ? Op::Less : Op::LessEqual;
    return record_.is_largest ? apply(op, {held, candidate}) : apply(op, {candidate, held});
  }

  NodePtr extreme_of_block(const Strips& blocks, const Memlet& entry) const {
    const Value& candidate = challenge_.candidate;
    const Value is_number =
        is_float(candidate.dtype()) ? beats(candidate, worst_, true) : boolean(true);
    std::vector<NodePtr> nodes;
    const Memlet extreme = add_variable(subject_, nodes, worst_);
    nodes.push_back(reduction(blocks, extreme, combiner_,
                              apply(Op::Select, {counts_ && is_number, candidate, worst_})));
    nodes.push_back(make_.block(Store{entry, load(extreme), {}}));
    return make_.sequence(std::move(nodes));
  }

  NodePtr reduction(const Strips& block, const Memlet& total, Op combiner,
                    const Value& term) const {
    std::vector<NodePtr> body = lets_;
    body.push_back(make_.block(Store{total, term, combiner}));
    const Loop loop{subject_.loop.index, block.begin, block.end, make_.sequence(std::move(body))};
    return make_(Reduce{loop, {{total.container, combiner}}, {}});
  }

  const Subject& subject_;
  const transform::NodeMaker& make_;
  const Record& record_;
  const Record::Challenge& challenge_;
  Op combiner_;
  Value worst_;
  Value counts_ = boolean(true);
  std::vector<NodePtr> lets_;
};

std::optional<Record> sole_record(const FlatBody& flat) {
  if (!std::ranges::all_of(flat.nodes, [](const NodePtr& node) { return node->as<Let>(); }))
    return std::nullopt;
  for (const auto& [container, variable] : flat.carried) {
    auto record = as_record(flat, container);
    if (record && record->challenges.size() == 1 &&
        record->followers.size() + 1 == flat.carried.size())
      return record;
  }
  return std::nullopt;
}

}  // namespace

NodePtr as_extreme_search(const Subject& subject) {
  const Loop& loop = subject.loop;
  if (!subject.node->as<For>() || has_fewer_trips(loop, kLeastTrips) ||
      !transform::may_keep_record(loop))
    return nullptr;
  const auto trips = Strips::trips_of(subject);
  const auto flat = trips ? flatten(subject.node, subject.facts, subject.around) : std::nullopt;
  const auto record = flat ? sole_record(*flat) : std::nullopt;
  if (!record) return nullptr;
  const Search search(subject, *flat, *record);
  if (!search.can_run_in_vectors()) return nullptr;

  const transform::NodeMaker& make = subject.make;
  std::vector<NodePtr> nodes;
  const Memlet begin = add_variable(subject, nodes, index(loop.begin));
  const Memlet end = add_variable(subject, nodes, index(loop.end));
  nodes.push_back(make(IfElse{less_equal(kLeastTrips, *trips), search.narrowing(*trips, begin, end),
                              make.sequence()}));
  const Expr first = *as_expr(add_let(subject, nodes, load(begin)));
  const Expr last = *as_expr(add_let(subject, nodes, load(end)));
  const NodePtr body = make.sequence(flat->with_carried_stores(subject.around.names));
  nodes.push_back(make(For{{loop.index, first, last, body}}));
  return make.sequence(std::move(nodes));
}

}  // namespace levada::cpu
