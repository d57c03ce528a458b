#include "ir/drawing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "ir/dot_writer.hpp"
#include "ir/drawing/priorities.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"

namespace levada::ir {
namespace {

using namespace drawing;

using Id = DotWriter::Id;
using Label = DotWriter::Label;
using Shape = DotWriter::Shape;
using Box = DotWriter::Box;

/// The most lines of a note, arrays beside a summary, or operands of a call.
constexpr std::size_t kLongestList = 6;
/// A larger graph is always drawn as one tasklet.
constexpr std::size_t kMostValuesInStatement = 60;

/// The node's own line of the text form.
std::string heading(const NodePtr& node) {
  if (node->as<Sequence>()) return "sequence";
  const std::string text = to_string(
      map_children(node, [](const NodePtr& body) { return with_kind(*body, Sequence{}); }));
  return text.substr(0, text.find('\n') - (has_body(*node) ? 1 : 0));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Label shortened(Label lines) {
  if (lines.size() <= kLongestList) return lines;
  const std::size_t rest = lines.size() - kLongestList + 1;
  lines.resize(kLongestList);
  lines.back() = fmt::format("and {} more", rest);
  return lines;
}

/// What some code does, in short.
struct Digest {
  std::map<Container, std::set<std::string>> reads;  ///< With their subscripts, for one graph.
  std::set<Container> writes;
  std::map<std::string_view, std::size_t> operations;
  std::size_t values = 0;
  std::size_t statements = 0;
  std::size_t loops = 0;

  void add(const Value& root, bool with_subscripts) {
    for_each_value(root, [&](const Value& value) {
      ++values;
      if (const auto* tasklet = value.as<Tasklet>()) ++operations[info(tasklet->op).name];
      const auto* loaded = value.as<Load>();
      if (loaded == nullptr) return;
      if (with_subscripts) {
        reads[loaded->source.container].insert(subscripts_of(loaded->source));
      } else if (!loaded->source.subscripts.empty()) {
        reads[loaded->source.container];
      }
    });
  }

  void add(const NodePtr& root) {
    for_each_node(root, [&](const NodePtr& node) {
      if (is_loop(*node)) ++loops;
      if (!has_body(*node)) ++statements;
      for_each_operand(*node, [&](const Value& value) { add(value, false); });
      if (const auto* store = node->as<Store>(); store && !store->target.subscripts.empty())
        writes.insert(store->target.container);
      if (const auto* product = node->as<Product>()) {
        reads[product->left.origin.container];
        reads[product->right.origin.container];
        writes.insert(product->result.origin.container);
      }
      if (const auto* sparse = node->as<SparseProduct>()) {
        for (const View* view :
             {&sparse->starts, &sparse->columns, &sparse->blocks, &sparse->right})
          reads[view->origin.container];
        writes.insert(sparse->result.origin.container);
      }
    });
  }

  static std::string subscripts_of(const Memlet& memlet) {
    const std::string text = to_string(memlet);
    return memlet.subscripts.empty() ? "" : text.substr(text.find('['));
  }
};

/// Draws the first `steps` of the priorities. Control runs from the top down.
class Painter {
 public:
  Painter(const Program& program, const Priorities& priorities, std::size_t steps)
      : program_(program), priorities_(priorities), steps_(steps) {
    std::size_t left_out = 0;
    for (const Function& function : program.functions) {
      if (is_shown(function.body)) {
        draw_function(function);
      } else {
        ++left_out;
      }
    }
    if (left_out != 0) shape(Shape::Summary, {counted(left_out, "more function")});
  }

  bool fits() const { return dot_.size() <= kMostShapes; }
  std::string finish() const {
    return dot_.finish(is_summarized_ ? "Dashed shapes summarize parts that are too large to draw."
                                      : "");
  }

 private:
  /// A shape, and the number of rows that its inputs and it take up.
  struct Drawn {
    Id id;
    std::size_t rows = 1;
  };

  bool is_shown(const NodePtr& node) const { return priorities_.shown_at(node) < steps_; }

  Drawn shape(Shape kind, const Label& label) {
    is_summarized_ |= kind == Shape::Summary;
    return {dot_.shape(kind, label)};
  }

  void flow(Drawn from, Drawn& to, std::string_view label = {}) {
    dot_.flow(from.id, to.id, label);
    to.rows = std::max(to.rows, from.rows + 1);
  }

  /// Makes `end` and its inputs follow all that was drawn before.
  void append(Drawn end) {
    if (last_) dot_.order(*last_, end.id, end.rows);
    last_ = end.id;
  }

  std::string name_of(Container container) const {
    const std::string name = to_string(Memlet{container, {}});
    const auto found = parameters_.find(container);
    return found == parameters_.end() ? name : fmt::format("{}: {}", name, found->second);
  }

  Drawn access(Container container) { return shape(Shape::Array, {name_of(container)}); }

  void draw_function(const Function& function) {
    parameters_.clear();
    for (const Parameter& parameter : function.parameters) {
      if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind))
        parameters_[array->container] = parameter.name;
    }
    const auto number = &function - program_.functions.data();
    dot_.open(Box::Function, {fmt::format("function f{}: {}", number, function.name)});
    draw_body(function.body, 0);
    dot_.close();
  }

