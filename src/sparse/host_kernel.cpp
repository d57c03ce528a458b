#include "sparse/host_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/writer.hpp"
#include "machine/capacities.hpp"

// A complex matrix is taken as a real one with two rows for each of its own, the real and the
// imaginary parts, and X as a real one with twice the columns. The last step puts the parts
// together.
namespace levada::sparse {
namespace {

/// So many independent sums keep the multiply-add units busy.
constexpr long kSumsInFlight = 8;
/// A tile's step through one block is written out, up to this many multiply-adds.
constexpr long kMostUnrolled = 96;
constexpr long kMostColumnPasses = 16;
constexpr long kLine = 64;
/// In one step. The hardware follows a longer block by itself.
constexpr long kMostFetched = 2048;
/// How far ahead of their use the values are fetched, at the least.
constexpr long kBytesAhead = 2048;
/// With taller blocks, the work on a part of X hides the wait for the next.
constexpr long kTallestWaiting = 7;
/// A vector of X comes from the second cache, and often from two lines. A factor of A takes 1.
constexpr long kCostOfX = 3;

constexpr std::string_view kJob = R"(typedef struct {
  const integer *starts, *columns;
  const real* values;
  long capacity, block_columns, count;
  const real* x;
  long x_stride;
  real* y;
  long y_stride, y_gap;
  double alpha[2], beta[2];
} job;
/* Or the compiler would load it again for each use. */
#define KEEP(x) __asm__("" : "+v"(x))
typedef union { const job* address; long integer; long room[2]; } cell;
)";

long pieces(long length, long piece) { return (length + piece - 1) / piece; }

struct Machine {
  explicit Machine(Type type)
      : parts(is_complex(type) ? 2 : 1),
        real_bytes(static_cast<long>(bytes_of(type)) / parts),
        lanes(machine::capacities().vector_bytes / real_bytes),
        registers(machine::capacities().vector_registers) {}

  /// The lanes of each vector that `reals` neighbors take: full ones, and then ever narrower.
  std::vector<long> vectors_for(long reals) const {
    std::vector<long> widths;
    for (; reals > 0; reals -= widths.back())
      widths.push_back(std::min(lanes, static_cast<long>(std::bit_floor<unsigned long>(reals))));
    return widths;
  }

  /// How many of a block's rows to take at a time. The registers hold their sums, all the factors
  /// from either A or X, and one from the other.
  long rows_at_a_time(long height, long vectors) const {
    long most = 1;
    while ((most + 1) * parts * vectors + std::min(vectors, (most + 1) * parts) + 1 <= registers)
      ++most;
    return pieces(height, pieces(height, most));
  }

  long parts;
  long real_bytes;
  long lanes;
  long registers;
};

/// The number of full vectors in a tile's row that gives the fewest loads and stalls for a product.
long best_vectors(const Machine& machine, long height, long reals) {
  const long needed = reals / machine.lanes;
  const auto cycles = [&](long vectors) {
    const long rows = machine.rows_at_a_time(height, vectors);
    const auto of_tile = [&](long tile_rows) {
      const long sums = tile_rows * machine.parts * vectors;
      return std::max({sums, tile_rows * machine.parts + kCostOfX * vectors, kSumsInFlight}) + 1;
    };
    return vectors == 0
               ? 0
               : height / rows * of_tile(rows) + (height % rows > 0 ? of_tile(height % rows) : 0);
  };
  const auto total = [&](long vectors) {
    return needed / vectors * cycles(vectors) +
           (needed % vectors > 0 ? cycles(needed % vectors) : 0);
  };
  long best = 1;
  for (long vectors = 2; vectors <= std::min(needed, machine.registers / 2 / machine.parts);
       ++vectors) {
    if (total(vectors) <= total(best)) best = vectors;
  }
  return best;
}

class KernelWriter {
 public:
  explicit KernelWriter(const HostKernel& kernel)
      : kernel_(kernel), machine_(kernel.type), parts_(machine_.parts) {}

