#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/reach.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/backing.hpp"
#include "transform/editing.hpp"
#include "transform/parallelism/parallelism.hpp"
#include "transform/parallelism/scatter_form.hpp"
#include "transform/recipes/catalog.hpp"
#include "transform/renaming.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::int64_t kMostChunks = 64;
/// The work to clear and merge one element of a partial array. With n chunks, all of that may be
/// an nth of the loop's work, which is what n threads would leave of it.
constexpr double kWorkPerElement = 8;
constexpr double kMostPartialBytes = 64 << 20;
/// Partial arrays start on lines of their own, and processors fetch lines in pairs.
constexpr std::int64_t kLineBytes = 128;

Value differ_in_bits(const Value& left, const Value& right) {
  if (is_complex(left.dtype())) {
    const auto differ = [&](Op part) {
      return differ_in_bits(apply(part, {left}), apply(part, {right}));
    };
    return differ(Op::Real) || differ(Op::Imag);
  }
  const auto bits = [](const Value& value) {
    return is_whole(value.dtype()) ? value : bitcast(cast(value, DType::Float64), DType::UInt64);
  };
  return apply(Op::NotEqual, {bits(left), bits(right)});
}

class ScatterSplitter {
 public:
  ScatterSplitter(const Function& function, Names& names, const Settings& settings)
      : finder_(function, names, settings.reorder),
        layouts_(backed_layouts(function)),
        reaches_(function),
        names_(names),
        settings_(settings) {}

  /// Whatever is inside a parallel loop has threads already. A loop that is met again is the
  /// version for unusual inputs.
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (is_parallel(*node) || node->as<Block>() || split_.contains(node->id)) return node;
    if (const auto scatter = node->as<For>() ? finder_.find(node, facts) : std::nullopt) {
      if (NodePtr result = split(node, *scatter)) {
        split_.insert(node->id);
        settings_.remark_on_keeping(
            *node, "threads add to partial arrays, if those are small beside the work");
        return result;
      }
    }
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  /// A power of two, so that the usual numbers of threads get equal shares.
  Value chunk_count(const Node& node, const Scatter& scatter, const Value& work) const {
    Value elements = real(1.0);
    std::int64_t widest = 1;
    for (const Accumulator& target : scatter.targets) {
      const Expr size = sym::product(layouts_.at(target.container).shape);
      elements = apply(Op::Add, {elements, as_real(size)});
      widest = std::max<std::int64_t>(widest, size_in_bytes(target.container.dtype));
    }
    const auto over = [](const Value& amount, double part) {
      return apply(Op::Divide, {amount, real(part)});
    };
    const auto least_work = static_cast<double>(machine::capacities().least_threaded_work);
    const std::int64_t asked = settings_.choose(knob("split scatters", "chunks"), node, 0);
    Value most =
        asked != 0 ? real(static_cast<double>(asked))
                   : apply(Op::Sqrt, {over(apply(Op::Divide, {work, elements}), kWorkPerElement)});
    for (const Value& limit :
         {over(work, least_work), as_real(scatter.loop.end - scatter.loop.begin),
          apply(Op::Divide, {real(kMostPartialBytes / static_cast<double>(widest)), elements})}) {
      most = apply(Op::Minimum, {most, limit});
    }
    Value chunks = index(1);
    for (std::int64_t count = 2; count <= kMostChunks; count *= 2) {
      const Value is_enough = apply(Op::LessEqual, {real(static_cast<double>(count)), most});
      chunks = apply(Op::Select, {is_enough, index(count), chunks});
    }
    return chunks;
  }

  /// The code that sets up, clears and merges the partial arrays of one target.
  struct Partials {
    std::vector<NodePtr> before;
    std::vector<NodePtr> in_chunk;
    std::vector<NodePtr> after;
  };

