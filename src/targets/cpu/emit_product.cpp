#include <map>

#include "codegen/indices.hpp"
#include "codegen/memory.hpp"
#include "codegen/statements.hpp"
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

std::string_view type_name(ir::DType dtype) {
  static const std::map<ir::DType, std::string_view> kTypes = {
      {ir::DType::Float32, "LEVADA_FLOAT32"},     {ir::DType::Float64, "LEVADA_FLOAT64"},
      {ir::DType::Complex64, "LEVADA_COMPLEX64"}, {ir::DType::Complex128, "LEVADA_COMPLEX128"},
      {ir::DType::Int32, "LEVADA_INT32"},         {ir::DType::UInt32, "LEVADA_INT32"},
      {ir::DType::Int64, "LEVADA_INT64"},         {ir::DType::UInt64, "LEVADA_INT64"}};
  return kTypes.at(dtype);
}

}  // namespace

std::string product_type(const ir::Product& product) {
  std::string type(type_name(product.result.dtype()));
  if (product.accumulates) type += " + LEVADA_ACCUMULATE";
  if (product.implementation == ir::ProductImplementation::OwnKernels)
    type += " + LEVADA_BY_OWN_KERNELS";
  if (product.implementation == ir::ProductImplementation::Library) type += " + LEVADA_BY_LIBRARY";
  return type;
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

void emit_sparse_product(codegen::Printer& printer, const ir::Node& node) {
  const ir::SparseProduct& product = *node.as<ir::SparseProduct>();
  std::string fields = fmt::format("{}, {}, {:d}", type_name(product.result.dtype()),
                                   size_in_bytes(product.starts.dtype()), product.conjugates);
  for (const ir::Expr& size : {product.block_rows(), product.block_columns, product.height(),
                               product.width(), product.capacity()})
    fields += ", " + print_index(printer, size);
  for (const ir::View* view : {&product.starts, &product.columns, &product.blocks})
    fields += ", " + address_of(printer, view->origin);
  const std::string left =
      printer.out.declare("matrix", "levada_sparse_matrix", "{" + fields + "}").name;
  const std::string count = print_index(printer, product.count());
  const std::string result = declare_matrix(printer, product.result);
  const std::string right = declare_matrix(printer, product.right);
  const std::string call = fmt::format("runtime->sparse_product(runtime, {}, &{}, &{}, &{})", count,
                                       result, left, right);
  const std::string status = printer.out.declare("t", "int", call).name;
  printer.out.leave_if(status + " < 0", status);
  printer.out.leave_if(
      status + " == LEVADA_MALFORMED",
      fmt::format("LEVADA_FIRST_FAILURE - {}",
                  add_failure_site(printer, ir::malformed_matrix(), node.location)));
}

}  // namespace levada::cpu
