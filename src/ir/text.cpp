#include "ir/text.hpp"

#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/json_format.hpp"
#include "ir/walk.hpp"
#include "support/overloaded.hpp"

namespace levada::ir {
namespace {

template <class Items, class Show>
std::string listed(const Items& items, Show show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + show(item);
  return text;
}

std::string show(Symbol symbol) { return fmt::format("s{}", static_cast<std::uint32_t>(symbol)); }
std::string show(Container container) { return fmt::format("c{}", container.id); }
std::string show(NodeId id) { return fmt::format("#{}", static_cast<std::uint32_t>(id)); }
std::string quoted(std::string_view text) { return fmt::format("{:?}", text); }

std::string show(const std::vector<Expr>& exprs) {
  return "[" + listed(exprs, [](Expr expr) { return sym::to_string(expr); }) + "]";
}

std::string show(Container container, const Layout& layout) {
  const std::string head = fmt::format("{}: {}", show(container), name(container.dtype));
  if (layout.shape.empty()) return head;
  return fmt::format("{}{} strides {}", head, show(layout.shape), show(layout.strides));
}

std::string show(const Constant& constant, DType dtype) {
  if (dtype == DType::Bool) return constant.bits != 0 ? "true" : "false";
  const double real = constant.number.real();
  std::string digits;
  if (is_complex(dtype)) {
    digits = fmt::format("{}, {}", real, constant.number.imag());
  } else if (is_float(dtype)) {
    digits =
        dtype == DType::Float32 ? fmt::to_string(static_cast<float>(real)) : fmt::to_string(real);
    if (digits.find_first_not_of("-0123456789") == std::string::npos) digits += ".0";
  } else {
    digits = is_signed(dtype) ? fmt::to_string(constant.bits)
                              : fmt::to_string(static_cast<std::uint64_t>(constant.bits));
  }
  return dtype == DType::Float64 ? digits : fmt::format("{}({})", name(dtype), digits);
}

std::string_view infix(Op op) {
  static const std::unordered_map<Op, std::string_view> kSigns{
      {Op::Add, "+"},    {Op::Subtract, "-"},  {Op::Multiply, "*"}, {Op::Divide, "/"},
      {Op::Equal, "=="}, {Op::NotEqual, "!="}, {Op::Less, "<"},     {Op::LessEqual, "<="},
      {Op::And, "&"},    {Op::Or, "|"},        {Op::Xor, "^"}};
  const auto found = kSigns.find(op);
  return found == kSigns.end() ? "" : found->second;
}

/// Prints one graph. A tasklet with several users is printed once, after `where`.
class GraphPrinter {
 public:
  std::string print(const Value& root) {
    std::vector<Value> tasklets;
    std::unordered_map<Value, int> users;
    for_each_value(root, [&](const Value& value) {
      const Tasklet* tasklet = value.as<Tasklet>();
      if (tasklet == nullptr || !users.emplace(value, 0).second) return;
      tasklets.push_back(value);
      for (const Value& operand : tasklet->operands) ++users[operand];
    });
    std::erase_if(tasklets, [&](const Value& value) { return users[value] < 2; });
    for (const Value& shared : tasklets) numbers_.emplace(shared, numbers_.size());
    spell(root);
    for (std::size_t number = 0; number < tasklets.size(); ++number) {
      text_ += fmt::format("{} %{} = ", number == 0 ? " where" : ";", number);
      spell(tasklets[number]);
    }
    return std::move(text_);
  }

 private:
  void spell(const Value& value) {
    match(
        value->kind, [&](const Constant& constant) { text_ += show(constant, value.dtype()); },
        [&](const Index& whole) { text_ += sym::to_string(whole.expr); },
        [&](const Use& used) { text_ += show(used.symbol); },
        [&](const Load& loaded) { text_ += to_string(loaded.source); },
        [&](const Tasklet& tasklet) { spell(tasklet, value.dtype()); });
  }

  void spell(const Tasklet& tasklet, DType dtype) {
    if (const std::string_view sign = infix(tasklet.op); !sign.empty()) {
      refer(tasklet.operands[0], tasklet.op);
      text_ += fmt::format(" {} ", sign);
      refer(tasklet.operands[1], tasklet.op);
      return;
    }
    text_ += info(tasklet.op).name;
    if (tasklet.op == Op::Cast || tasklet.op == Op::Bitcast)
      text_ += fmt::format("<{}>", name(dtype));
    const char* separator = "(";
    for (const Value& operand : tasklet.operands) {
      text_ += std::exchange(separator, ", ");
      refer(operand, tasklet.op);
    }
    text_ += ")";
  }

