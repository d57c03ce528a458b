#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/value.hpp"

namespace levada::ir {

/// Survives rewrites. Copies of a node, as in the two versions of a loop, share it.
enum class NodeId : std::uint32_t {};

struct Location {
  std::uint32_t file = 0;  ///< An index into `Program::files`.
  std::uint32_t line = 0;
  /// The loop or product of the normal form that the node stems from, which is how a recipe names
  /// it. Zero unless they have been numbered. It is not stored.
  std::uint32_t site = 0;
  bool operator==(const Location&) const = default;
};

struct Node;
using NodePtr = std::shared_ptr<const Node>;

// Blocks. Each is a dataflow graph that ends in one sink. What a block defines is in scope for the
// rest of the sequence that holds it.

/// Defines a symbol.
struct Let {
  Symbol symbol;
  Value value;
};

/// Writes one element. With `combine`, it writes `combine(target, value)`, and the order of such
/// updates is free.
struct Store {
  Memlet target;
  Value value;
  std::optional<Op> combine;
};

enum class Placement : std::uint8_t {
  Heap,
  Stack,     ///< Constant extents; nothing outlives the scope.
  Register,  ///< Rank 0; never the source of an `Alias`, a `Point` or a reference operand.
};

/// Defines a container over new memory, with a dense layout and no negative extent. References
/// start out null, and other elements undefined. Fails with a `MemoryError`.
struct Allocate {
  Container container;
  Layout layout;
  Placement placement = Placement::Heap;
};

/// Defines a container, of any dtype, whose first element lies at `source`.
struct Alias {
  Container container;
  Layout layout;
  Memlet source;
};

/// Makes a `Reference` element point at `target`, which keeps that buffer alive.
struct Point {
  Memlet reference;
  Memlet target;
};

/// Defines a run-time array: a container whose first element is where a `Reference` points now.
/// Opening a null reference is harmless so long as no element is touched.
struct Open {
  Container container;
  Layout layout;
  Memlet reference;
  /// Takes no hold, since the reference keeps its target for as long as the container is used.
  bool borrows = false;
};

/// Gives up the hold that `Allocate` or `Open` took, once the container and its aliases are dead.
/// Without it the hold ends when the definition runs again, or else when the function returns.
struct Release {
  Container container;
};

enum class ProductImplementation : std::uint8_t {
  Undecided,
  Blas,  ///< Whichever of the last two suits the sizes.
  Device,
  OwnKernels,  ///< The runtime's, for any real type.
  Library,     ///< The host's BLAS, for any type that it has.
};

/// `result = left @ right`, on matrices of one dtype. `result` overlaps neither operand.
struct Product {
  View result;
  View left;
  View right;
  ProductImplementation implementation = ProductImplementation::Undecided;
  bool accumulates = false;  ///< `result += left @ right`.
};

/// `result = A @ right`, where the matrix A is stored in blocks, as in BSR; CSR has blocks of 1
/// x 1. Block row `i` has the entries from `starts[i]` up to `starts[i + 1]`, in any order, and
/// those in one block column add up. `result` overlaps no operand.
///
/// Fails with `malformed_matrix()`, and `result` then holds anything, unless `starts` rises from
/// zero to at most the count of entries, and each column that it covers is in `[0, block_columns)`.
struct SparseProduct {
  View result;   ///< A matrix, with a row for each of A's.
  View starts;   ///< One more than there are block rows. `Int32` or `Int64`.
  View columns;  ///< One for each entry, of the same type.
  View blocks;   ///< By entry, row and column. They are cast to the type of `result`.
  View right;    ///< A matrix of the type of `result`, with a row for each column of A.
  Expr block_columns;
  bool transposes = false;  ///< A's transpose stands for A in `result` and `right`.
  bool conjugates = false;  ///< So does its conjugate. The blocks are complex.

