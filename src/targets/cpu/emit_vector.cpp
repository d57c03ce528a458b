#include <algorithm>
#include <bit>

#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "codegen/statements.hpp"
#include "codegen/values.hpp"
#include "ir/walk.hpp"
#include "machine/cpu.hpp"
#include "targets/cpu/emit.hpp"

namespace levada::cpu {
namespace {

using codegen::Graph;
using codegen::ParallelLoop;
using codegen::Printer;
using codegen::Scalar;
using ir::DType;

/// How many independent vector updates keep the floating-point units busy.
constexpr int kUpdatesInFlight = 4;

/// What has the C compiler vectorize the loop that follows, of `trips` iterations if that is known.
std::string vector_pragma(Printer& printer, std::int64_t trips) {
  constexpr std::int64_t kWidest = 64;
  if (trips < 2 || trips > kWidest || !std::has_single_bit(static_cast<std::uint64_t>(trips)))
    return "#pragma omp simd";
  return fmt::format("{}({})", printer.prelude.helper("lanes"), trips);
}

int part_bytes(DType dtype) { return ir::size_in_bytes(ir::real_part(dtype)); }

/// Enough iterations to fill a vector of the narrowest type that the loop keeps in memory.
int lane_count(const ParallelLoop& parallel) {
  int narrowest = sizeof(double);
  for (const ir::Accumulator& accumulator : parallel.accumulators) {
    const DType dtype = accumulator.container.dtype;
    if (dtype != DType::Bool) narrowest = std::min(narrowest, part_bytes(dtype));
  }
  const auto note = [&](const ir::Memlet& memlet) {
    if (!memlet.subscripts.empty()) {
      narrowest = std::min(narrowest, part_bytes(memlet.container.dtype));
    }
  };
  ir::for_each_node(parallel.loop.body, [&](const ir::NodePtr& node) {
    if (const auto* store = node->as<ir::Store>()) note(store->target);
    ir::for_each_value(*node, [&](const ir::Value& value) {
      if (const auto* load = value.as<ir::Load>()) note(load->source);
      if (value.as<ir::Tasklet>() && value.dtype() != DType::Bool) {
        narrowest = std::min(narrowest, part_bytes(value.dtype()));
      }
    });
  });
  return machine::vector_bytes() / narrowest;
}

/// A flag takes whole lanes, so that it needs no packing and sets no length for the loop.
DType bank_type(DType dtype, int lanes) {
  if (dtype != DType::Bool) return dtype;
  const int bytes = machine::vector_bytes() / lanes;
  if (bytes <= 2) return bytes == 1 ? DType::UInt8 : DType::UInt16;
  return bytes == 4 ? DType::UInt32 : DType::UInt64;
}

/// A reduction as arrays of partial results, one for each lane, which the C compiler keeps in
/// vector registers. Each accumulator has a few such banks. An iteration updates the first and
/// moves it to the back, so updates overlap although the body is printed only once.
///
/// `omp simd reduction` has one bank and adds its lanes one by one, even for an empty loop.
class Lanes {
 public:
  Lanes(Printer& printer, const ParallelLoop& parallel, int count)
      : printer_(printer), parallel_(parallel), count_(count) {
    int vectors = 0;
    for (const ir::Accumulator& accumulator : parallel.accumulators) {
      const DType dtype = bank_type(accumulator.container.dtype, count);
      vectors += count * ir::size_in_bytes(dtype) / machine::vector_bytes();
    }
    for (const ir::Accumulator& accumulator : parallel.accumulators) {
      const DType dtype = bank_type(accumulator.container.dtype, count);
      const int asked = parallel.schedule.abreast;
      const int in_flight = asked != 0 ? asked : std::max(1, kUpdatesInFlight / vectors);
      const int banks = ir::is_float(ir::real_part(dtype)) ? in_flight : 1;
      Partial& partial = partials_.emplace_back(accumulator);
      for (int n = 0; n < banks; ++n) partial.banks.push_back(declare_bank(dtype));
    }
  }

  void start() {
    if (partials_.empty()) return;
    simd_loop(count_, [&] {
      for (const Partial& partial : partials_) {
        for (const Scalar& bank : partial.banks) assign(printer_, lane(bank), identity(partial));
      }
    });
  }

