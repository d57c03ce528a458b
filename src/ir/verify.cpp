#include "ir/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "ir/text.hpp"
#include "ir/verify/fault.hpp"
#include "ir/verify/forms.hpp"
#include "ir/verify/scope.hpp"
#include "ir/walk.hpp"
#include "support/overloaded.hpp"

namespace levada::ir {
namespace {

using namespace verification;

std::uint32_t number(Symbol symbol) { return static_cast<std::uint32_t>(symbol); }
std::uint32_t number(NodeId id) { return static_cast<std::uint32_t>(id); }

/// What the containers that receive these operands must hold.
std::vector<DType> result_types(const Return& exit) {
  std::vector<DType> types;
  for (const Operand& operand : exit.operands) {
    const Value* value = std::get_if<Value>(&operand);
    types.push_back(value != nullptr ? value->dtype() : DType::Reference);
  }
  return types;
}

struct Returns {
  std::optional<std::vector<DType>> types;  ///< Of the first, if the function returns at all.
  bool agree = true;
};

using Role = Scope::Role;

class FunctionVerifier {
 public:
  explicit FunctionVerifier(const Program& program)
      : program_(program), scope_(program.names.next_name) {}

  void verify(const Function& function) {
    if (&function == &program_.functions.front()) {
      for (const Form& form : program_.forms) forms_.push_back(operand_types(form));
    }
    for (const Parameter& parameter : function.parameters) {
      const auto* scalar = std::get_if<ScalarParameter>(&parameter.kind);
      expect(parameter.role != ir::Role::Routine || (scalar && scalar->dtype == DType::UInt64),
             "the routine {:?} must be a uint64 scalar", parameter.name);
      if (scalar != nullptr) {
        expect(scalar->dtype != DType::Reference, "a scalar parameter cannot be a reference");
        scope_.define(number(scalar->symbol), {Role::Symbol, scalar->dtype});
      }
    }
    for (const Parameter& parameter : function.parameters) {
      if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind)) {
        define(array->container, array->layout, Role::Borrowed);
      }
    }
    for (const auto& [first, second] : function.overlaps) {
      scope_.find(first);
      scope_.find(second);
    }
    for (const Value& precondition : function.preconditions) {
      check_condition(precondition);
      expect(!precondition->reads_memory, "a precondition reads memory");
    }
    check_body(function.body);
    expect(!falls_through(function.body), "control can reach the end of the function");
  }

  Returns returns;
  /// Their results can be checked only when every function's returns are known.
  std::vector<NodePtr> calls;

 private:
  void check(Expr expr) {
    for (Symbol symbol : expr.symbols()) scope_.find(number(symbol), true, DType::Int64);
  }
  void check(const std::vector<Expr>& exprs) {
    for (const Expr& expr : exprs) check(expr);
  }

  const Scope::Entry& check(const Memlet& memlet, std::optional<Op> combine = std::nullopt) {
    const std::uint32_t id = memlet.container.id;
    const Scope::Entry& entry = scope_.find(memlet.container);
    expect(memlet.subscripts.size() == entry.rank, "c{} has rank {}, but gets {} subscripts", id,
           entry.rank, memlet.subscripts.size());
    expect(!entry.combiner || entry.combiner == combine,
           "the accumulator c{} is touched other than by its combiner", id);
    check(memlet.subscripts);
    return entry;
  }

  void check_address(const Memlet& memlet) {
    expect(check(memlet).role != Role::Register, "the register c{} has no address",
           memlet.container.id);
  }

  void check_reference(const Memlet& memlet) {
    check(memlet);
    expect(memlet.container.dtype == DType::Reference, "c{} holds no references",
           memlet.container.id);
  }

  /// Tasklets are well typed by construction, so only the leaves can be wrong.
  void check(const Value& root) {
    for_each_value(root, [&](const Value& value) {
      if (const Index* whole = value.as<Index>()) check(whole->expr);
      if (const Use* used = value.as<Use>()) scope_.find(number(used->symbol), true, value.dtype());
      if (const Load* loaded = value.as<Load>()) check(loaded->source);
    });
  }