  Expr block_rows() const { return starts.axes[0].extent - 1; }
  Expr capacity() const { return blocks.axes[0].extent; }
  Expr height() const { return blocks.axes[1].extent; }
  Expr width() const { return blocks.axes[2].extent; }
  /// The columns of `right` and of `result`.
  Expr count() const { return result.axes[1].extent; }
};

/// A scalar, or a reference to an element and the buffer behind it.
using Operand = std::variant<Value, Memlet>;

/// Runs another function of the program, or this one. Its failure is the caller's.
struct Call {
  std::uint32_t function;
  std::vector<Operand> arguments;  ///< One for each parameter.
  /// Rank 0, one for each operand of the callee's returns: a `Reference` for a memlet.
  std::vector<Container> results;
};

/// Calls a C function of some library, whose address the host passes in as a `UInt64`. A value is
/// passed as itself, and a memlet as a pointer through which all of its container may be read.
struct Routine {
  std::string name;  ///< For people. It never reaches generated code.
  Value address;
  std::vector<Operand> arguments;
  std::vector<std::uint32_t> written;  ///< The pointers that it also writes through.
  std::optional<Container> result;     ///< Rank 0.
  /// It does something beyond its arguments, such as printing, so it is never dropped or moved.
  bool is_observable = false;
};

enum class Side : std::uint8_t { Host, Device };

/// What the code after a `Transfer` does with a buffer.
enum class Need : std::uint8_t {
  Element,  ///< The host reads one element.
  Read,
  Update,
  Replace,  ///< The device writes `count` different elements, and reads none.
  Reserve,  ///< The buffer is new, so neither side has anything to give the other.
};

/// In a program for a device, each buffer has a copy on each side. This brings one up to date, if
/// it is not, and allocates the device's on first need. For a `Reference` container, it does so for
/// every buffer that can be reached from there.
struct Transfer {
  Container container;
  Side side;
  Need need;
  std::vector<Expr> element = {};
  Expr count = 0;
};

/// Sets a `Bool` register to whether some code had better run on the device, given where its arrays
/// are now. Both estimates are `Float64` and read no memory.
struct Choose {
  Container verdict;
  Value work;   ///< In units of `OpInfo::cost`.
  Value width;  ///< How many threads could share it, or zero if it is sequential.
  std::vector<Container> read;
  std::vector<Container> written;
};

struct Block {
  using Sink = std::variant<Let, Store, Allocate, Alias, Point, Open, Release, Product,
                            SparseProduct, Call, Routine, Transfer, Choose>;
  Sink sink;
};

// Control. Every body and branch is a `Sequence`.

struct Sequence {
  std::vector<NodePtr> nodes;
};

struct IfElse {
  Value condition;
  NodePtr then;
  NodePtr otherwise;
};

/// `index` runs upwards from `begin` to just below `end`, which may be less than `begin`.
struct Loop {
  Symbol index;
  Expr begin;
  Expr end;
  NodePtr body;
};

/// Runs its iterations in order.
struct For : Loop {
  /// Each goes over much the same elements as the last, as the steps in a time tile do. This bears
  /// only on how the bytes are counted.
  bool revisits = false;
};

/// Repeats until something leaves it.
struct While {
  NodePtr body;
};

/// Who shares a loop's iterations on a device. The outermost loop with a spread is a kernel.
enum class Spread : std::uint8_t {
  None,
  GridX,  ///< Neighboring threads, or teams, take neighboring iterations.
  GridY,
  GridZ,
  Team,   ///< The threads that together run one iteration of the grid.
  Batch,  ///< The body is one `Product`, and a library runs all iterations at once.
};

struct Schedule {
  bool vector = false;
  /// If set, the loop goes to threads whenever this estimate of its whole work, in units of
  /// `OpInfo::cost`, is large enough. It is a `Float64` that reads no memory. A pass that makes a
  /// loop for the sake of threads may set it, and the target then keeps it.
  std::optional<Value> threaded_work;
  /// Each thread takes one stretch of iterations, rather than many short ones as it gets free.
  bool uniform = true;
  Spread spread = Spread::None;
  /// The kernel ends once its `Bool` accumulators are settled, or its first match is found.
  bool searches = false;
  /// The vectors that a vector loop works on at a time. With zero, the target decides.
  int abreast = 0;
};
inline constexpr int kMostAbreast = 16;

/// Iterations are independent, and none leaves the loop except by failing. If several fail, the
/// first one's failure is reported; which other iterations have run by then is unspecified.
struct Map : Loop {
  Schedule schedule;
};

/// A container that a loop touches only by stores that combine with `combiner`. It is a `Register`,
/// or in a kernel an array, whose updates are atomic.
struct Accumulator {
  Container container;
  Op combiner;
  bool operator==(const Accumulator&) const = default;
};

/// A map but for its accumulators.
struct Reduce : Loop {
  std::vector<Accumulator> accumulators;
  Schedule schedule;
};

/// Goes to just after the enclosing `For`, `While` or `Sequence` with that id.
struct Break {
  NodeId target;
};

/// Goes to the end of the body of the enclosing loop with that id.
struct Continue {
  NodeId target;
};

struct Return {
  std::uint32_t form = 0;  ///< Tells the front end how to put the operands together.
  std::vector<Operand> operands;
};

/// `kind` names an exception, such as "IndexError". `values` fill each `{}` of `message`.
struct Failure {
  std::string kind;
  std::string message;
  std::vector<Value> values;
};

/// The runtime has this many cells for the values of a failure.
inline constexpr std::size_t kMostFailureValues = 16;

/// The `ValueError` of a `SparseProduct`.
Failure malformed_matrix();

/// Fails unless `condition` holds.
struct Check {
  Value condition;
  Failure failure;
};

struct Raise {
  Failure failure;
};

struct Node {
  using Kind = std::variant<Sequence, Block, IfElse, For, While, Map, Reduce, Break, Continue,
                            Return, Check, Raise>;
  NodeId id;
  Location location;
  Kind kind;

  /// The control node or the sink of that type, if this is one.
  template <class T>
  const T* as() const {
    if constexpr (std::is_constructible_v<Block::Sink, T>) {
      const auto* block = std::get_if<Block>(&kind);
      return block != nullptr ? std::get_if<T>(&block->sink) : nullptr;
    } else {
      return std::get_if<T>(&kind);
    }
  }
  /// What `For`, `Map` and `Reduce` share.
  const Loop* as_loop() const;
  /// Of a `Map` or a `Reduce`.
  const Schedule* schedule() const;
};

NodePtr make_node(NodeId id, Location location, Node::Kind kind);
/// A node with the id and location of `original`.
NodePtr with_kind(const Node& original, Node::Kind kind);
/// Whether `node` is a counted loop or a `While`.
bool is_loop(const Node& node);
/// Whether `node` is a `Map` or a `Reduce`.
bool is_parallel(const Node& node);
/// The body of a counted loop or of a `While`.
const NodePtr& body_of(const Node& loop);
/// None unless `node` is a `Reduce`.
std::vector<Accumulator> accumulators_of(const Node& node);

/// The children of a `Sequence`.
const std::vector<NodePtr>& nodes_of(const NodePtr& sequence);

/// The container that an `Allocate`, `Alias` or `Open` defines.
struct Definition {
  Container container;
  const Layout* layout;
};
std::optional<Definition> definition_in(const Node& node);

/// Whether control can reach the end of `node`.
bool falls_through(const NodePtr& node);

}  // namespace levada::ir