  void refer(const Value& operand, Op user) {
    if (const auto found = numbers_.find(operand); found != numbers_.end()) {
      text_ += fmt::format("%{}", found->second);
      return;
    }
    const Tasklet* tasklet = operand.as<Tasklet>();
    const auto expr = as_expr(operand);
    const bool compound = expr ? !expr->as_symbol() && !expr->as_constant() && !is_comparison(user)
                               : tasklet != nullptr && !infix(tasklet->op).empty();
    const bool bracketed = compound && !infix(user).empty();
    if (bracketed) text_ += "(";
    spell(operand);
    if (bracketed) text_ += ")";
  }

  std::unordered_map<Value, std::size_t> numbers_;
  std::string text_;
};

std::string show(const std::vector<Operand>& operands) {
  return listed(operands, [](const Operand& operand) {
    return match(
        operand, [](const Value& value) { return to_string(value); },
        [](const Memlet& memlet) { return "&" + to_string(memlet); });
  });
}

std::string show(const Failure& failure) {
  const std::string kind = quoted(failure.kind);
  std::string text = fmt::format("{}({}", kind.substr(1, kind.size() - 2), quoted(failure.message));
  for (const Value& value : failure.values) text += ", " + to_string(value);
  return text + ")";
}

std::string show(const Schedule& schedule) {
  std::string text = schedule.vector ? " vector" : "";
  if (schedule.threaded_work) text += schedule.uniform ? " threads" : " threads dynamic";
  if (schedule.spread != Spread::None)
    text += fmt::format(" {}", stored::spelling(stored::kSpreads, schedule.spread));
  if (schedule.searches) text += " search";
  if (schedule.abreast != 0) text += fmt::format(" {} abreast", schedule.abreast);
  return text;
}

std::string show(const Block& block) {
  return match(
      block.sink,
      [](const Let& let) {
        return fmt::format("let {}: {} = {}", show(let.symbol), name(let.value.dtype()),
                           to_string(let.value));
      },
      [](const Store& store) {
        std::string_view sign;
        if (store.combine)
          sign = infix(*store.combine).empty() ? info(*store.combine).name : infix(*store.combine);
        return fmt::format("{} {}= {}", to_string(store.target), sign, to_string(store.value));
      },
      [](const Allocate& sink) {
        return fmt::format(
            "{} {}{}", sink.placement == Placement::Register ? "register" : "allocate",
            show(sink.container, sink.layout), sink.placement == Placement::Stack ? " stack" : "");
      },
      [](const Alias& sink) {
        return fmt::format("alias {} at {}", show(sink.container, sink.layout),
                           to_string(sink.source));
      },
      [](const Point& sink) {
        return fmt::format("point {} at {}", to_string(sink.reference), to_string(sink.target));
      },
      [](const Open& sink) {
        return fmt::format("open {} from {}{}", show(sink.container, sink.layout),
                           to_string(sink.reference), sink.borrows ? " borrowed" : "");
      },
      [](const Release& sink) { return "release " + show(sink.container); },
      [](const Product& sink) {
        return fmt::format(
            "product {} {} {} @ {}{}", to_string(sink.result), sink.accumulates ? "+=" : "=",
            to_string(sink.left), to_string(sink.right),
            sink.implementation == ProductImplementation::Undecided
                ? ""
                : fmt::format(" {}",
                              stored::spelling(stored::kImplementations, sink.implementation)));
      },
      [](const SparseProduct& sink) {
        return fmt::format("sparse product {} = ({}, {}, {}, {} wide){}{} @ {}",
                           to_string(sink.result), to_string(sink.starts), to_string(sink.columns),
                           to_string(sink.blocks), sym::to_string(sink.block_columns),
                           sink.conjugates ? " conjugated" : "",
                           sink.transposes ? " transposed" : "", to_string(sink.right));
      },
      [](const Transfer& sink) {
        return fmt::format("transfer {} to {}, {}",
                           sink.need == Need::Element
                               ? to_string(Memlet{sink.container, sink.element})
                               : show(sink.container),
                           stored::spelling(stored::kSides, sink.side),
                           stored::spelling(stored::kNeeds, sink.need));
      },
      [](const Choose& sink) {
        const auto named = [](Container array) { return show(array); };
        return fmt::format("choose {} reading ({}) writing ({})", show(sink.verdict),
                           listed(sink.read, named), listed(sink.written, named));
      },
      [](const Routine& routine) {
        return fmt::format("routine {:?}({}){}", routine.name, show(routine.arguments),
                           routine.result ? " -> " + show(*routine.result) : "");
      },
      [](const Call& call) {
        const std::string results =
            listed(call.results, [](Container result) { return show(result); });
        return fmt::format("call f{}({}){}{}", call.function, show(call.arguments),
                           results.empty() ? "" : " -> ", results);
      });
}

class NodePrinter {
 public:
  explicit NodePrinter(const NodePtr& root) {
    for_each_node(root, [&](const NodePtr& node) {
      if (const auto* jump = node->as<Break>()) targets_.insert(jump->target);
      if (const auto* jump = node->as<Continue>()) targets_.insert(jump->target);
    });
  }