  void check_condition(const Value& condition) {
    expect(condition.dtype() == DType::Bool, "a condition is {}, not bool",
           name(condition.dtype()));
    check(condition);
  }

  void check(const Operand& operand) {
    match(
        operand, [&](const Value& value) { check(value); },
        [&](const Memlet& memlet) { check_address(memlet); });
  }

  void check(const Failure& failure) {
    expect(failure.values.size() <= kMostFailureValues, "a failure has more than {} values",
           kMostFailureValues);
    for (const Value& value : failure.values) check(value);
  }

  void check(const Schedule& schedule) {
    if (schedule.threaded_work) check_estimate(*schedule.threaded_work);
    expect(schedule.spread != Spread::Team || kernel_depth_ > 1, "a team needs a grid around it");
    expect(schedule.spread != Spread::Batch || kernel_depth_ == 1, "a kernel cannot hold a batch");
    expect(kernel_depth_ == 0 || !(schedule.vector || schedule.threaded_work),
           "a kernel has no schedule of the host's");
  }

  void check_estimate(const Value& work) {
    expect(work.dtype() == DType::Float64 && !work->reads_memory,
           "an estimate of work must be a float64 that reads no memory");
    check(work);
  }

  static void check_combiner(Op op, DType dtype) {
    expect(is_combiner(op) && result_type(op, std::array{dtype, dtype}),
           "{} cannot combine {} values", info(op).name, name(dtype));
  }

  void define(Container container, const Layout& layout, Role role) {
    expect(layout.shape.size() == layout.strides.size(), "c{} needs one stride for each extent",
           container.id);
    check(layout.shape);
    check(layout.strides);
    scope_.define(container.id, {role, container.dtype, layout.shape.size()});
  }

  void visit(const Block& block) {
    std::visit([&](const auto& sink) { visit(sink); }, block.sink);
  }

  void visit(const Let& let) {
    check(let.value);
    scope_.define(number(let.symbol), {Role::Symbol, let.value.dtype()});
  }

  void visit(const Store& store) {
    const DType dtype = store.target.container.dtype;
    check(store.target, store.combine);
    check(store.value);
    expect(store.value.dtype() == dtype, "{} is stored in a container of {}",
           name(store.value.dtype()), name(dtype));
    if (store.combine) check_combiner(*store.combine, dtype);
  }

  static void check_stack_size(const Allocate& sink) {
    constexpr std::int64_t kMostBytes = 1 << 30;
    expect(sink.container.dtype != DType::Reference, "references cannot be on the stack");
    std::int64_t bytes = size_in_bytes(sink.container.dtype);
    for (const Expr& extent : sink.layout.shape) {
      const std::int64_t count = *extent.as_constant();
      expect(-kMostBytes / bytes <= count && count <= kMostBytes / bytes,
             "a container on the stack cannot take more than {} GiB", kMostBytes >> 30);
      bytes *= std::max<std::int64_t>(std::abs(count), 1);
    }
  }

  void visit(const Allocate& sink) {
    const bool in_register = sink.placement == Placement::Register;
    expect(!in_register || sink.layout.shape.empty(), "a register must have rank 0");
    const auto is_constant = [](Expr extent) { return extent.as_constant().has_value(); };
    expect(
        sink.placement != Placement::Stack || std::ranges::all_of(sink.layout.shape, is_constant),
        "a container on the stack must have constant extents");
    if (sink.placement == Placement::Stack) check_stack_size(sink);
    define(sink.container, sink.layout, in_register ? Role::Register : Role::Held);
  }

  void visit(const Alias& sink) {
    check_address(sink.source);
    expect((sink.container.dtype == DType::Reference) ==
               (sink.source.container.dtype == DType::Reference),
           "an alias cannot turn references into numbers or back");
    define(sink.container, sink.layout, Role::Borrowed);
  }

  void visit(const Point& sink) {
    check_reference(sink.reference);
    check_address(sink.target);
  }

  void visit(const Open& sink) {
    check_reference(sink.reference);
    define(sink.container, sink.layout, Role::Held);
  }

  void visit(const Release& sink) {
    const Scope::Entry& entry = scope_.find(sink.container);
    expect(entry.role != Role::Borrowed, "c{} has no hold to release", sink.container.id);
    expect(!entry.combiner, "the accumulator c{} is released in its loop", sink.container.id);
  }

