#include <map>

#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "targets/cpu/emit.hpp"

namespace levada::cpu {
namespace {

std::string declare_matrix(codegen::Printer& printer, const ir::View& view) {
  const std::string data = address_of(printer, view.origin);
  const std::string row_stride = print_offset(printer, view.origin.container, view.axes[0].step);
  const std::string column_stride = print_offset(printer, view.origin.container, view.axes[1].step);
  const std::string fields = fmt::format("{{{}, {}, {}}}", data, row_stride, column_stride);
  return printer.out.declare("matrix", "levada_matrix", fields).name;
}

}  // namespace

std::string product_type(const ir::Product& product) {
  static const std::map<ir::DType, std::string_view> kTypes = {
      {ir::DType::Float32, "LEVADA_FLOAT32"},     {ir::DType::Float64, "LEVADA_FLOAT64"},
      {ir::DType::Complex64, "LEVADA_COMPLEX64"}, {ir::DType::Complex128, "LEVADA_COMPLEX128"},
      {ir::DType::Int32, "LEVADA_INT32"},         {ir::DType::UInt32, "LEVADA_INT32"},
      {ir::DType::Int64, "LEVADA_INT64"},         {ir::DType::UInt64, "LEVADA_INT64"}};
  return fmt::format("{}{}", kTypes.at(product.result.dtype()),
                     product.accumulates ? " + LEVADA_ACCUMULATE" : "");
}

void emit_blas_product(codegen::Printer& printer, const ir::Product& product) {
  std::string call = "runtime->product(runtime, " + product_type(product);
  for (const ir::View::Axis* axis :
       {&product.result.axes[0], &product.result.axes[1], &product.left.axes[1]}) {
    call += ", " + print_index(printer, axis->extent);
  }
  for (const ir::View* view : {&product.result, &product.left, &product.right}) {
    call += ", &" + declare_matrix(printer, *view);
  }
  printer.out.call_or_leave(call + ")");
}

}  // namespace levada::cpu
