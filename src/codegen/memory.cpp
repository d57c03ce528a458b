#include "codegen/memory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/aliasing.hpp"
#include "codegen/indices.hpp"
#include "codegen/values.hpp"
#include "ir/walk.hpp"

namespace levada::codegen {
namespace {

using ir::DType;
using ir::Op;

/// Past this size, the work on an array hides the cost of allocating it.
constexpr int kSmallArrayBytes = 2048;
/// Threads that others start may have small stacks.
constexpr std::size_t kMaxSmallArrays = 12;

std::string grouped(const std::string& text) {
  return text.find(' ') == std::string::npos ? text : "(" + text + ")";
}

/// The offset in units of the pointer's type.
std::string part_offset(Printer& printer, const ir::Memlet& memlet) {
  const std::string offset = print_offset(printer, memlet.container, memlet.subscripts);
  return ir::is_complex(memlet.container.dtype) ? "2L * " + grouped(offset) : offset;
}

void define(Printer& printer, ir::Container container, Storage storage) {
  printer.scopes.back().containers.insert_or_assign(container, std::move(storage));
}

void drop(Printer& printer, const Variable& hold) {
  printer.out.line("{}(runtime, &{});", printer.prelude.helper("drop"), printer.out.write(hold));
}

void require_writable(Printer& printer, ir::Container container) {
  const Storage& storage = printer.storage(container);
  if (storage.is_register) printer.out.write(storage.data.real);
}

void allocate_register(Printer& printer, ir::Container container) {
  if (container.dtype != DType::Reference) {
    define_register(printer, container, {container.dtype, "0", "0"});
    return;
  }
  const Variable hold = printer.out.hold();
  drop(printer, hold);
  define(printer, container,
         {.data = {printer.out.declare("r", "void*", "0")}, .is_register = true, .owner = hold});
}

void allocate_stack(Printer& printer, const ir::Allocate& sink) {
  const DType dtype = sink.container.dtype;
  const std::int64_t elements = sym::product(sink.layout.shape).as_constant().value();
  const Variable data = printer.out.variable("a", data_pointer_type(printer, sink.container));
  printer.out.line("{} {}[{}] __attribute__((aligned(64)));", storage_type(dtype), data.name,
                   std::max<std::int64_t>(elements, 1) * (ir::is_complex(dtype) ? 2 : 1));
  define(printer, sink.container, {.data = {data}, .strides = sink.layout.strides});
}

void allocate_heap(Printer& printer, const ir::Allocate& sink) {
  const DType dtype = sink.container.dtype;
  std::vector<std::string> extents;
  for (const ir::Expr& extent : sink.layout.shape) extents.push_back(print_index(printer, extent));
  const std::string list =
      extents.empty() ? "0" : fmt::format("(const long[]){{{}}}", fmt::join(extents, ", "));
  const std::string allocation =
      fmt::format("{}(runtime, {}, {:d}, {}, {})", printer.prelude.helper("allocate"),
                  ir::size_in_bytes(dtype), dtype == DType::Reference, extents.size(), list);
  const Variable hold = printer.out.hold();
  const std::string room =
      printer.often_small.contains(sink.container) ? printer.out.fresh_name("room") : "";
  if (room.empty()) {
    drop(printer, hold);
  } else {
    printer.out.line("{0} {1}[{2} / sizeof({0})] __attribute__((aligned(64)));",
                     storage_type(dtype), room, kSmallArrayBytes);
  }
  const Variable data = printer.out.declare("a", data_pointer_type(printer, sink.container),
                                            room.empty() ? allocation : room);
  if (!room.empty()) {
    printer.out.open(fmt::format("if ((double)({}) > {})", fmt::join(extents, ") * ("),
                                 kSmallArrayBytes / ir::size_in_bytes(dtype)));
    drop(printer, hold);
    printer.out.line("{} = {};", data.name, allocation);
  }
  printer.out.leave_if("!" + data.name, "LEVADA_OUT_OF_MEMORY");
  // The C compiler sees the pointer escape here, so it moves no access past the release.
  printer.out.line("{} = (levada_owner){};", hold.place, data.name);
  if (!room.empty()) printer.out.close();
  define(printer, sink.container, {.data = {data}, .owner = hold, .strides = sink.layout.strides});
}

}  // namespace

std::set<ir::Container> often_small_arrays(const ir::Function& function) {
  const analysis::Aliasing aliasing(function);
  std::multimap<int, ir::Container, std::greater<>> by_depth;
  std::set<ir::Container> mirrored;  // a device's copy hangs on a heap buffer
  const std::function<void(const ir::NodePtr&, int)> visit = [&](const ir::NodePtr& node,
                                                                 int depth) {
    const auto* sink = node->as<ir::Allocate>();
    if (sink && depth > 0 && sink->placement == ir::Placement::Heap &&
        !sink->layout.shape.empty() && sink->container.dtype != DType::Reference &&
        !aliasing.escapes(sink->container))
      by_depth.emplace(depth, sink->container);
    if (const auto* transfer = node->as<ir::Transfer>()) mirrored.insert(transfer->container);
    if (node->schedule() && node->schedule()->spread != ir::Spread::None) return;
    const bool is_loop = node->as_loop() || node->as<ir::While>();
    ir::for_each_child(
        *node, [&](const ir::NodePtr& child) { visit(child, is_loop ? depth + 1 : depth); });
  };
  visit(function.body, 0);
  std::set<ir::Container> chosen;
  for (const auto& [depth, array] : by_depth) {
    if (chosen.size() < kMaxSmallArrays && !mirrored.contains(array)) chosen.insert(array);
  }
  return chosen;
}

std::string print_offset(Printer& printer, ir::Container container,
                         const std::vector<ir::Expr>& subscripts) {
  const std::vector<ir::Expr>& strides = printer.storage(container).strides;
  std::vector<std::string> terms;
  for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
    if (subscripts[axis] == 0 || strides[axis] == 0) continue;
    std::string term = print_index(printer, subscripts[axis]);
    if (strides[axis] != 1) term = grouped(term) + " * " + name_index(printer, strides[axis]);
    terms.push_back(std::move(term));
  }
  return terms.empty() ? "0" : fmt::to_string(fmt::join(terms, " + "));
}