  std::string write() {
    std::string text = fmt::format("typedef {} real;\ntypedef {} integer;\n{}typedef real v1;\n",
                                   machine_.real_bytes == 4 ? "float" : "double",
                                   kernel_.index_bytes == 4 ? "int" : "long", kJob);
    for (long lanes = 2; lanes <= machine_.lanes; lanes *= 2)
      text += fmt::format("typedef real v{} __attribute__((vector_size({}), aligned({})));\n",
                          lanes, lanes * machine_.real_bytes, machine_.real_bytes);
    out_.begin_function();
    out_.line("const job j = *given[0].address;");
    out_.line(
        "const long x_step = {} * j.x_stride, x_block = {} * x_step, y_step = {} * j.y_stride;",
        parts_, kernel_.width, parts_);
    out_.line(
        "const real alpha = j.alpha[0], alpha_im = j.alpha[1], beta = j.beta[0], beta_im = "
        "j.beta[1];");
    out_.open("for (long row = given[1].integer; row < given[2].integer; ++row)");
    out_.line("const long first = j.starts[row], last = j.starts[row + 1];");
    out_.line("if (__builtin_expect(first < 0 || last < first || last > j.capacity, 0)) return 1;");
    out_.line("const char* upcoming = (const char*)(j.values + last * {}) + {};", block_reals(),
              kBytesAhead / 2);
    out_.line("const long reach = 2 * (last - first);");
    out_.line("const real* x = j.x;");
    out_.line("real* y = j.y + row * {} * y_step;", kernel_.height);
    write_row();
    out_.close();
    out_.line("return 0;");
    return fmt::format(
        "{}#ifdef __clang__\n#pragma clang fp contract(fast)\n#else\n#pragma GCC "
        "optimize(\"fp-contract=fast\")\n#endif\n"
        "int levada_main(const void* runtime, const cell* given, void* results) {{\n{}}}\n",
        text, out_.end_bare_function());
  }

 private:
  struct Tile {
    long rows;
    long columns;
    std::vector<long> widths;
    long banks = 1;  ///< Copies of the sums, which take turns.
    long entries_at_once = 1;
  };

  long block_reals() const { return kernel_.height * kernel_.width * parts_; }

  void write_row() {
    if (kernel_.tile_columns > 0) {
      out_.open(fmt::format("for (long done = 0; done < j.count - {}; done += {})",
                            kernel_.last_columns, kernel_.tile_columns));
      write_tiles(kernel_.tile_columns);
      out_.line("x += {0}, y += {0}{1};", kernel_.tile_columns * parts_,
                kernel_.has_dense_rows ? "" : " * j.y_gap");
      out_.close();
    }
    if (kernel_.last_columns > 0) write_tiles(kernel_.last_columns);
  }

  void write_tiles(long columns) {
    const std::vector<long> widths =
        machine_.vectors_for(kernel_.takes_dots ? kernel_.width : columns * parts_);
    const long vectors = kernel_.takes_dots ? std::ssize(kinds_of(widths)) : std::ssize(widths);
    const long rows =
        kernel_.takes_dots
            ? pieces(kernel_.height, pieces(kernel_.height, std::max(kSumsInFlight / vectors, 2L)))
            : machine_.rows_at_a_time(kernel_.height, vectors);
    const long rest = kernel_.height % rows;
    out_.open(fmt::format("for (long top = 0; top < {}; top += {})", kernel_.height - rest, rows));
    write_tile(tile_of(rows, columns, widths));
    out_.close();
    if (rest == 0) return;
    out_.open();
    out_.line("const long top = {};", kernel_.height - rest);
    write_tile(tile_of(rest, columns, widths));
    out_.close();
  }

  static std::vector<long> kinds_of(std::vector<long> widths) {
    widths.erase(std::unique(widths.begin(), widths.end()), widths.end());
    return widths;
  }

  Tile tile_of(long rows, long columns, const std::vector<long>& widths) const {
    Tile tile{rows, columns, widths};
    const long sums = rows * parts_ * std::ssize(kernel_.takes_dots ? kinds_of(widths) : widths);
    const long steps = kernel_.takes_dots ? std::ranges::count(widths, widths[0]) : kernel_.width;
    const long wanted = std::max(kSumsInFlight / sums, 1L);
    tile.banks = is_unrolled(tile) ? std::min(wanted, steps) : 1;
    tile.entries_at_once = sums * tile.banks <= 2 && steps == 1 ? 2 : 1;
    return tile;
  }