  void check_view(const View& view) {
    check_address(view.origin);
    for (const View::Axis& axis : view.axes) {
      expect(axis.step.size() == view.origin.subscripts.size(),
             "a view's step needs one entry for each subscript");
      check(axis.extent);
      check(axis.step);
    }
  }

  void visit(const Product& product) {
    for (const View* matrix : {&product.result, &product.left, &product.right}) {
      check_view(*matrix);
      expect(matrix->rank() == 2, "a product takes views of rank 2");
      expect(matrix->dtype() == product.result.dtype() && matrix->dtype() != DType::Reference,
             "a product takes matrices of one numeric dtype");
    }
  }

  void visit(const SparseProduct& product) {
    const auto& [result, starts, columns, blocks, right, block_columns, transposes, conjugates] =
        product;
    for (const View* view : {&result, &starts, &columns, &blocks, &right}) check_view(*view);
    check(block_columns);
    expect(result.rank() == 2 && right.rank() == 2 && starts.rank() == 1 && columns.rank() == 1 &&
               blocks.rank() == 3,
           "a sparse product takes matrices of rank 2, a pattern of rank 1 and blocks of rank 3");
    expect(starts.dtype() == columns.dtype() &&
               (starts.dtype() == DType::Int32 || starts.dtype() == DType::Int64),
           "a sparse pattern is all int32 or all int64");
    expect(right.dtype() == result.dtype() && result.dtype() != DType::Reference &&
               blocks.dtype() != DType::Reference,
           "a sparse product takes dense matrices of one numeric dtype, and blocks of numbers");
    expect(!conjugates || is_complex(blocks.dtype()), "only complex blocks have a conjugate");
    expect(kernel_depth_ == 0, "a kernel cannot hold a sparse product");
  }

  void visit(const Routine& routine) {
    check(routine.address);
    expect(routine.address.dtype() == DType::UInt64, "a routine's address must be a uint64");
    for (const Operand& argument : routine.arguments) check(argument);
    for (const std::uint32_t place : routine.written) {
      expect(place < routine.arguments.size() &&
                 std::holds_alternative<Memlet>(routine.arguments[place]),
             "a routine writes through argument {}, which is no pointer", place);
    }
    if (routine.result) {
      check(Memlet{*routine.result, {}}, std::nullopt);
      expect(routine.result->dtype != DType::Reference, "a routine cannot return a reference");
    }
  }

  void visit(const Transfer& sink) {
    const Scope::Entry& entry = scope_.find(sink.container);
    expect(entry.role != Role::Register || sink.container.dtype == DType::Reference,
           "the register c{} has no buffer", sink.container.id);
    expect(parallel_depth_ == 0, "a transfer cannot be in a map or a reduce");
    if (sink.need == Need::Element) check(Memlet{sink.container, sink.element});
    check(sink.count);
  }

  void visit(const Choose& sink) {
    check(Memlet{sink.verdict, {}});
    expect(sink.verdict.dtype == DType::Bool, "a verdict must be a bool");
    check_estimate(sink.work);
    check_estimate(sink.width);
    for (const auto* arrays : {&sink.read, &sink.written}) {
      for (Container array : *arrays)
        expect(scope_.find(array).role != Role::Register, "the register c{} has no buffer",
               array.id);
    }
  }

  void visit(const Call& call) {
    expect(call.function < program_.functions.size(), "there is no function f{}", call.function);
    const std::vector<Parameter>& parameters = program_.functions[call.function].parameters;
    expect(call.arguments.size() == parameters.size(), "f{} takes {} arguments, not {}",
           call.function, parameters.size(), call.arguments.size());
    for (std::size_t place = 0; place < parameters.size(); ++place) {
      check(call.arguments[place]);
      const Value* value = std::get_if<Value>(&call.arguments[place]);
      const Memlet* memlet = std::get_if<Memlet>(&call.arguments[place]);
      const bool suits = match(
          parameters[place].kind,
          [&](const ScalarParameter& scalar) { return value && value->dtype() == scalar.dtype; },
          [&](const ArrayParameter& array) {
            return memlet && memlet->container.dtype == array.container.dtype;
          });
      expect(suits, "argument {} does not have the type of its parameter", place);
    }
    for (Container result : call.results) check(Memlet{result, {}});
  }

