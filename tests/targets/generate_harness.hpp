#pragma once

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstring>
#include <functional>

#include "ir/program.hpp"
#include "runtime/buffers.hpp"
#include "runtime/host.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "targets/cpu/generate.hpp"
#include "targets/cpu/toolchain.hpp"

namespace levada::cpu::test {

using namespace ir;
using Nodes = std::vector<NodePtr>;

/// Writes a program node by node, so that nothing is simplified on the way to the printer.
struct Sketch {
  Program program{.functions = {{}}, .files = {"kernel.py"}, .names = {}};

  Function& function() { return program.functions.back(); }
  Symbol symbol() { return program.names.symbol(); }
  Container container(DType dtype) { return program.names.container(dtype); }

  Expr size() {
    const Symbol parameter = symbol();
    function().parameters.push_back({"size", ScalarParameter{parameter, DType::Int64}});
    return parameter;
  }
  Container array(DType dtype, std::vector<Expr> shape) {
    const Container parameter = container(dtype);
    function().parameters.push_back({"array", ArrayParameter{parameter, dense_layout(shape)}});
    return parameter;
  }

  NodePtr node(Node::Kind kind) { return make_node(program.names.node(), {0, 7}, kind); }
  NodePtr block(Block::Sink sink) { return node(Block{sink}); }
  NodePtr sequence(Nodes nodes) { return node(Sequence{nodes}); }
  NodePtr store(Memlet target, Value value, std::optional<Op> combine = {}) {
    return block(Store{target, value, combine});
  }
  NodePtr variable(Container name) { return block(Allocate{name, {}, Placement::Register}); }
  NodePtr when(Value condition, Nodes then) {
    return node(IfElse{condition, sequence(then), sequence({})});
  }
  Loop loop(Expr begin, Expr end, const std::function<Nodes(Expr)>& body) {
    const Symbol counter = symbol();
    return {counter, begin, end, sequence(body(counter))};
  }
  /// Gives the current function its body, which ends by returning `operands`.
  void finish(Nodes nodes, std::vector<Operand> operands = {}) {
    nodes.push_back(node(Return{0, operands}));
    function().body = sequence(nodes);
  }
};

inline Value op(Op operation, std::vector<Value> operands) {
  return ir::apply(operation, operands);
}

inline Schedule threaded(Expr work, bool vector = false) {
  return {.vector = vector, .threaded_work = cast(index(work), DType::Float64)};
}

/// A program's machine code, with the real runtime.
class Compiled final : runtime::Host {
 public:
  explicit Compiled(const Sketch& sketch, const std::string& compiler = "gcc")
      : source(generate(sketch.program)), results(source.result_cells) {
    const TemporaryFolder folder;
    replace_file(folder.path() / "test.c", source.text);
    std::vector<std::string> arguments = compiler_flags(compiler == "clang");
    arguments.insert(arguments.end(), {folder.path() / "test.c", "-o", folder.path() / "test.so"});
    for (const std::string& library : link_libraries()) arguments.push_back(library);
    const ProcessResult built = run_program(find_program(compiler).value(), arguments);
    if (built.failure) throw std::runtime_error(built.output + source.text);
    library_ = dlopen((folder.path() / "test.so").c_str(), RTLD_NOW);
    if (library_ == nullptr) throw std::runtime_error(dlerror());
  }
  ~Compiled() {
    EXPECT_EQ(runtime::live_buffers(), buffers_before_) << "a buffer leaked";
    dlclose(library_);
  }

  /// Takes a `long` for each size and a `std::vector` for each array. Returns the status.
  template <class... Arguments>
  int operator()(Arguments&&... arguments) {
    const std::vector<levada_cell> cells = {cell(arguments)...};
    EXPECT_EQ(cells.size(), source.argument_cells);
    auto* entry = reinterpret_cast<levada_function*>(dlsym(library_, "levada_main"));
    return entry(&table, cells.data(), results.data());
  }

  template <class T>
  T result(std::size_t n = 0) const {
    T value;
    std::memcpy(static_cast<void*>(&value), &results[n], sizeof value);
    return value;
  }

  codegen::CSource source;
  std::vector<levada_cell> results;
  volatile int signalled = 0;
  levada_runtime table = runtime::make_runtime(*this, signalled);

 private:
  const runtime::Blas* blas() override { return nullptr; }
  bool interrupted() override { return true; }

  static levada_cell cell(long size) { return {.integer = size}; }
  template <class T>
  static levada_cell cell(std::vector<T>& array) {
    return {.reference = {runtime::input_owner(0), array.data()}};
  }

  void* library_ = nullptr;
  long buffers_before_ = runtime::live_buffers();
};

}  // namespace levada::cpu::test