  bool is_unrolled(const Tile& tile) const {
    return tile.rows * parts_ * std::ssize(tile.widths) *
               (kernel_.takes_dots ? 1 : kernel_.width) <=
           kMostUnrolled;
  }

  static std::string sum(long bank, long row, long vector) {
    return fmt::format("s{}_{}_{}", bank, row, vector);
  }

  void write_tile(const Tile& tile) {
    const std::vector<long> widths = kernel_.takes_dots ? kinds_of(tile.widths) : tile.widths;
    const auto for_each_sum = [&](long first_bank, const auto& visit) {
      for (long bank = first_bank; bank < tile.banks * tile.entries_at_once; ++bank) {
        for (long row = 0; row < tile.rows * parts_; ++row) {
          for (long vector = 0; vector < std::ssize(widths); ++vector) visit(bank, row, vector);
        }
      }
    };
    for_each_sum(0, [&](long bank, long row, long vector) {
      out_.line("v{} {} = {{0}};", widths[vector], sum(bank, row, vector));
    });
    for (long row = 0; fetches_vectors() && kernel_.has_dense_rows && row < tile.rows; ++row)
      prefetch_row(tile, fmt::format("y + (top + {}) * y_step", kernel_.height + row), "1");
    out_.line("long entry = first;");
    for (long count = tile.entries_at_once; count > 0; count /= 2) {
      out_.open(fmt::format("for (; entry <= last - {0}; entry += {0})", count));
      for (long n = 0; n < count; ++n) write_entry(tile, n);
      out_.close();
    }
    for_each_sum(1, [&](long bank, long row, long vector) {
      out_.line("{} += {};", sum(0, row, vector), sum(bank, row, vector));
    });
    for (long row = 0; row < tile.rows; ++row) write_results(tile, widths, row);
  }

  void write_entry(const Tile& tile, long nth) {
    out_.open();
    out_.line("const unsigned long column = j.columns[entry + {}];", nth);
    out_.line("if (__builtin_expect(column >= j.block_columns, 0)) return 1;");
    out_.line("const real* a = j.values + (entry + {}) * {} + top * {};", nth, block_reals(),
              kernel_.width * parts_);
    out_.line("const real* b = x + column * {};",
              kernel_.takes_dots ? fmt::to_string(kernel_.width) : "x_block");
    if (nth == 0) write_prefetches(tile);
    kernel_.takes_dots ? write_dots(tile, nth * tile.banks)
                       : write_outer_products(tile, nth * tile.banks);
    out_.close();
  }

  // With several passes through a block row, each step fetches its share of the next block row.
  void write_prefetches(const Tile& tile) {
    const long block_bytes = block_reals() * machine_.real_bytes;
    const long passes = kernel_.column_passes * pieces(kernel_.height, tile.rows);
    const long share = pieces(block_bytes, passes);
    const long ahead = std::max(pieces(kBytesAhead, block_bytes), 2L) * block_bytes;
    for (long offset = 0; offset < std::min(share, kMostFetched); offset += kLine) {
      passes == 1 ? out_.line("__builtin_prefetch((const char*)a + {});", ahead + offset)
                  : out_.line("__builtin_prefetch(upcoming + {}, 0, 2);", offset);
    }
    if (passes > 1) out_.line("upcoming += {};", share);
    if (!fetches_vectors()) return;
    out_.open("if (top == 0 && entry + reach < j.capacity)");
    out_.line("const real* later = x + (unsigned long)j.columns[entry + reach] * x_block;");
    for (long term = 0; term < kernel_.width; ++term)
      prefetch_row(tile, fmt::format("later + {} * x_step", term), "0, 2");
    out_.close();
  }

  /// Whether X and Y are wide enough to be worth fetching ahead too.
  bool fetches_vectors() const {
    return kernel_.column_passes > 1 && std::max(kernel_.height, kernel_.width) <= kTallestWaiting;
  }