  void visit(const Sequence& sequence) {
    const std::size_t outer = scope_.size();
    for (const NodePtr& child : sequence.nodes) check_node(child);
    scope_.shrink_to(outer);
  }

  void visit(const IfElse& branch) {
    check_condition(branch.condition);
    check_body(branch.then);
    check_body(branch.otherwise);
  }

  void visit(const Loop& loop) {
    check(loop.begin);
    check(loop.end);
    scope_.define(number(loop.index), {Role::Symbol, DType::Int64});
    check_body(loop.body);
    scope_.shrink_to(scope_.size() - 1);
  }

  void visit(const While& loop) { check_body(loop.body); }

  void check_search(const Schedule& schedule, const std::vector<Accumulator>& accumulators) {
    const auto is_register = [&](const Accumulator& accumulator) {
      return scope_.find(accumulator.container).role == Role::Register;
    };
    const bool starts_kernel = schedule.spread != Spread::None && kernel_depth_ == 1;
    expect(!starts_kernel || !schedule.searches || std::ranges::any_of(accumulators, is_register),
           "a kernel that searches needs an accumulator for what it finds");
  }

  void visit(const Map& loop) {
    check(loop.schedule);
    check_search(loop.schedule, {});
    visit(static_cast<const Loop&>(loop));
    if (loop.schedule.spread == Spread::Batch) check_batch(loop);
  }

  static void check_batch(const Loop& loop) {
    const std::vector<NodePtr>& body = nodes_of(loop.body);
    const Product* product = body.size() == 1 ? body[0]->as<Product>() : nullptr;
    expect(product != nullptr, "the body of a batch must be one product");
    for (const View* matrix : {&product->result, &product->left, &product->right}) {
      for (const Expr& subscript : matrix->origin.subscripts) {
        expect(sym::as_linear(subscript, loop.index).has_value(),
               "the matrices of a batch must be evenly spaced");
      }
    }
  }

  void visit(const Reduce& loop) {
    check(loop.schedule);
    expect(loop.schedule.spread != Spread::Batch, "a batch must be a map");
    check_search(loop.schedule, loop.accumulators);
    std::unordered_map<Scope::Entry*, std::optional<Op>> outer_combiners;
    for (const auto& [container, combiner] : loop.accumulators) {
      check_combiner(combiner, container.dtype);
      Scope::Entry& entry = scope_.find(container);
      expect(entry.role == Role::Register || kernel_depth_ > 0,
             "the accumulator c{} is not a register", container.id);
      check(Memlet{container, std::vector<Expr>(entry.rank)}, combiner);
      expect(outer_combiners.emplace(&entry, entry.combiner).second,
             "the accumulator c{} is listed twice", container.id);
      entry.combiner = combiner;
    }
    visit(static_cast<const Loop&>(loop));
    for (const auto& [entry, combiner] : outer_combiners) entry->combiner = combiner;
  }

  /// For each id, how many parallel loops lie around the inside of each enclosing node with it.
  using Targets = std::unordered_map<NodeId, std::vector<int>>;

  void check_jump(Targets& targets, NodeId target) const {
    const std::vector<int>& depths = targets[target];
    expect(!depths.empty(), "#{} is not an enclosing node that this jump can name", number(target));
    expect(depths.back() == parallel_depth_, "only a failure may leave a map or a reduce");
  }

  void visit(const Break& jump) { check_jump(break_targets_, jump.target); }
  void visit(const Continue& jump) { check_jump(continue_targets_, jump.target); }

  void visit(const Return& exit) {
    expect(parallel_depth_ == 0, "only a failure may leave a map or a reduce");
    expect(std::in_range<std::int32_t>(exit.form), "the form of a return must be below 2**31");
    for (const Operand& operand : exit.operands) check(operand);
    if (!forms_.empty()) check_against_form(exit, forms_);
    if (!returns.types) returns.types = result_types(exit);
    returns.agree &= returns.types == result_types(exit);
  }