  void draw_body(const NodePtr& body, std::size_t depth) {
    const std::vector<NodePtr>& nodes = nodes_of(body);
    if (nodes.empty()) append(shape(Shape::Scalar, {"pass"}));
    const auto is_hidden = [&](const NodePtr& node) {
      return !is_shown(node) || (has_body(*node) && depth >= kDeepestNesting);
    };
    for (auto next = nodes.begin(); next != nodes.end() && fits();) {
      const auto first = next;
      const auto take = [&](const auto& belongs) {
        next = std::find_if_not(first, nodes.end(), belongs);
        return std::span(first, next);
      };
      if (is_hidden(*first)) {
        draw_summary(take(is_hidden));
      } else if (is_note(**first)) {
        draw_notes(take([&](const NodePtr& node) { return is_note(*node) && is_shown(node); }));
      } else {
        draw_node(*next++, depth);
      }
    }
  }

  void draw_notes(std::span<const NodePtr> nodes) {
    Label lines(nodes.size());
    for (std::size_t n = 0; n < std::min(nodes.size(), kLongestList); ++n)
      lines[n] = heading(nodes[n]);
    append(shape(Shape::Note, shortened(std::move(lines))));
  }

  void draw_summary(std::span<const NodePtr> nodes) {
    Digest digest;
    for (const NodePtr& node : nodes) digest.add(node);
    const std::string loops = digest.loops == 0 ? "" : ", " + counted(digest.loops, "loop");
    Drawn summary = shape(Shape::Summary, {counted(digest.statements, "statement") + loops});
    // One shape lists the arrays on each side, which leaves more room for structure.
    Label read;
    Label written;
    for (const auto& [container, subscripts] : digest.reads) read.push_back(name_of(container));
    for (const Container container : digest.writes) written.push_back(name_of(container));
    if (!read.empty()) flow(shape(Shape::Array, shortened(std::move(read))), summary);
    if (written.empty()) return append(summary);
    Drawn end = shape(Shape::Array, shortened(std::move(written)));
    flow(summary, end);
    append(end);
  }

  std::string place_of(const Node& node) const {
    const auto [file, line, site] = node.location;
    const std::string id = fmt::format("#{}", static_cast<std::uint32_t>(node.id));
    if (line == 0 || file >= program_.files.size()) return id;
    const std::string& path = program_.files[file];
    return fmt::format("{} · {}:{}", id, path.substr(path.find_last_of('/') + 1), line);
  }

  void open_region(const Node& node) {
    Label label = shortened(priorities_.captions.at(node.id));
    if (const std::size_t copies = priorities_.copies_of(node.id); copies > 1)
      label.push_back(fmt::format("in any of the {} nodes with this id", copies));
    const auto id = static_cast<std::uint32_t>(node.id);
    dot_.open(Box::Region, label, fmt::format("node{}_{}", id, drawn_copies_[node.id]++));
  }

  void draw_node(const NodePtr& node, std::size_t depth) {
    const bool is_region = priorities_.is_region(node);
    if (is_region) open_region(*node);
    if (has_body(*node)) {
      dot_.open(node->schedule() ? Box::Parallel : Box::Ordered, title_of(node));
      draw_bodies(node, depth + 1);
      dot_.close();
    } else {
      append(draw_statement(node));
    }
    if (is_region) dot_.close();
  }

  /// A schedule has a line of its own, so that long bounds do not push it out of sight.
  Label title_of(const NodePtr& node) const {
    if (!node->schedule()) return {heading(node), place_of(*node)};
    const std::string plain = heading(with_schedule(node, {}));
    const std::string schedule = heading(node).substr(plain.size());
    return {plain, place_of(*node) + (schedule.empty() ? "" : " ·" + schedule)};
  }

