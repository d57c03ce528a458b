#pragma once

#include <functional>
#include <map>
#include <vector>

#include "lift/wrapping.hpp"
#include "lift/writer.hpp"
#include "llvm/plugin/lifter/census.hpp"

namespace llvm {
class CallBase;
class GEPOperator;
class ICmpInst;
}  // namespace llvm

// One attempt at a nest. Loads, stores and calls are written where they stand. Arithmetic is taken
// up only when something needs it, and in the form that this needs: as a typed value, as an index
// expression, or as an address.
namespace levada::plugin {

using ir::Expr;
using lift::Address;
using lift::Sign;

/// The pointers that are loaded from one field of a table's entries.
struct Rows {
  lift::BaseId base;
  std::int64_t stride;
  std::int64_t field;
};

struct Context {
  Context(llvm::Loop& loop, const Analyses& known, Lessons& learned, Lifted& result)
      : root(loop),
        analyses(known),
        lessons(learned),
        census(loop, known, learned),
        lifted(result),
        sketch(result.sketch),
        out(result.sketch) {}

  llvm::Loop& root;
  const Analyses& analyses;
  Lessons& lessons;
  Census census;
  Lifted& lifted;
  lift::Sketch& sketch;
  lift::Writer out;

  std::map<Source, ir::Symbol> index_inputs;
  std::map<Source, ir::Symbol> typed_inputs;
  std::vector<Rows> rows;
  /// The elements that a load of several at once has read.
  std::map<llvm::Value*, std::vector<ir::Value>> pieces;
  /// The iterations of the outermost loop that have ended, which says whose turn it is.
  Expr rounds;

  // What lessons are drawn from.
  std::map<llvm::LoadInst*, std::size_t> hoisted;  ///< With the number of the reading.
  /// Loads that were made ahead of their loop.
  std::vector<std::pair<llvm::LoadInst*, ir::Container>> early;
  /// Instructions that only move bytes, with each base that they touch.
  std::multimap<llvm::Value*, lift::BaseId> untyped;
  std::map<lift::BaseId, std::set<ir::DType>> typed;
};

// inputs.cpp

ir::DType dtype_of(const llvm::Value* value);
/// What a phi that is not carried stands for. Any other value is itself.
llvm::Value* resolved(Context& context, llvm::Value* value);
/// For a value from before the loop, or a hoisted load.
std::optional<Source> source_of(Context& context, llvm::Value* value);
Source reading(Context& context, Reading wanted);
ir::Value typed_input(Context& context, const Source& source, ir::DType dtype);
/// The signed value of an integer of `bits`. Wide ones are bet to be of a size that memory has.
Expr index_input(Context& context, const Source& source, unsigned bits);
lift::BaseId fixed_base(Context& context, const Source& source);
void locate(Context& context, const llvm::DILocation* place);

// values.cpp

ir::Value value_of(Context& context, llvm::Value* value);
/// The signed integer type of the same size.
ir::DType bits_for(ir::DType dtype);
ir::Value as_unsigned(const ir::Value& value);

// intrinsics.cpp

/// Whether it is `fmax` or `fmin`.
bool is_extreme(const llvm::Value* value);
ir::Value arithmetic_call(Context& context, llvm::CallBase& call);

// indices.cpp

Expr congruent(Context& context, llvm::Value* value);
/// An unsigned integer must have fewer than 64 bits.
Expr exact(Context& context, llvm::Value* value, Sign sign = Sign::Signed);
/// The comparison over index expressions, unless it is of mere data.
std::optional<ir::Value> index_test(Context& context, llvm::ICmpInst& comparison);

// addresses.cpp

Address address_of(Context& context, llvm::Value* pointer);
/// The bytes that it adds, given the expression for each of its indices.
Expr offset_of(Context& context, llvm::GEPOperator& step,
               const std::function<Expr(llvm::Value*)>& index_of);
ir::Value number_of(Context& context, const Address& address);
/// `first - second`, in bytes.
Expr distance(Context& context, const Address& first, const Address& second);
ir::Value pointer_test(Context& context, llvm::ICmpInst& comparison);
bool is_null(const Context& context, lift::BaseId base);

// statements.cpp

/// For anything but a phi or a branch.
void lift_instruction(Context& context, llvm::Instruction& instruction);
ir::Memlet place_read_by(Context& context, llvm::LoadInst& load);
/// Reads it now, and binds it.
ir::Value lift_load(Context& context, llvm::LoadInst& load);

// bulk_memory.cpp

void lift_fill_or_copy(Context& context, llvm::CallBase& call);
void lift_allocation(Context& context, llvm::Instruction& instruction);

// calls.cpp

void lift_math(Context& context, llvm::CallBase& call);
void lift_pure_call(Context& context, llvm::CallBase& call);
/// Whether a math call may set `errno`.
bool may_set_errno(const llvm::CallBase& call, const llvm::TargetLibraryInfo& library);

// control.cpp

/// Writes the outermost loop and the ways out of it.
void lift_root(Context& context);

// lessons.cpp

/// Adds to the lessons what this attempt shows. `body` is null if it did not get to the end.
void draw_lessons(Context& context, const ir::NodePtr& body);

}  // namespace levada::plugin
