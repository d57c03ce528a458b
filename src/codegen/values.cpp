#include "codegen/values.hpp"

#include <fmt/format.h>

#include <cmath>

#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "codegen/operations.hpp"
#include "support/overloaded.hpp"

namespace levada::codegen {
namespace {

using ir::DType;
using ir::Op;

Scalar real_of(const Scalar& value) { return {ir::real_part(value.dtype), value.real}; }

/// A real operand among complex ones, such as the condition of a `Select`, serves both parts.
Scalar imag_of(const Scalar& value) {
  return ir::is_complex(value.dtype) ? Scalar{ir::real_part(value.dtype), value.imag} : value;
}

Scalar zero(DType dtype) { return {dtype, float_literal(0, dtype)}; }

DType result_of(Op op, const std::vector<Scalar>& operands) {
  std::vector<DType> types;
  for (const Scalar& operand : operands) types.push_back(operand.dtype);
  return ir::result_type(op, types).value();
}

}  // namespace

std::string Graph::temporary(std::string_view type, const std::string& text) {
  const auto [entry, added] = temporaries_.try_emplace(fmt::format("{} {}", type, text));
  if (added) entry->second = printer_.out.declare("t", type, text).name;
  return entry->second;
}

Scalar Graph::compute(DType dtype, const std::string& real, const std::string& imag) {
  Scalar result{dtype, temporary(value_type(dtype), real)};
  if (ir::is_complex(dtype)) result.imag = temporary(value_type(dtype), imag);
  return result;
}

Scalar Graph::value(const ir::Value& value) {
  if (const auto found = printed_.find(value.get()); found != printed_.end()) {
    return found->second.second;
  }
  const DType dtype = value.dtype();
  const Scalar result = match(
      value->kind, [&](const ir::Constant& constant) { return literal(constant, dtype); },
      [&](const ir::Index& index) {
        return Scalar{dtype, name_index(printer_, index.expr), {}, index.expr.as_constant()};
      },
      [&](const ir::Use& use) { return read_parts(printer_, printer_.parts(use.symbol), dtype); },
      [&](const ir::Load& access) { return load(access.source); },
      [&](const ir::Tasklet& operation) { return tasklet(operation, dtype); });
  printed_.try_emplace(value.get(), value, result);
  return result;
}

Scalar Graph::load(const ir::Memlet& source) {
  const Scalar place = element(printer_, source);
  return compute(place.dtype, place.real, place.imag);
}

Scalar Graph::literal(const ir::Constant& constant, DType dtype) {
  if (dtype == DType::Bool || ir::is_integer(dtype)) {
    return {dtype, integer_literal(constant.bits, dtype), {}, constant.bits};
  }
  const double real = constant.number.real();
  if (dtype == DType::Float16) {
    return cast({DType::Float32, float_literal(real, DType::Float32)}, dtype);
  }
  Scalar result{dtype, float_literal(real, ir::real_part(dtype))};
  if (ir::is_complex(dtype)) {
    result.imag = float_literal(constant.number.imag(), ir::real_part(dtype));
  }
  if (constant.number.imag() == 0 && std::fabs(real) < 0x1p63 && real == std::trunc(real)) {
    result.whole = static_cast<std::int64_t>(real);
  }
  return result;
}

Scalar Graph::tasklet(const ir::Tasklet& tasklet, DType dtype) {
  std::vector<Scalar> operands;
  for (const ir::Value& operand : tasklet.operands) operands.push_back(value(operand));
  if (tasklet.op == Op::Cast) return cast(operands[0], dtype);
  if (tasklet.op == Op::Bitcast) return compute(dtype, spell_bitcast(printer_, operands[0], dtype));
  return apply(tasklet.op, operands);
}

Scalar Graph::cast(const Scalar& operand, DType to) {
  if (operand.dtype == to) return operand;
  const bool from_complex = ir::is_complex(operand.dtype);
  if (from_complex && to == DType::Bool) {
    return apply(Op::Or, {cast(real_of(operand), to), cast(imag_of(operand), to)});
  }
  if (!ir::is_complex(to)) return compute(to, spell_real_cast(printer_, real_of(operand), to));
  const DType part = ir::real_part(to);
  return {to, cast(real_of(operand), part).real,
          (from_complex ? cast(imag_of(operand), part) : zero(part)).real};
}

Scalar Graph::apply(Op op, const std::vector<Scalar>& operands) {
  if (ir::is_complex(operands.back().dtype)) return apply_complex(op, operands);
  const DType dtype = result_of(op, operands);
  if (op == Op::Exp && printer_.in_vector_loop) return vector_exp(operands[0]);
  if (op == Op::MakeComplex) return {dtype, operands[0].real, operands[1].real};
  return compute(dtype, spell_real_operation(printer_, op, operands));
}

// libmvec takes a slow path for each result that underflows, as most of a Gaussian's tail does.
Scalar Graph::vector_exp(const Scalar& exponent) {
  const DType dtype = exponent.dtype;
  const Scalar least = value(ir::floating(dtype == DType::Float32 ? -104 : -746, dtype));
  const Scalar vanishes = apply(Op::Less, {exponent, least});
  const Scalar harmless = apply(Op::Select, {vanishes, zero(dtype), exponent});
  const Scalar power = compute(dtype, spell_real_operation(printer_, Op::Exp, {harmless}));
  return apply(Op::Select, {vanishes, zero(dtype), power});
}

Scalar Graph::apply_complex(Op op, const std::vector<Scalar>& operands) {
  const Scalar& first = operands[0];
  switch (op) {
    case Op::Real:
      return real_of(first);
    case Op::Imag:
      return imag_of(first);
    case Op::Add:
    case Op::Subtract:
    case Op::Negate:
    case Op::Select:
      return by_parts(op, operands);
    case Op::Equal:
    case Op::NotEqual: {
      const Scalar parts = by_parts(op, operands);
      return apply(op == Op::Equal ? Op::And : Op::Or,
                   {{DType::Bool, parts.real}, {DType::Bool, parts.imag}});
    }
    case Op::MultiplyAdd:
      return apply(Op::Add, {apply(Op::Multiply, {first, operands[1]}), operands[2]});
    case Op::Power:
      if (operands[1].whole == 2) return apply(Op::Multiply, {first, first});
      return through_helper(op, operands);
    case Op::Multiply:
    case Op::Divide:
    case Op::Abs:
    case Op::Minimum:
    case Op::Maximum:
    case Op::Less:
    case Op::LessEqual:
      return through_helper(op, operands);
    default:
      return through_libm(op, first);
  }
}

Scalar Graph::by_parts(Op op, const std::vector<Scalar>& operands) {
  std::vector<Scalar> reals;
  std::vector<Scalar> imags;
  for (const Scalar& operand : operands) {
    reals.push_back(real_of(operand));
    imags.push_back(imag_of(operand));
  }
  return {operands.back().dtype, apply(op, reals).real, apply(op, imags).real};
}

Scalar Graph::through_helper(Op op, const std::vector<Scalar>& operands) {
  const DType dtype = operands[0].dtype;
  std::vector<std::string> parts;
  for (const Scalar& operand : operands) parts.insert(parts.end(), {operand.real, operand.imag});
  const std::string helper =
      printer_.prelude.helper(fmt::format("complex_{}", ir::info(op).name), dtype);
  const std::string call = fmt::format("{}({})", helper, fmt::join(parts, ", "));
  const DType result = result_of(op, operands);
  if (!ir::is_complex(result)) return compute(result, call);
  const std::string pair = temporary(printer_.prelude.helper("pair", dtype), call);
  return {dtype, pair + ".re", pair + ".im"};
}

Scalar Graph::through_libm(Op op, const Scalar& operand) {
  const DType dtype = operand.dtype;
  const std::string result = temporary(
      fmt::format("_Complex {}", value_type(dtype)),
      fmt::format("{}(__builtin_complex({}, {}))", printer_.prelude.math(libm_name(op), 1, dtype),
                  operand.real, operand.imag));
  return compute(dtype, "__real__ " + result, "__imag__ " + result);
}

Parts declare_parts(Printer& printer, std::string_view prefix, const Scalar& initial) {
  const std::string_view type = value_type(initial.dtype);
  Parts parts{printer.out.declare(prefix, type, initial.real)};
  if (ir::is_complex(initial.dtype)) parts.imag = printer.out.declare(prefix, type, initial.imag);
  return parts;
}

Scalar read_parts(Printer& printer, const Parts& parts, DType dtype) {
  return {dtype, printer.out.read(parts.real), parts.imag ? printer.out.read(*parts.imag) : ""};
}

Scalar cell_contents(const std::string& cell, DType dtype) {
  const std::string start = fmt::format("(({})&{})", pointer_type(dtype), cell);
  return {dtype, start + "[0]", start + "[1]"};
}

void write_cell(Printer& printer, const std::string& cell, const Scalar& value) {
  assign(printer, cell_contents(cell, value.dtype), value);
}

}  // namespace levada::codegen