  /// Runs one iteration in each lane, from the index `first`.
  void step(const std::string& first) {
    simd_loop(count_, [&] {
      for (const Partial& partial : partials_) {
        define_register(printer_, partial.accumulator.container,
                        partial.is_flag() ? identity(partial) : lane(partial.banks[0]));
      }
      printer_.in_vector_loop = true;
      print_iteration(printer_, parallel_.node,
                      printer_.out.declare("i", "long", first + " + lane"));
      printer_.in_vector_loop = false;
      for (const Partial& partial : partials_) {
        for (std::size_t n = 1; n < partial.banks.size(); ++n) {
          assign(printer_, lane(partial.banks[n - 1]), lane(partial.banks[n]));
        }
        Scalar result = element(printer_, {partial.accumulator.container, {}});
        if (partial.is_flag()) {
          result = combined(partial, {lane(partial.banks[0]),
                                      Graph(printer_).cast(result, partial.banks[0].dtype)});
        }
        assign(printer_, lane(partial.banks.back()), result);
      }
    });
  }

  /// Combines the banks, then halves the lanes until two are left for the accumulator.
  void finish() {
    // The C compiler reorders integers by itself, in less time and code.
    const auto is_whole = [](const Partial& partial) {
      return ir::is_whole(partial.banks[0].dtype);
    };
    for (const Partial& partial : partials_) {
      if (is_whole(partial)) finish_whole(partial);
    }
    std::erase_if(partials_, is_whole);
    if (partials_.empty()) return;
    if (std::ranges::any_of(partials_, [](const Partial& p) { return p.banks.size() > 1; })) {
      each_lane(count_, [&](const Partial& partial) {
        std::vector<Scalar> places;
        for (const Scalar& bank : partial.banks) places.push_back(lane(bank));
        assign(printer_, places[0], combined(partial, places));
      });
    }
    for (int half = count_ / 2; half > 1; half /= 2) {
      each_lane(half, [&](const Partial& partial) {
        const Scalar& bank = partial.banks[0];
        assign(printer_, lane(bank),
               combined(partial, {lane(bank), lane(bank, fmt::format("lane + {}", half))}));
      });
    }
    for (const Partial& partial : partials_) {
      const Scalar& bank = partial.banks[0];
      update(printer_, {partial.accumulator.container, {}}, partial.accumulator.combiner,
             combined(partial, {lane(bank, "0"), lane(bank, "1")}));
    }
  }

 private:
  struct Partial {
    ir::Accumulator accumulator;
    std::vector<Scalar> banks = {};  ///< The names of arrays.

    bool is_flag() const { return accumulator.container.dtype == DType::Bool; }
  };

  Scalar identity(const Partial& partial) {
    return Graph(printer_).value(
        ir::identity(partial.accumulator.combiner, partial.accumulator.container.dtype));
  }

  void finish_whole(const Partial& partial) {
    const Scalar& bank = partial.banks[0];
    const std::string_view type = codegen::value_type(bank.dtype);
    const Scalar total{bank.dtype,
                       printer_.out.declare("total", type, identity(partial).real).name};
    printer_.block(fmt::format("for (long lane = 0; lane < {}; ++lane)", count_), [&] {
      assign(printer_, total, combined(partial, {total, lane(bank)}));
    });
    const ir::Container container = partial.accumulator.container;
    update(printer_, {container, {}}, partial.accumulator.combiner,
           Graph(printer_).cast(total, container.dtype));
  }

  static Scalar lane(const Scalar& bank, std::string_view index = "lane") {
    return {bank.dtype, fmt::format("{}[{}]", bank.real, index),
            fmt::format("{}[{}]", bank.imag, index)};
  }

  Scalar declare_bank(DType dtype) {
    const auto declare = [&] {
      std::string name = printer_.out.fresh_name("bank");
      printer_.out.line("{} {}[{}];", codegen::storage_type(dtype), name, count_);
      return name;
    };
    return {dtype, declare(), ir::is_complex(dtype) ? declare() : ""};
  }

