#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/c_types.hpp"
#include "codegen/printer.hpp"

namespace levada::codegen {

/// Prints the dataflow graph of one block, a statement for each node. Equal nodes are computed
/// once, so a `Graph` must not be used again after a write to memory or the end of its C block.
class Graph {
 public:
  explicit Graph(Printer& printer) : printer_(printer) {}

  Scalar value(const ir::Value& value);
  Scalar load(const ir::Memlet& source);
  /// Any operation but `Cast` and `Bitcast`.
  Scalar apply(ir::Op op, const std::vector<Scalar>& operands);
  Scalar cast(const Scalar& operand, ir::DType to);
  /// Computes C expressions for the parts of a value.
  Scalar compute(ir::DType dtype, const std::string& real, const std::string& imag = {});

 private:
  std::string temporary(std::string_view type, const std::string& text);
  Scalar literal(const ir::Constant& constant, ir::DType dtype);
  Scalar tasklet(const ir::Tasklet& tasklet, ir::DType dtype);
  Scalar vector_exp(const Scalar& exponent);
  Scalar apply_complex(ir::Op op, const std::vector<Scalar>& operands);
  Scalar by_parts(ir::Op op, const std::vector<Scalar>& operands);
  Scalar through_helper(ir::Op op, const std::vector<Scalar>& operands);
  Scalar through_libm(ir::Op op, const Scalar& operand);

  Printer& printer_;
  /// Each entry keeps its value alive, so that no other can take its address.
  std::unordered_map<const ir::ValueNode*, std::pair<ir::Value, Scalar>> printed_;
  std::unordered_map<std::string, std::string> temporaries_;
};

/// Declares variables that start as `initial`.
Parts declare_parts(Printer& printer, std::string_view prefix, const Scalar& initial);
Scalar read_parts(Printer& printer, const Parts& parts, ir::DType dtype);

/// C expressions for the scalar in the `levada_cell` named `cell`, to be given to `compute`.
Scalar cell_contents(const std::string& cell, ir::DType dtype);
void write_cell(Printer& printer, const std::string& cell, const Scalar& value);

}  // namespace levada::codegen