  void draw_bodies(const NodePtr& node, std::size_t depth) {
    if (node->as<Sequence>()) return draw_body(node, depth);
    const auto* branch = node->as<IfElse>();
    if (branch == nullptr)
      return for_each_child(*node, [&](const NodePtr& body) { draw_body(body, depth); });
    if (nodes_of(branch->otherwise).empty()) return draw_body(branch->then, depth);
    // One under the other, since a page scrolls down more easily than sideways.
    for (const auto& [word, body] :
         {std::pair{"then", branch->then}, {"else", branch->otherwise}}) {
      dot_.open(Box::Ordered, {word});
      draw_body(body, depth);
      dot_.close();
    }
  }

  Drawn draw_statement(const NodePtr& node) {
    if (const auto* let = node->as<Let>()) {
      const auto [source, label] = draw_graph(node, let->value);
      Drawn end = shape(Shape::Scalar, {to_string(use(let->symbol, let->value.dtype()))});
      flow(source, end, label);
      return end;
    }
    if (const auto* store = node->as<Store>()) {
      const auto [source, label] = draw_graph(node, store->value);
      const std::string combiner =
          store->combine ? fmt::format(" ({})", info(*store->combine).name) : "";
      const std::string target = Digest::subscripts_of(store->target) + combiner;
      Drawn end = access(store->target.container);
      if (label.empty()) {
        flow(source, end, target);
        return end;
      }
      Drawn copy = shape(Shape::Tasklet, {"copy"});
      flow(source, copy, label);
      flow(copy, end, target);
      return end;
    }
    if (const auto* product = node->as<Product>()) return draw_product(*node, *product);
    if (const auto* product = node->as<SparseProduct>()) return draw_product(*node, *product);
    if (const auto* routine = node->as<Routine>()) {
      const std::string name = routine->name.substr(routine->name.find_last_of(":/") + 1);
      return draw_call({name, place_of(*node)}, routine->arguments, routine->written);
    }
    if (const auto* call = node->as<Call>())
      return draw_call({heading(node), place_of(*node)}, call->arguments, {});
    if (node->as<Transfer>()) return shape(Shape::Library, {heading(node), place_of(*node)});
    return shape(Shape::Exit, {heading(node)});
  }

  static std::string extents(const View& view) {
    Label texts;
    for (const Expr& extent : view.shape()) texts.push_back(sym::to_string(extent));
    return fmt::format("({})", fmt::join(texts, ", "));
  }

  Drawn draw_product(const Node& node, const SparseProduct& product) {
    const std::string title =
        fmt::format("sparse product a{}{} @ b", product.conjugates ? ".conj()" : "",
                    product.transposes ? ".T" : "");
    Drawn library = shape(Shape::Library, {title, place_of(node)});
    flow(access(product.starts.origin.container), library, "starts " + extents(product.starts));
    flow(access(product.columns.origin.container), library, "columns " + extents(product.columns));
    flow(access(product.blocks.origin.container), library, "blocks " + extents(product.blocks));
    flow(access(product.right.origin.container), library, "b " + extents(product.right));
    Drawn end = access(product.result.origin.container);
    flow(library, end, extents(product.result));
    return end;
  }

  Drawn draw_product(const Node& node, const Product& product) {
    Drawn library = shape(Shape::Library, {"matrix product a @ b", place_of(node)});
    flow(access(product.left.origin.container), library, "a " + extents(product.left));
    flow(access(product.right.origin.container), library, "b " + extents(product.right));
    Drawn end = access(product.result.origin.container);
    flow(library, end, extents(product.result) + (product.accumulates ? " (add)" : ""));
    return end;
  }

  Drawn draw_call(const Label& label, const std::vector<Operand>& arguments,
                  const std::vector<std::uint32_t>& written) {
    Label inputs;
    Label outputs;
    for (std::uint32_t n = 0; n < arguments.size(); ++n) {
      if (const auto* memlet = std::get_if<Memlet>(&arguments[n]))
        (std::ranges::count(written, n) == 0 ? inputs : outputs)
            .push_back(name_of(memlet->container));
    }
    Drawn library = shape(Shape::Library, label);
    if (!inputs.empty()) flow(shape(Shape::Array, shortened(std::move(inputs))), library);
    if (outputs.empty()) return library;
    Drawn end = shape(Shape::Array, shortened(std::move(outputs)));
    flow(library, end);
    return end;
  }