Scalar element(Printer& printer, const ir::Memlet& memlet) {
  const Storage& storage = printer.storage(memlet.container);
  const DType dtype = memlet.container.dtype;
  if (storage.is_register) return read_parts(printer, storage.data, dtype);
  const std::string data = printer.out.read(storage.data.real);
  const std::string offset = part_offset(printer, memlet);
  return {dtype, fmt::format("{}[{}]", data, offset), fmt::format("{}[{} + 1]", data, offset)};
}

std::string address_of(Printer& printer, const ir::Memlet& memlet) {
  const std::string data = printer.out.read(printer.storage(memlet.container).data.real);
  const std::string offset = part_offset(printer, memlet);
  return offset == "0" ? data : fmt::format("({} + {})", data, grouped(offset));
}

Reference reference_to(Printer& printer, const ir::Memlet& memlet) {
  const std::optional<Variable>& owner = printer.storage(memlet.container).owner;
  return {owner ? printer.out.read(*owner) : "0", address_of(printer, memlet)};
}

Reference reference_in(Printer& printer, const ir::Memlet& memlet) {
  const Storage& storage = printer.storage(memlet.container);
  if (storage.is_register) {
    return {printer.out.read(*storage.owner), printer.out.read(storage.data.real)};
  }
  const std::string place = element(printer, memlet).real;
  return {place + ".owner", place + ".address"};
}

void assign(Printer& printer, const Scalar& place, const Scalar& value) {
  printer.out.line("{} = {};", place.real, value.real);
  if (ir::is_complex(place.dtype)) printer.out.line("{} = {};", place.imag, value.imag);
}

void store(Printer& printer, const ir::Memlet& target, const Scalar& value) {
  require_writable(printer, target.container);
  assign(printer, element(printer, target), value);
}