  /// Gives the container to which chunk number `chunk` adds.
  Container add_partials(Partials& code, const Accumulator& target, Symbol chunk, Expr chunks,
                         const NodeMaker& make) const {
    const DType dtype = target.container.dtype;
    const Layout layout = dense_layout(layouts_.at(target.container).shape);
    const Expr size = sym::product(layout.shape);
    const std::int64_t line = kLineBytes / size_in_bytes(dtype);
    const Expr spacing = (sym::floor_div(size, line) + 2) * line;
    const Container all = names_.container(dtype);
    code.before.push_back(make.block(Allocate{all, dense_layout({chunks, spacing})}));

    const Symbol place = names_.symbol();
    const Store clear{{all, {chunk, place}}, identity(target.combiner, dtype), std::nullopt};
    const Container own = names_.container(dtype);
    code.in_chunk.push_back(make(Map{{place, 0, size, make.sequence({make.block(clear)})}, {}}));
    code.in_chunk.push_back(make.block(Alias{own, layout, {all, {chunk, 0}}}));

    const Symbol merged = names_.symbol();
    std::vector<Expr> subscripts;
    Expr offset = 0;
    for (const Expr& stride : layout.strides)
      offset = offset + stride * subscripts.emplace_back(names_.symbol());
    const Value partial = load({all, {merged, offset}});
    NodePtr nest = make.block(Store{{target.container, subscripts}, partial, target.combiner});
    if (!reaches_.may_rewrite_any(target.container)) {
      const Value is_touched = differ_in_bits(partial, clear.value);
      nest = make(IfElse{is_touched, make.sequence({nest}), make.sequence()});
    }
    for (std::size_t axis = subscripts.size(); axis-- > 0;) {
      nest = make(
          Map{{*subscripts[axis].as_symbol(), 0, layout.shape[axis], make.sequence({nest})}, {}});
    }
    code.after.push_back(make(For{{merged, 0, chunks, make.sequence({nest})}}));
    return own;
  }

  NodePtr split(const NodePtr& node, Scatter scatter) const {
    const NodeMaker make(names_, *node);
    const Value work = analysis::work_of(node);
    const auto* fixed = work.as<Constant>();
    if (fixed &&
        fixed->number.real() < 2 * static_cast<double>(machine::capacities().least_threaded_work))
      return nullptr;
    const Symbol chunks = names_.symbol();
    const Symbol chunk = names_.symbol();
    const NodeId label = names_.node();
    const NodeId chunk_label = names_.node();
    Partials code;
    Loop& loop = scatter.loop;
    for (const Accumulator& target : scatter.targets) {
      loop.body = with_container(loop.body, target.container,
                                 add_partials(code, target, chunk, chunks, make));
    }
    code.after.push_back(make(Break{label}));
    if (scatter.replays) {
      std::vector<NodePtr> undo;
      for (const Accumulator& accumulator : scatter.accumulators) {
        const Memlet variable{accumulator.container, {}};
        const Symbol saved = names_.symbol();
        code.before.push_back(make.block(Let{saved, load(variable)}));
        undo.push_back(
            make.block(Store{variable, use(saved, variable.container.dtype), std::nullopt}));
      }
      const Memlet failed{names_.container(DType::Bool), {}};
      loop.body = without_failures(
          loop.body, {make.block(Store{failed, boolean(true), Op::Or}), make(Break{chunk_label})},
          names_);
      if (!loop.body) return nullptr;
      scatter.accumulators.push_back({failed.container, Op::Or});
      code.before.push_back(make.block(Allocate{failed.container, {}, Placement::Register}));
      code.before.push_back(make.block(Store{failed, boolean(false), std::nullopt}));
      code.after = {make(IfElse{load(failed), make.sequence(undo), make.sequence(code.after)})};
    }

    if (!settings_.decide("split scatters", *node)) return nullptr;
    const Value count = chunk_count(*node, scatter, work);

    const Expr trips = loop.end - loop.begin;
    const Expr width = sym::ceil_div(trips, chunks);
    const auto start_of = [&](Expr number) {
      const Symbol start = names_.symbol();
      const Value offset = apply(Op::Minimum, {index(number * width), index(trips)});
      code.in_chunk.push_back(make.block(Let{start, apply(Op::Maximum, {offset, index(0)})}));
      return loop.begin + start;
    };
    const Loop part{loop.index, start_of(chunk), start_of(Expr(chunk) + 1), loop.body};
    code.in_chunk.push_back(
        make_node(chunk_label, node->location, Sequence{{with_kind(*node, For{part})}}));
    const Loop outer{chunk, 0, chunks, make.sequence(std::move(code.in_chunk))};
    const Schedule schedule{.threaded_work = work, .uniform = false};
    std::vector<NodePtr> nodes = std::move(code.before);
    nodes.push_back(scatter.accumulators.empty()
                        ? make(Map{outer, schedule})
                        : make(Reduce{outer, scatter.accumulators, schedule}));
    std::ranges::copy(code.after, std::back_inserter(nodes));
    const IfElse choice{less(1, chunks), make.sequence(std::move(nodes)), make.sequence()};
    return make_node(label, node->location,
                     Sequence{{make.block(Let{chunks, count}), make(choice), node}});
  }

  ScatterFinder finder_;
  std::map<Container, Layout> layouts_;
  analysis::Reaches reaches_;
  std::set<NodeId> split_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr split_scatters(const Function& function, Names& names, const Settings& settings) {
  return ScatterSplitter(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
