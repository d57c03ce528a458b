#include "targets/gpu/emit/host.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/effects.hpp"
#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "codegen/values.hpp"
#include "ir/walk.hpp"
#include "support/hash.hpp"
#include "targets/cpu/emit.hpp"
#include "targets/gpu/emit/words.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using codegen::Graph;
using codegen::Printer;

/// A compound literal. C has no empty one.
std::string array_of(std::string_view type, const std::vector<std::string>& items) {
  return items.empty() ? "0" : fmt::format("(const {}[]){{{}}}", type, fmt::join(items, ", "));
}

std::string braced(const codegen::Reference& reference) {
  return fmt::format("{{{}, {}}}", reference.owner, reference.address);
}

codegen::Reference start_of(Printer& printer, Container container) {
  const codegen::Storage& storage = printer.storage(container);
  if (storage.is_register) return reference_in(printer, {container, {}});
  return reference_to(printer, {container, std::vector<Expr>(storage.strides.size())});
}

/// The matrices of `view`, whose origin moves evenly with the index of `batches`, if that is given.
std::string stack_of(Printer& printer, View view, const Loop* batches) {
  std::vector<Expr> step(view.origin.subscripts.size());
  for (std::size_t axis = 0; batches && axis < step.size(); ++axis) {
    Expr& subscript = view.origin.subscripts[axis];
    step[axis] = as_linear(subscript, batches->index).value().slope;
    subscript = substitute(subscript, {{batches->index, batches->begin}});
  }
  std::vector<std::string> fields = {braced(reference_to(printer, view.origin)),
                                     print_offset(printer, view.origin.container, step)};
  for (const View::Axis& axis : view.axes)
    fields.push_back(print_offset(printer, view.origin.container, axis.step));
  return fmt::format("{{{}}}", fmt::join(fields, ", "));
}

void emit_products(Printer& printer, const Product& product, const Loop* batches) {
  std::vector<std::string> sizes;
  for (const Expr& size :
       {batches ? batches->end - batches->begin : 1, product.result.axes[0].extent,
        product.result.axes[1].extent, product.left.axes[1].extent})
    sizes.push_back(print_index(printer, size));
  std::vector<std::string> stacks;
  for (const View* view : {&product.result, &product.left, &product.right})
    stacks.push_back(stack_of(printer, *view, batches));
  printer.out.call_or_leave(fmt::format("runtime->device->product(runtime, {}, {}, {})",
                                        cpu::product_type(product), fmt::join(sizes, ", "),
                                        array_of("levada_stack", stacks)));
}

/// The two vectors, if all that `nest` does is to sum their products in float64.
std::vector<View> factors_of_dot(const Node& nest) {
  const Reduce* loop = nest.as<Reduce>();
  const Store* store =
      loop && nodes_of(loop->body).size() == 1 ? nodes_of(loop->body)[0]->as<Store>() : nullptr;
  const Tasklet* product =
      store && store->combine == Op::Add ? as_tasklet(store->value, Op::Multiply) : nullptr;
  if (!product || store->value.dtype() != DType::Float64 || !store->target.subscripts.empty())
    return {};
  std::vector<View> vectors;
  for (const Value& factor : product->operands) {
    const Load* read = factor.as<Load>();
    if (!read || read->source.subscripts.empty()) return {};
    View& vector =
        vectors.emplace_back(View{{read->source.container, {}}, {{loop->end - loop->begin, {}}}});
    for (const Expr& subscript : read->source.subscripts) {
      const auto linear = as_linear(subscript, loop->index);
      if (!linear) return {};
      vector.origin.subscripts.push_back(linear->slope * loop->begin + linear->rest);
      vector.axes[0].step.push_back(linear->slope);
    }
  }
  return vectors;
}

/// A size past this fails to be allocated, and does not wrap.
std::string scratch_bytes(Printer& printer, const Scratch& scratch) {
  constexpr std::int64_t kTooMany = std::int64_t{1} << 46;
  const Value fits = apply(Op::Less, {scratch.rough_bytes, floating(kTooMany, DType::Float64)});
  return Graph(printer)
      .value(apply(Op::Select, {fits, index(scratch.bytes), index(kTooMany)}))
      .real;
}

std::string declare_kernel(Printer& printer, const Kernel& kernel, std::size_t words,
                           int partial_words) {
  const std::string name = printer.out.fresh_name("kernel");
  printer.out.line("static const levada_kernel {} = {{", name);
  for (std::string_view rest = kernel.source; !rest.empty();
       rest.remove_prefix(rest.find('\n') + 1))
    printer.out.line("  {:?}", rest.substr(0, rest.find('\n') + 1));
  printer.out.line("  , \"{}\", {}, {}, {}, {}, {}}};", digest({kernel.source}), kernel.flags,
                   kernel.arrays.size(), words, partial_words, printer.failures.size());
  std::ranges::copy(kernel.failures, std::back_inserter(printer.failures));
  return name;
}