  void prefetch_row(const Tile& tile, const std::string& start, std::string_view purpose) {
    for (long offset = 0; offset < tile.columns * parts_ * machine_.real_bytes; offset += kLine)
      out_.line("__builtin_prefetch((const char*)({}) + {}, {});", start, offset, purpose);
  }

  void write_outer_products(const Tile& tile, long first_bank) {
    const bool unrolls = is_unrolled(tile);
    if (!unrolls) {
      out_.line("#pragma GCC unroll 2");
      out_.open(fmt::format("for (long left = {}; left > 0; --left, a += {}, b += x_step)",
                            kernel_.width, parts_));
    }
    for (long term = 0; term < (unrolls ? kernel_.width : 1); ++term) {
      out_.open();
      const long vectors = std::ssize(tile.widths);
      const long rows = tile.rows * parts_;
      for (long step = 0; step < vectors * rows; ++step) {
        const long vector = vectors > rows ? step / rows : step % vectors;
        const long row = vectors > rows ? step % rows : step / vectors;
        const long offset = std::reduce(tile.widths.begin(), tile.widths.begin() + vector);
        if (row == 0) {
          out_.line("v{0} x{1} = *(const v{0}*)(b + {2} * x_step + {3});", tile.widths[vector],
                    vector, term, offset);
          if (rows > 1) out_.line("KEEP(x{});", vector);
        }
        out_.line("{} += a[{}] * x{};", sum(first_bank + term % tile.banks, row, vector),
                  (row / parts_ * kernel_.width + term) * parts_ + row % parts_, vector);
      }
      out_.close();
    }
    if (!unrolls) out_.close();
  }

  void write_dots(const Tile& tile, long first_bank) {
    const long full = std::ranges::count(tile.widths, tile.widths[0]);
    const long looped = is_unrolled(tile) ? 1 : full;
    for (long vector = 0, offset = 0; vector < std::ssize(tile.widths);) {
      const long lanes = tile.widths[vector];
      const long count = vector == 0 ? looped : 1;
      out_.open(fmt::format("for (long at = {}; at < {}; at += {})", offset, offset + count * lanes,
                            lanes));
      for (long row = 0; row < tile.rows; ++row)
        out_.line("{0} += *(const v{1}*)(a + {2} + at) * *(const v{1}*)(b + at);",
                  sum(first_bank + vector % tile.banks, row, std::max(vector - full + 1, 0L)),
                  lanes, row * kernel_.width);
      out_.close();
      vector += count;
      offset += count * lanes;
    }
  }

  static std::string lane_of(const std::string& vector, long lanes, long lane) {
    return lanes == 1 ? vector : fmt::format("{}[{}]", vector, lane);
  }

  void write_results(const Tile& tile, const std::vector<long>& widths, long row) {
    out_.open();
    out_.line("real* out = y + (top + {}) * y_step;", row);
    std::vector<std::string> terms;
    for (long vector = 0, offset = 0; vector < std::ssize(widths); offset += widths[vector++]) {
      const long lanes = widths[vector];
      const std::string first = sum(0, row * parts_, vector);
      if (kernel_.takes_dots) {
        for (long lane = 0; lane < lanes; ++lane) terms.push_back(lane_of(first, lanes, lane));
      } else if (parts_ == 1 && kernel_.has_dense_rows) {
        write_real(fmt::format("*(v{}*)(out + {})", lanes, offset), first);
      } else if (parts_ == 1) {
        for (long lane = 0; lane < lanes; ++lane)
          write_real(fmt::format("out[{} * j.y_gap]", offset + lane), lane_of(first, lanes, lane));
      } else {
        for (long lane = 0; lane < lanes; lane += 2)
          write_complex(offset + lane, first, sum(0, row * 2 + 1, vector), lane);
      }
    }
    for (std::size_t n = 0; n + 1 < terms.size(); n += 2)
      terms.push_back(fmt::format("({} + {})", terms[n], terms[n + 1]));
    if (kernel_.takes_dots && tile.columns == 1) write_real("*out", terms.back());
    out_.close();
  }

  void write_real(const std::string& place, const std::string& value) {
    kernel_.scales
        ? out_.line("if (beta == 0) {0} = alpha * {1}; else {0} = alpha * {1} + beta * {0};", place,
                    value)
        : out_.line("{} = {};", place, value);
  }

