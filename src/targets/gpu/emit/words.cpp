#include "targets/gpu/emit/words.hpp"

#include "codegen/memory.hpp"
#include "codegen/operations.hpp"
#include "codegen/values.hpp"

namespace levada::gpu {
namespace {

using codegen::Graph;
using codegen::Printer;
using codegen::Scalar;
using ir::DType;

std::vector<Scalar> parts_of(const Scalar& value) {
  std::vector<Scalar> parts = {{ir::real_part(value.dtype), value.real}};
  if (ir::is_complex(value.dtype)) parts.push_back({parts[0].dtype, value.imag});
  return parts;
}

void update_part(Printer& printer, const Scalar& place, ir::Op combiner, const Scalar& value) {
  codegen::Writer& out = printer.out;
  const int bits = 8 * ir::size_in_bytes(place.dtype);
  if (combiner == ir::Op::Add && ir::is_integer(place.dtype))
    return out.line("LV_ADD_{}(&{}, {});", bits, place.real, value.real);
  if (combiner == ir::Op::Add) {
    out.line("#ifdef LV_ADD_FLOAT");
    out.line("LV_ADD_FLOAT(&{}, {});", place.real, value.real);
    out.line("#else");
  }
  const std::string_view type = codegen::value_type(codegen::bits_type(place.dtype));
  printer.block(fmt::format("for ({0} old = *(volatile LV_GLOBAL {0}*)&{1};;)", type, place.real),
                [&] {
                  const Scalar held = from_words(printer, place.dtype, [](int) { return "old"; });
                  out.line("{} next = {};", type,
                           to_words(printer, Graph(printer).apply(combiner, {held, value}))[0]);
                  out.line("{} seen = next == old ? old : LV_SWAP_IF_{}(&{}, old, next);", type,
                           bits, place.real);
                  out.line("if (seen == old) break;");
                  out.line("old = seen;");
                });
  if (combiner == ir::Op::Add) out.line("#endif");
}

}  // namespace

int word_count(DType dtype) { return ir::is_complex(dtype) ? 2 : 1; }

std::vector<std::string> to_words(Printer& printer, const Scalar& value) {
  std::vector<std::string> words;
  for (const Scalar& part : parts_of(value))
    words.push_back("(long)" + spell_bitcast(printer, part, DType::Int64));
  return words;
}

Scalar from_words(Printer& printer, DType dtype, const std::function<std::string(int)>& word) {
  const auto part = [&](int number) {
    return spell_bitcast(printer, {DType::Int64, word(number)}, ir::real_part(dtype));
  };
  return Graph(printer).compute(dtype, part(0), ir::is_complex(dtype) ? part(1) : "");
}

// All take the first thread's result. Their own could differ in the sign of a zero, and then so
// could the branches that they take.
void combine_across(Printer& printer, const Scalar& place, ir::Op combiner,
                    std::string_view threads, std::string_view rank) {
  codegen::Writer& out = printer.out;
  const bool is_short = ir::size_in_bytes(ir::real_part(place.dtype)) <= 4;
  const auto shuffled = [&](const std::string& from) {
    const std::vector<std::string> own = to_words(printer, place);
    return from_words(printer, place.dtype, [&](int part) {
      return fmt::format("LV_SHUFFLE({}, {}, {}, {})", is_short ? "int" : "long long", own[part],
                         from, threads);
    });
  };
  const auto exchanged = [&](const std::string& slot) {
    return from_words(printer, place.dtype,
                      [&](int part) { return fmt::format("exchange[{}][{}]", part, slot); });
  };
  const auto offer = [&](const std::string& slot, const Scalar& value) {
    const std::vector<std::string> words = to_words(printer, value);
    for (std::size_t part = 0; part < words.size(); ++part)
      out.line("exchange[{}][{}] = {};", part, slot, words[part]);
  };
  const auto within_warp = [&](const std::string& count) {
    printer.block(fmt::format("for (int gap = {} / 2; gap > 0; gap /= 2)", count), [&] {
      const Scalar other = shuffled(fmt::format("({} ^ gap) % LV_WARP", rank));
      assign(printer, place, Graph(printer).apply(combiner, {place, other}));
    });
  };
  const auto at_most_a_warp = [](std::string_view count) {
    return fmt::format("({0} < LV_WARP ? {0} : LV_WARP)", count);
  };
  within_warp(at_most_a_warp(threads));
  printer.block(fmt::format("if ({} > LV_WARP)", threads), [&] {
    const std::string warps = fmt::format("{} / LV_WARP", threads);
    printer.block(fmt::format("if ({} % LV_WARP == 0)", rank),
                  [&] { offer(fmt::format("{} / LV_WARP", rank), place); });
    out.line("LV_BARRIER;");
    // Shuffles take over once a warp can hold what is left, and each warp does that for itself.
    printer.block(fmt::format("for (int gap = {} / 2; gap >= LV_WARP; gap /= 2)", warps), [&] {
      printer.block(fmt::format("if ({} < gap)", rank), [&] {
        const Scalar own = exchanged(std::string(rank));
        offer(std::string(rank),
              Graph(printer).apply(combiner, {own, exchanged(fmt::format("{} + gap", rank))}));
      });
      out.line("LV_BARRIER;");
    });
    assign(printer, place, exchanged(fmt::format("{} & ({} - 1)", rank, at_most_a_warp(warps))));
    out.line("LV_BARRIER;");
    within_warp(at_most_a_warp(warps));
  });
  printer.block(fmt::format("if ({} > 1)", threads),
                [&] { assign(printer, place, shuffled("0")); });
}

void update_atomically(Printer& printer, const ir::Memlet& target, ir::Op combiner,
                       const Scalar& value) {
  const std::vector<Scalar> places = parts_of(element(printer, target));
  for (std::size_t part = 0; part < places.size(); ++part)
    update_part(printer, places[part], combiner, parts_of(value)[part]);
}

}  // namespace levada::gpu
