#include <algorithm>

#include "ir/walk.hpp"
#include "targets/gpu/plan/scan_form.hpp"
#include "transform/renaming.hpp"

// A first kernel sums each chunk, and the host turns those sums into starting points. In a second
// kernel, a team does the same for the runs of its chunk, and each thread then goes through a run.
namespace levada::gpu {
namespace {

using namespace ir;
using Nodes = std::vector<NodePtr>;

constexpr std::int64_t kRun = 8;
constexpr std::int64_t kRuns = 256;
constexpr std::int64_t kChunk = kRun * kRuns;

class ScanWriter {
 public:
  ScanWriter(const NodePtr& loop, Scan scan, Planner& planner)
      : loop_(loop),
        scan_(std::move(scan)),
        planner_(planner),
        make_(planner.names, *loop),
        chunk_(planner.names.symbol()),
        chunks_(floor_div(scan_.trips + kChunk - 1, kChunk)) {}

  NodePtr write() {
    Nodes nodes = scan_.before;
    Nodes undo;
    for (const Accumulator& total : scan_.totals) {
      const Container starts = planner_.names.container(total.container.dtype);
      const Symbol initial = planner_.names.symbol();
      totals_.push_back({{total.container, {}}, total.combiner, {starts, {chunk_}}});
      nodes.push_back(make_.block(Allocate{starts, dense_layout({chunks_})}));
      nodes.push_back(make_.block(Let{initial, load(totals_.back().variable)}));
      undo.push_back(assign(totals_.back().variable, use(initial, total.container.dtype)));
    }
    const NodePtr sums = as_kernel(over_chunks(sum_chunk()), planner_);
    const NodePtr scans = as_kernel(over_chunks(scan_chunk()), planner_);
    if (!sums || !scans) return nullptr;
    nodes.push_back(sums);
    nodes.push_back(find_starts());
    undo.push_back(loop_);
    nodes.push_back(
        as_boolean(scan_.stays_apart)
            ? scans
            : make_(IfElse{scan_.stays_apart, make_.sequence({scans}), make_.sequence(undo)}));
    return make_(IfElse{less(0, scan_.trips), make_.sequence(std::move(nodes)), make_.sequence()});
  }

 private:
  struct Total {
    Memlet variable;
    Op combiner;
    Memlet of_chunk;  ///< Its sum at first, and then that of all before it.
    Container runs = {};

    Value neutral() const { return identity(combiner, variable.container.dtype); }
  };
  using ForTotal = std::function<Value(const Total&)>;

  NodePtr assign(const Memlet& place, const Value& value) const {
    return make_.block(Store{place, value, std::nullopt});
  }
  NodePtr over_chunks(Nodes body) const {
    return make_(Map{{chunk_, 0, chunks_, make_.sequence(std::move(body))}, {}});
  }
  NodePtr over_runs(const std::function<Nodes(Expr)>& body) const {
    const Symbol run = planner_.names.symbol();
    return make_(Map{{run, 0, kRuns, make_.sequence(body(run))}, {}});
  }

  /// Appends `code` for up to `length` iterations from `first` of the chunk, on new variables for
  /// the totals. Each result goes to its `place`, if that is given.
  void append_stretch(Nodes& nodes, NodePtr code, Expr first, std::int64_t length,
                      const ForTotal& initial,
                      const std::function<Memlet(const Total&)>& place) const {
    std::vector<Accumulator> own;
    Nodes results;
    for (const Total& total : totals_) {
      const Memlet variable = planner_.variable(initial(total), make_, nodes);
      code = transform::with_container(code, total.variable.container, variable.container);
      own.push_back({variable.container, total.combiner});
      if (place) results.push_back(assign(place(total), load(variable)));
    }
    const Symbol step = planner_.names.symbol();
    const Expr start = kChunk * Expr(chunk_) + first;
    const Loop loop{step, 0, sym::min(length, scan_.trips - start),
                    substitute(code, {{scan_.index, start + step}})};
    nodes.push_back(length == kChunk ? make_(Reduce{loop, own, {}}) : make_(For{loop}));
    std::ranges::copy(results, std::back_inserter(nodes));
  }

  Nodes sum_chunk() const {
    Nodes nodes;
    append_stretch(nodes, scan_.terms, 0, kChunk, &Total::neutral, &Total::of_chunk);
    return nodes;
  }

  NodePtr find_starts() const {
    Nodes body;
    for (const Total& total : totals_) {
      const Symbol sum = planner_.names.symbol();
      body.push_back(make_.block(Let{sum, load(total.of_chunk)}));
      body.push_back(assign(total.of_chunk, load(total.variable)));
      body.push_back(make_.block(
          Store{total.variable, use(sum, total.variable.container.dtype), total.combiner}));
    }
    return make_(For{{chunk_, 0, chunks_, make_.sequence(std::move(body))}});
  }

  /// What lies `distance` runs before `run` in one of the two rows, or else the neutral value.
  static Value earlier(const Total& total, int row, Expr run, std::int64_t distance) {
    return apply(Op::Select,
                 {less_equal(distance, run), load({total.runs, {row, sym::max(run - distance, 0)}}),
                  total.neutral()});
  }

  Nodes scan_chunk() {
    Nodes nodes;
    for (Total& total : totals_) {
      total.runs = planner_.names.container(total.variable.container.dtype);
      nodes.push_back(make_.block(Allocate{total.runs, dense_layout({2, kRuns})}));
    }
    nodes.push_back(over_runs([&](Expr run) {
      Nodes body;
      append_stretch(body, scan_.terms, kRun * run, kRun, &Total::neutral, [&](const Total& total) {
        return Memlet{total.runs, {0, run}};
      });
      return body;
    }));
    // Each round makes the sums reach four times as far back.
    int row = 0;
    for (std::int64_t reach = 1; reach < kRuns; reach *= 4, row = 1 - row) {
      nodes.push_back(over_runs([&](Expr run) {
        Nodes body;
        for (const Total& total : totals_) {
          Value sum = earlier(total, row, run, 3 * reach);
          for (const int back : {2, 1, 0})
            sum = apply(total.combiner, {sum, earlier(total, row, run, back * reach)});
          body.push_back(assign({total.runs, {1 - row, run}}, sum));
        }
        return body;
      }));
    }
    nodes.push_back(over_runs([&](Expr run) {
      Nodes body;
      const auto start = [&](const Total& total) {
        return apply(total.combiner, {load(total.of_chunk), earlier(total, row, run, 1)});
      };
      append_stretch(body, scan_.body, kRun * run, kRun, start, nullptr);
      return body;
    }));
    return nodes;
  }

  NodePtr loop_;
  Scan scan_;
  Planner& planner_;
  transform::NodeMaker make_;
  Symbol chunk_;
  Expr chunks_;
  std::vector<Total> totals_;
};

}  // namespace

NodePtr plan_scan(const NodePtr& loop, const sym::Facts& facts, Planner& planner) {
  std::optional<Scan> scan = as_scan(loop, facts, planner);
  const NodePtr plan = scan ? ScanWriter(loop, std::move(*scan), planner).write() : nullptr;
  if (plan)
    planner.settings.remark(*loop, "the device computes the running totals in parallel, as a scan");
  return plan;
}

}  // namespace levada::gpu