  /// `by_real` and `by_imaginary` are the sums with each part of A.
  void write_complex(long offset, const std::string& by_real, const std::string& by_imaginary,
                     long lane) {
    out_.open();
    out_.line("real* place = out + {}{};", offset, kernel_.has_dense_rows ? "" : " * j.y_gap");
    out_.line("const real re = {0}[{2}] {4} {1}[{3}], im = {0}[{3}] {5} {1}[{2}];", by_real,
              by_imaginary, lane, lane + 1, kernel_.conjugates ? '+' : '-',
              kernel_.conjugates ? '-' : '+');
    out_.line(
        fmt::runtime(kernel_.scales ? "finish(place, re, im);" : "place[0] = re, place[1] = im;"));
    out_.close();
  }

  HostKernel kernel_;
  Machine machine_;
  long parts_;
  codegen::Writer out_;
};

}  // namespace

HostKernel host_kernel_for(const Blocks& matrix, const Operands& operands) {
  const Machine machine(matrix.type);
  const bool is_pair = is_complex(matrix.type);
  HostKernel kernel{matrix.type, matrix.index_bytes, matrix.height, matrix.width};
  kernel.takes_dots = operands.count == 1 && operands.x.row_stride == 1 && !is_pair;
  const long tile = best_vectors(machine, matrix.height, operands.count * machine.parts) *
                    machine.lanes / machine.parts;
  // A few columns past the last whole tile join it, if their sums fit too.
  const long beyond = operands.count > tile ? operands.count % tile : 0;
  kernel.last_columns = operands.count <= tile ? operands.count : beyond;
  if (beyond > 0 &&
      machine.rows_at_a_time(matrix.height,
                             std::ssize(machine.vectors_for((tile + beyond) * machine.parts))) ==
          machine.rows_at_a_time(matrix.height, tile * machine.parts / machine.lanes) &&
      std::ssize(machine.vectors_for((tile + beyond) * machine.parts)) * machine.parts <=
          machine.registers - 4)
    kernel.last_columns += tile;
  kernel.tile_columns = operands.count > kernel.last_columns ? tile : 0;
  kernel.column_passes =
      std::clamp<long>(std::bit_floor<unsigned long>(operands.count / tile), 1, kMostColumnPasses);
  kernel.has_dense_rows = operands.count == 1 || operands.y.column_stride == 1;
  kernel.scales = operands.alpha != 1.0 || operands.beta != 0.0;
  kernel.conjugates = operands.conjugates && is_pair;
  return kernel;
}

std::string source_of(const HostKernel& kernel) {
  // A real factor must not meet the other part, which may be infinite.
  constexpr std::string_view kFinish =
      R"(#define scaled(f, f_im, re, im) (f_im == 0 ? f * (re) : f * (re) - f_im * (im))
#define finish(place, re, im) { \
  real new_re = scaled(alpha, alpha_im, re, im), new_im = scaled(alpha, alpha_im, im, -re); \
  if (beta != 0 || beta_im != 0) new_re += scaled(beta, beta_im, place[0], place[1]), new_im += scaled(beta, beta_im, place[1], -place[0]); \
  place[0] = new_re, place[1] = new_im; }
)";
  return fmt::format("{}{}", kFinish, KernelWriter(kernel).write());
}

std::string description_of(const HostKernel& kernel) {
  const Machine machine(kernel.type);
  if (kernel.takes_dots)
    return fmt::format("vectors of up to {} lanes lie along the rows of each block",
                       machine.vectors_for(kernel.width)[0]);
  std::vector<std::string> tiles;
  for (const long columns : {kernel.tile_columns, kernel.last_columns}) {
    if (columns == 0) continue;
    const long vectors = std::ssize(machine.vectors_for(columns * machine.parts));
    const long rows = machine.rows_at_a_time(kernel.height, vectors);
    tiles.push_back(fmt::format("{} x {} in {} vector registers", rows, columns,
                                rows * machine.parts * vectors));
  }
  return fmt::format("Y's tiles are {}, with no padding", fmt::join(tiles, ", and at the edge "));
}

}  // namespace levada::sparse