  /// A body needs no line of its own, unless something breaks from it.
  void print_body(const NodePtr& body, std::size_t depth) {
    if (body->as<Sequence>() == nullptr || targets_.contains(body->id)) return print(*body, depth);
    if (nodes_of(body).empty()) line(depth, "pass");
    for (const NodePtr& child : nodes_of(body)) print(*child, depth);
  }

  std::string text;

 private:
  void line(std::size_t depth, std::string_view content) {
    text.append(2 * depth, ' ').append(content).push_back('\n');
  }

  void print(const Node& node, std::size_t depth) {
    const auto header = [&](const std::string& content) {
      line(depth, content + (targets_.contains(node.id) ? " " + show(node.id) : "") + ":");
    };
    const auto counted = [&](std::string_view word, const Loop& loop, const std::string& details) {
      header(fmt::format("{} {} in [{}, {}){}", word, show(loop.index), sym::to_string(loop.begin),
                         sym::to_string(loop.end), details));
      print_body(loop.body, depth + 1);
    };
    match(
        node.kind,
        [&](const Sequence& sequence) {
          header("sequence");
          for (const NodePtr& child : sequence.nodes) print(*child, depth + 1);
        },
        [&](const Block& block) { line(depth, show(block)); },
        [&](const IfElse& branch) {
          header("if " + to_string(branch.condition));
          print_body(branch.then, depth + 1);
          const auto* otherwise = branch.otherwise->as<Sequence>();
          if (otherwise != nullptr && otherwise->nodes.empty()) return;
          line(depth, "else:");
          print_body(branch.otherwise, depth + 1);
        },
        [&](const For& loop) { counted("for", loop, ""); },
        [&](const While& loop) {
          header("while true");
          print_body(loop.body, depth + 1);
        },
        [&](const Map& loop) { counted("map", loop, show(loop.schedule)); },
        [&](const Reduce& loop) {
          const std::string into = listed(loop.accumulators, [](const Accumulator& accumulator) {
            return fmt::format("{} {}", info(accumulator.combiner).name,
                               show(accumulator.container));
          });
          counted("reduce", loop, fmt::format(" ({}){}", into, show(loop.schedule)));
        },
        [&](const Break& jump) { line(depth, "break " + show(jump.target)); },
        [&](const Continue& jump) { line(depth, "continue " + show(jump.target)); },
        [&](const Return& exit) {
          line(depth, fmt::format("return form {} ({})", exit.form, show(exit.operands)));
        },
        [&](const Check& check) {
          line(depth,
               fmt::format("check {} else {}", to_string(check.condition), show(check.failure)));
        },
        [&](const Raise& raise) { line(depth, "raise " + show(raise.failure)); });
  }

  std::unordered_set<NodeId> targets_;
};

std::string show(const NodePtr& body, std::size_t depth) {
  NodePrinter printer(body);
  printer.print_body(body, depth);
  return std::move(printer.text);
}

std::string show(const Parameter& parameter) {
  return match(
      parameter.kind,
      [](const ScalarParameter& scalar) {
        return fmt::format("{}: {}", show(scalar.symbol), name(scalar.dtype));
      },
      [](const ArrayParameter& array) {
        const char* reach = array.reach == Reach::Readable    ? " readable"
                            : array.reach == Reach::AsWritten ? " as written"
                                                              : "";
        return show(array.container, array.layout) + reach;
      });
}

}  // namespace

std::string to_string(const Value& value) { return GraphPrinter().print(value); }

std::string to_string(const Memlet& memlet) {
  return show(memlet.container) + (memlet.subscripts.empty() ? "" : show(memlet.subscripts));
}

std::string to_string(const View& view) {
  return fmt::format("{}{{{}}}", to_string(view.origin),
                     listed(view.axes, [](const View::Axis& axis) {
                       return sym::to_string(axis.extent) + " by " + show(axis.step);
                     }));
}

std::string to_string(const NodePtr& node) { return show(node, 0); }

std::string to_string(const Program& program) {
  std::string text;
  std::size_t number = 0;
  for (const Function& function : program.functions) {
    if (number != 0) text += "\n";
    text += fmt::format("function f{} {}:\n", number++, quoted(function.name));
    for (const Parameter& parameter : function.parameters) {
      text += fmt::format("  parameter {} {}\n", quoted(parameter.name), show(parameter));
    }
    for (const auto& [first, second] : function.overlaps) {
      text += fmt::format("  overlap {}, {}\n", show(first), show(second));
    }
    for (const Value& precondition : function.preconditions) {
      text += fmt::format("  require {}\n", to_string(precondition));
    }
    if (function.body) text += show(function.body, 1);
  }
  return text;
}

}  // namespace levada::ir