void emit_own_kernel(Printer& printer, const Kernel& kernel) {
  codegen::Writer& out = printer.out;
  std::vector<std::string> arrays;
  for (Container array : kernel.arrays) arrays.push_back(braced(start_of(printer, array)));
  std::vector<std::string> words;
  for (const Value& scalar : kernel.scalars)
    std::ranges::copy(to_words(printer, Graph(printer).value(scalar)), std::back_inserter(words));
  std::vector<std::string> items;
  for (const Expr& count : kernel.items) items.push_back(print_index(printer, count));
  int partial_words = 0;
  for (const Accumulator& result : kernel.results)
    partial_words += word_count(result.container.dtype);

  const std::string name = declare_kernel(printer, kernel, words.size(), partial_words);
  const std::string trips = print_index(printer, kernel.team_trips);
  const std::string for_team = scratch_bytes(printer, kernel.for_team);
  out.line("const levada_extent extent = {{{}, {{{}}}, {}, {}, {}}};", items.size(),
           fmt::join(items, ", "), trips, for_team, scratch_bytes(printer, kernel.for_lane));
  out.line("const long* partials;");
  out.line(
      "int blocks = runtime->device->launch(runtime, &{}, &extent, {}, {}, &partials, failure);",
      name, array_of("levada_reference", arrays), array_of("long", words));
  out.leave_if("blocks < 0", "blocks");
  if (kernel.results.empty()) return;
  printer.block(fmt::format("for (; blocks > 0; --blocks, partials += {})", partial_words), [&] {
    int first = 0;
    for (const auto& [container, combiner] : kernel.results) {
      update(printer, {container, {}}, combiner,
             from_words(printer, container.dtype,
                        [&](int part) { return fmt::format("partials[{}]", first + part); }));
      first += word_count(container.dtype);
    }
  });
}

}  // namespace

void admit_arguments(Printer& printer, const Function& entry) {
  const std::vector<Container> written = analysis::written_parameters(printer.program);
  for (const Parameter& parameter : entry.parameters) {
    const auto* array = std::get_if<ArrayParameter>(&parameter.kind);
    if (!array) continue;
    std::vector<std::string> layout;
    for (const auto* numbers : {&array->layout.shape, &array->layout.strides}) {
      for (const Expr& number : *numbers) layout.push_back(print_index(printer, number));
    }
    printer.out.call_or_leave(
        fmt::format("runtime->device->admit(runtime, (levada_reference){}, {}, {}, {}, {})",
                    braced(start_of(printer, array->container)),
                    size_in_bytes(array->container.dtype), array->layout.shape.size(),
                    array_of("long", layout), std::ranges::count(written, array->container)));
  }
}

void emit_transfer(Printer& printer, const Transfer& transfer) {
  constexpr std::array kNeeds{"ELEMENT", "READ", "UPDATE", "REPLACE", "RESERVE"};
  const bool is_element = transfer.need == Need::Element;
  const codegen::Reference place =
      is_element ? reference_to(printer, {transfer.container, transfer.element})
                 : start_of(printer, transfer.container);
  const std::string bytes = print_index(
      printer, (is_element ? 1 : transfer.count) * size_in_bytes(transfer.container.dtype));
  printer.out.call_or_leave(
      fmt::format("runtime->device->transfer(runtime, {:d}, LEVADA_{}, (levada_reference){}, {})",
                  transfer.side == Side::Device, kNeeds.at(static_cast<std::size_t>(transfer.need)),
                  braced(place), bytes));
}

void emit_choice(Printer& printer, const Choose& choose) {
  std::vector<std::string> owners;
  for (const auto* arrays : {&choose.read, &choose.written}) {
    for (Container array : *arrays) owners.push_back(start_of(printer, array).owner);
  }
  Graph graph(printer);
  const std::string work = graph.value(choose.work).real;
  const std::string verdict =
      printer.out
          .declare("t", "int",
                   fmt::format("runtime->device->prefers(runtime, {}, {}, {}, {}, {})", work,
                               graph.value(choose.width).real, choose.read.size(),
                               choose.written.size(), array_of("levada_owner", owners)))
          .name;
  printer.out.leave_if(verdict + " < 0", verdict);
  store(printer, {choose.verdict, {}}, {DType::Bool, verdict});
}

void emit_launch(Printer& printer, const Node& nest, const Kernel& kernel) {
  printer.block("", [&] {
    const std::vector<View> vectors =
        kernel.results.size() == 1 ? factors_of_dot(nest) : std::vector<View>{};
    if (vectors.empty()) return emit_own_kernel(printer, kernel);
    const std::string length = print_index(printer, vectors[0].axes[0].extent);
    const std::vector stacks{stack_of(printer, vectors[0], nullptr),
                             stack_of(printer, vectors[1], nullptr)};
    printer.out.line("double sum;");
    printer.out.line("int is_done = runtime->device->dot(runtime, {}, {}, &sum);", length,
                     array_of("levada_stack", stacks));
    printer.out.leave_if("is_done < 0", "is_done");
    printer.block("if (is_done)", [&] {
      update(printer, {kernel.results[0].container, {}}, Op::Add, {DType::Float64, "sum"});
    });
    printer.block("else", [&] { emit_own_kernel(printer, kernel); });
  });
}

void emit_product(Printer& printer, const Product& product) {
  emit_products(printer, product, nullptr);
}

void emit_batch(Printer& printer, const Loop& loop) {
  emit_products(printer, *nodes_of(loop.body).front()->as<Product>(), &loop);
}

}  // namespace levada::gpu