  /// The shape that gives a value, and the subscripts for the arrow that takes it from there.
  using Source = std::pair<Drawn, std::string>;

  Source draw_graph(const NodePtr& node, const Value& root) {
    Digest digest;
    digest.add(root, true);
    const bool has_room =
        priorities_.detailed_at(node) < steps_ && digest.values <= kMostValuesInStatement;
    return has_room || digest.values <= 3 ? draw_values(root) : draw_as_one_tasklet(digest);
  }

  /// Literals and symbols are written in the tasklets that use them.
  Source draw_values(const Value& root) {
    std::unordered_map<Value, Source> sources;
    for_each_value(root, [&](const Value& value) {
      if (sources.contains(value)) return;
      if (const auto* loaded = value.as<Load>()) {
        sources[value] = {access(loaded->source.container), Digest::subscripts_of(loaded->source)};
      } else if (const auto* tasklet = value.as<Tasklet>()) {
        sources[value] = {draw_tasklet(*tasklet, value.dtype(), sources), ""};
      }
    });
    const auto found = sources.find(root);
    return found != sources.end() ? found->second
                                  : Source{shape(Shape::Scalar, {to_string(root)}), ""};
  }

  Drawn draw_tasklet(const Tasklet& tasklet, DType dtype,
                     const std::unordered_map<Value, Source>& sources) {
    const auto has_arrow = [&](const Value& operand) { return sources.contains(operand); };
    const auto arrows = std::ranges::count_if(tasklet.operands, has_arrow);
    // Where the order of the operands matters, letters say which arrow is which.
    const bool is_lettered = arrows > 1 && !is_combiner(tasklet.op);
    Label operands;
    for (const Value& operand : tasklet.operands) {
      const std::string letter(1, static_cast<char>('a' + operands.size()));
      const std::string mark = is_lettered ? letter : "•";
      operands.push_back(has_arrow(operand) ? mark : to_string(operand));
    }
    std::string label(info(tasklet.op).name);
    if (tasklet.op == Op::Cast || tasklet.op == Op::Bitcast)
      label += fmt::format("<{}>", name(dtype));
    if (is_lettered || arrows < std::ssize(operands))
      label += fmt::format("({})", fmt::join(operands, ", "));
    Drawn drawn = shape(Shape::Tasklet, {label});
    for (std::size_t n = 0; n < operands.size(); ++n) {
      if (!has_arrow(tasklet.operands[n])) continue;
      const auto& [source, subscripts] = sources.at(tasklet.operands[n]);
      flow(source, drawn, is_lettered ? operands[n] + " " + subscripts : subscripts);
    }
    return drawn;
  }

  Source draw_as_one_tasklet(const Digest& digest) {
    Label operations;
    for (const auto& [name, count] : digest.operations)
      operations.push_back(fmt::format("{} × {}", count, name));
    Drawn tasklet = shape(Shape::Summary, shortened(std::move(operations)));
    std::size_t drawn = 0;
    for (const auto& [container, subscripts] : digest.reads) {
      if (++drawn == kLongestList && digest.reads.size() > kLongestList) {
        flow(shape(Shape::Array, {fmt::format("{} more", digest.reads.size() - drawn + 1)}),
             tasklet);
        break;
      }
      flow(access(container), tasklet,
           subscripts.size() == 1 ? *subscripts.begin() : counted(subscripts.size(), "element"));
    }
    return {tasklet, ""};
  }

  const Program& program_;
  const Priorities& priorities_;
  std::size_t steps_;
  DotWriter dot_;
  std::optional<Id> last_;
  std::map<Container, std::string> parameters_;
  std::map<NodeId, std::size_t> drawn_copies_;
  bool is_summarized_ = false;
};

}  // namespace

std::string to_dot(const Program& program, const std::vector<Highlight>& highlights) {
  const Priorities priorities(program, highlights);
  if (const Painter whole(program, priorities, priorities.steps()); whole.fits())
    return whole.finish();
  std::size_t fitting = 0;
  for (std::size_t too_many = priorities.steps(); too_many - fitting > 1;) {
    const std::size_t middle = (fitting + too_many) / 2;
    (Painter(program, priorities, middle).fits() ? fitting : too_many) = middle;
  }
  return Painter(program, priorities, fitting).finish();
}

}  // namespace levada::ir