void update(Printer& printer, const ir::Memlet& target, Op combiner, const Scalar& value) {
  Graph graph(printer);
  store(printer, target, graph.apply(combiner, {graph.load(target), value}));
}

void store_reference(Printer& printer, const ir::Memlet& target, const Reference& retained) {
  require_writable(printer, target.container);
  const Reference place = reference_in(printer, target);
  const std::string old = printer.out.declare("t", "levada_owner", place.owner).name;
  printer.out.line("{} = {};", place.owner, retained.owner);
  printer.out.line("{} = {};", place.address, retained.address);
  printer.out.line("runtime->release({});", old);
}

void define_register(Printer& printer, ir::Container container, const Scalar& initial) {
  define(printer, container, {.data = declare_parts(printer, "r", initial), .is_register = true});
}

std::string data_pointer_type(const Printer& printer, ir::Container container) {
  return pointer_type(container.dtype) + (printer.unaliased.contains(container) ? " restrict" : "");
}

void print(Printer& printer, const ir::Store& sink) {
  Graph graph(printer);
  if (!sink.combine) return store(printer, sink.target, graph.value(sink.value));
  // A scalar sum waits for its last update, and an addition takes less time than a fused one.
  const bool is_chain =
      printer.storage(sink.target.container).is_register && !printer.in_vector_loop;
  const ir::Tasklet* product = as_tasklet(sink.value, Op::Multiply);
  if (sink.combine != Op::Add || !product || !ir::is_float(sink.value.dtype()) || is_chain) {
    return update(printer, sink.target, *sink.combine, graph.value(sink.value));
  }
  std::vector<Scalar> operands;
  for (const ir::Value& factor : product->operands) operands.push_back(graph.value(factor));
  operands.push_back(graph.load(sink.target));
  store(printer, sink.target, graph.apply(Op::MultiplyAdd, operands));
}

void print(Printer& printer, const ir::Allocate& sink) {
  if (sink.placement == ir::Placement::Register) {
    allocate_register(printer, sink.container);
  } else if (sink.placement == ir::Placement::Stack && sink.container.dtype != DType::Reference) {
    allocate_stack(printer, sink);
  } else {
    // Only a heap buffer releases the references in it.
    allocate_heap(printer, sink);
  }
}

void print(Printer& printer, const ir::Alias& sink) {
  const std::string_view space = printer.storage(sink.source.container).space;
  const std::string type = fmt::format("{}{}", space, pointer_type(sink.container.dtype));
  const std::string start = fmt::format("({}){}", type, address_of(printer, sink.source));
  define(printer, sink.container,
         {.data = {printer.out.declare("a", type, start)},
          .owner = printer.storage(sink.source.container).owner,
          .borrows_owner = true,
          .strides = sink.layout.strides,
          .space = space});
}

void print(Printer& printer, const ir::Point& sink) {
  const Reference target = reference_to(printer, sink.target);
  printer.out.line("runtime->retain({});", target.owner);
  store_reference(printer, sink.reference, target);
}

void print(Printer& printer, const ir::Open& sink) {
  const Reference source = reference_in(printer, sink.reference);
  const Variable hold =
      sink.borrows ? printer.out.declare("t", "levada_owner", source.owner) : printer.out.hold();
  if (!sink.borrows) {
    drop(printer, hold);
    printer.out.line("runtime->retain({} = {});", hold.place, source.owner);
  }
  define(printer, sink.container,
         {.data = {printer.out.declare("a", pointer_type(sink.container.dtype), source.address)},
          .owner = hold,
          .borrows_owner = sink.borrows,
          .strides = sink.layout.strides});
}

void print(Printer& printer, const ir::Release& sink) {
  const Storage& storage = printer.storage(sink.container);
  if (!storage.owner || storage.borrows_owner) return;
  const auto release = [&] { drop(printer, *storage.owner); };
  if (!printer.often_small.contains(sink.container)) return release();
  printer.block(fmt::format("if ({})", printer.out.read(*storage.owner)), release);
}

}  // namespace levada::codegen