  Scalar combined(const Partial& partial, const std::vector<Scalar>& places) {
    Graph graph(printer_);
    std::vector<Scalar> values;
    for (const Scalar& place : places) {
      values.push_back(graph.compute(place.dtype, place.real, place.imag));
    }
    for (std::size_t n = 0; n + 1 < values.size(); n += 2) {
      values.push_back(graph.apply(partial.accumulator.combiner, {values[n], values[n + 1]}));
    }
    return values.back();
  }

  void simd_loop(int lanes, const std::function<void()>& contents) {
    printer_.out.line("{}", vector_pragma(printer_, lanes));
    printer_.block(fmt::format("for (long lane = 0; lane < {}; ++lane)", lanes), contents);
  }

  void each_lane(int lanes, const std::function<void(const Partial&)>& contents) {
    simd_loop(lanes, [&] { std::ranges::for_each(partials_, contents); });
  }

  Printer& printer_;
  const ParallelLoop& parallel_;
  int count_;
  std::vector<Partial> partials_;
};

/// Whole vectors go through `Lanes`, and the rest through a plain loop. A short loop pays only for
/// one comparison.
void emit_in_lanes(Printer& printer, const ParallelLoop& parallel, const std::string& begin,
                   const std::string& end) {
  const int count = lane_count(parallel);
  const std::string next = printer.out.declare("next", "long", begin).name;
  printer.block(fmt::format("if ({0} < {1} && {1} - {0} >= {2})", next, end, count), [&] {
    Lanes lanes(printer, parallel, count);
    lanes.start();
    const std::string last = fmt::format("({} - {})", end, count - 1);
    const auto step = [&] { lanes.step(next); };
    if (needs_blocks(printer, parallel.node)) {
      print_in_blocks(printer, next, last, count, step);
    } else {
      if (parallel.schedule.abreast > 1)
        printer.out.line("#pragma GCC unroll {}", parallel.schedule.abreast);
      printer.block(fmt::format("for (; {0} < {1}; {0} += {2})", next, last, count), step);
    }
    lanes.finish();
  });
  print_loop(printer, parallel.node, next, end);
}

/// Whether a loop of constant length is a few short vectors. Written out one by one, they let the
/// C compiler keep arrays of that length in registers.
bool is_few_vectors(const ParallelLoop& parallel, std::int64_t trips) {
  constexpr int kMostNodes = 64;
  const int count = lane_count(parallel);
  return trips % count == 0 && count < trips && trips <= kUpdatesInFlight * count &&
         !ir::has_more_nodes(parallel.loop.body, kMostNodes);
}

void emit_few_vectors(Printer& printer, const ParallelLoop& parallel, const std::string& begin,
                      std::int64_t trips) {
  const int count = lane_count(parallel);
  const std::string next = printer.out.fresh_name("next");
  printer.out.line("#pragma GCC unroll {}", trips / count);
  printer.block(fmt::format("for (long {0} = 0; {0} < {1}; {0} += {2})", next, trips, count),
                [&] { Lanes(printer, parallel, count).step(begin + " + " + next); });
}

}  // namespace

void emit_stretch(Printer& printer, const ParallelLoop& parallel, const std::string& begin,
                  const std::string& end) {
  if (!parallel.schedule.vector) return print_loop(printer, parallel.node, begin, end);
  hoist_divisions(printer, parallel.loop.body);
  // The C compiler takes no wish to unroll beside `omp simd`.
  if (!parallel.accumulators.empty() || parallel.schedule.abreast > 1)
    return emit_in_lanes(printer, parallel, begin, end);
  const std::int64_t trips =
      parallel.schedule.threaded_work
          ? 0
          : (parallel.loop.end - parallel.loop.begin).as_constant().value_or(0);
  if (trips > 0 && is_few_vectors(parallel, trips))
    return emit_few_vectors(printer, parallel, begin, trips);
  printer.in_vector_loop = true;
  print_loop(printer, parallel.node, begin, end, vector_pragma(printer, trips));
  printer.in_vector_loop = false;
}

void emit_local_loop(Printer& printer, const ParallelLoop& parallel) {
  const std::string begin = name_index(printer, parallel.loop.begin);
  const std::string end = name_index(printer, parallel.loop.end);
  emit_stretch(printer, parallel, begin, end);
}

}  // namespace levada::cpu
