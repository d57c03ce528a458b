#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/c_source.hpp"
#include "codegen/parts.hpp"
#include "codegen/prelude.hpp"
#include "codegen/writer.hpp"
#include "ir/program.hpp"
#include "runtime/profile/sites.hpp"

namespace levada::codegen {

struct Printer;

/// What `Map` and `Reduce` share.
struct ParallelLoop {
  const ir::Node& node;
  const ir::Loop& loop;
  const ir::Schedule& schedule;
  std::span<const ir::Accumulator> accumulators;
};

enum class ScheduleKind : std::uint8_t { Serial, Vector, Threaded, Spread };

/// What the printer leaves to a target.
struct Target {
  std::map<ScheduleKind, std::function<void(Printer&, const ParallelLoop&)>> loops;
  std::map<ir::ProductImplementation, void (*)(Printer&, const ir::Product&)> products = {};
  /// Null if the target has only the loops that a sparse product expands to.
  void (*sparse_product)(Printer&, const ir::Node&) = nullptr;
  /// Asked first about each node, if set. It says whether it has printed the node in its own way.
  std::function<bool(Printer&, const ir::Node&)> takes_over = nullptr;
  /// How a profile times a node, as the emitter that prints it would have it.
  runtime::profile::EventKind (*event_kind)(const ir::Node&) = nullptr;
  /// Prints what comes before the body of the entry function, if set.
  void (*prologue)(Printer&, const ir::Function&) = nullptr;
  std::string_view header = {};  ///< Declarations that follow those of runtime/abi.h.
  Language language = Language::C;
  VectorMathProbe has_vector_version = nullptr;
  bool has_fma = false;
  int most_parts = 1;  ///< The compilers that could work at the same time.
};

/// The variables that hold the parts of a scalar.
struct Parts {
  Variable real;
  std::optional<Variable> imag = {};
};

/// How the generated code reaches a container.
struct Storage {
  /// The value of a `Register`, the address in a `Reference` register, or else a pointer.
  Parts data;
  bool is_register = false;
  std::optional<Variable> owner = {};
  bool borrows_owner = false;
  std::vector<ir::Expr> strides = {};
  std::string_view space = {};  ///< In a kernel, what a pointer's type starts with.
};

/// What one C block defines.
struct Scope {
  std::map<ir::Symbol, Parts> symbols;
  std::map<ir::Container, Storage> containers;
  std::unordered_map<ir::Expr, Variable> expressions;
};

/// A loop or sequence being printed. A label is empty until something jumps to it.
struct JumpTarget {
  ir::NodeId id;
  std::string break_label = {};
  std::string continue_label = {};
};

/// The state of printing one program.
struct Printer {
  Printer(const ir::Program& printed, const Target& chosen)
      : program(printed), target(chosen), prelude(chosen.language, chosen.has_vector_version) {}

  const ir::Program& program;
  const Target& target;
  Prelude prelude;
  Writer out;
  std::vector<Definition> definitions;  ///< The functions finished so far.
  std::vector<FailureSite> failures;

  std::uint32_t function = 0;
  /// The containers of this function whose memory has no other name in it.
  std::set<ir::Container> unaliased;
  /// Its arrays that go on the stack whenever they turn out small.
  std::set<ir::Container> often_small;
  std::deque<Scope> scopes;
  std::vector<JumpTarget> jump_targets;
  bool in_vector_loop = false;

  /// Prints `header { ... }`, with a scope of its own.
  void block(std::string_view header, const std::function<void()>& contents);
  /// Null if the symbol is not in scope.
  const Parts* find(ir::Symbol symbol) const;
  const Parts& parts(ir::Symbol symbol) const;
  const Storage& storage(ir::Container container) const;
  /// The variable in scope that holds `expr`, or null.
  const Variable* find(ir::Expr expr) const;
};

}  // namespace levada::codegen