  void visit(const Check& node) {
    check_condition(node.condition);
    check(node.failure);
  }

  void visit(const Raise& node) { check(node.failure); }

  void check_body(const NodePtr& body) {
    expect(body && body->as<Sequence>(), "a body must be a sequence");
    check_node(body);
  }

  void check_node(const NodePtr& node) {
    expect(node != nullptr, "a sequence holds a null node");
    const int parallel = is_parallel(*node) ? 1 : 0;
    const bool continues = is_loop(*node);
    const bool breaks = node->as<Sequence>() || (continues && !parallel);
    const int spread = parallel && node->schedule()->spread != Spread::None ? 1 : 0;
    parallel_depth_ += parallel;
    kernel_depth_ += spread;
    if (breaks) break_targets_[node->id].push_back(parallel_depth_);
    if (continues) continue_targets_[node->id].push_back(parallel_depth_);
    if (node->as<Call>()) calls.push_back(node);
    try {
      expect(number(node->id) < program_.names.next_node,
             "#{} is not below the program's next node id", number(node->id));
      expect(node->location.file < std::max<std::size_t>(program_.files.size(), 1),
             "the program lists no file {}", node->location.file);
      expect(kernel_depth_ == 0 || !(node->as<Call>() || node->as<Routine>() || node->as<Open>() ||
                                     node->as<Point>()),
             "a kernel can neither call the host nor use references");
      std::visit([&](const auto& kind) { visit(kind); }, node->kind);
    } catch (const sym::Overflow& overflow) {
      throw Fault{overflow.what(), node};
    } catch (Fault& fault) {
      if (!fault.node) fault.node = node;
      throw;
    }
    if (breaks) break_targets_[node->id].pop_back();
    if (continues) continue_targets_[node->id].pop_back();
    parallel_depth_ -= parallel;
    kernel_depth_ -= spread;
  }

  const Program& program_;
  Scope scope_;
  Targets break_targets_;
  Targets continue_targets_;
  std::vector<std::vector<OperandType>> forms_;  ///< Only the entry has any.
  int parallel_depth_ = 0;
  int kernel_depth_ = 0;
};

void check_results(const NodePtr& node, const Returns& callee) {
  const std::vector<Container>& results = node->as<Call>()->results;
  if (!callee.agree) throw Fault{"the callee's returns differ in their types", node};
  if (callee.types && !std::ranges::equal(results, *callee.types, {}, &Container::dtype)) {
    throw Fault{"the results do not have the types that the callee returns", node};
  }
}

std::string describe(const Fault& fault, const Program& program, std::size_t function) {
  std::string text =
      fmt::format("in f{} {:?}: {}", function, program.functions[function].name, fault.cause);
  if (!fault.node) return text;
  const Location location = fault.node->location;
  text += fmt::format(", at node #{}", number(fault.node->id));
  if (location.file < program.files.size()) {
    const std::string file = fmt::format("{:?}", program.files[location.file]);
    text += fmt::format(" ({}:{})", file.substr(1, file.size() - 2), location.line);
  }
  // Its children may be broken too, and its own line says enough.
  const NodePtr empty = make_node({}, {}, Sequence{});
  const std::string lines =
      to_string(map_children(fault.node, [&](const NodePtr&) { return empty; }));
  constexpr std::size_t kMostQuoted = 400;
  return text + ": " + lines.substr(0, std::min(lines.find('\n'), kMostQuoted));
}

}  // namespace

std::optional<std::string> find_fault(const Program& program) {
  if (program.functions.empty()) return "the program has no function";
  std::vector<Returns> returns;
  std::vector<std::vector<NodePtr>> calls;
  std::size_t function = 0;
  try {
    for (; function < program.functions.size(); ++function) {
      FunctionVerifier verifier(program);
      verifier.verify(program.functions[function]);
      returns.push_back(std::move(verifier.returns));
      calls.push_back(std::move(verifier.calls));
    }
    for (function = 0; function < calls.size(); ++function) {
      for (const NodePtr& call : calls[function])
        check_results(call, returns[call->as<Call>()->function]);
    }
  } catch (const Fault& fault) {
    return describe(fault, program, function);
  }
  return std::nullopt;
}

}  // namespace levada::ir
