#pragma once

#include <map>
#include <string>
#include <vector>

#include "driver/regions/outline.hpp"
#include "driver/scaffold.hpp"

namespace levada::driver {

/// What the source calls some of the containers and symbols.
using Labels = std::map<Name, std::string>;

/// An input or an output of a region.
struct Item {
  std::string name;
  /// A value, or else an array's first element, its extents and its strides.
  std::vector<ir::Operand> operands;
  bool is_routine = false;

  static Item array(std::string name, ir::Container container, const ir::Layout& layout);
  /// Of the symbol or container that a node defines.
  static Item of_variable(const ir::Node& definition, const Labels& labels);
  bool is_array() const { return std::holds_alternative<ir::Memlet>(operands.front()); }
  std::size_t rank() const { return operands.size() / 2; }
  ir::DType dtype() const;
};

/// One way out of a region.
struct Exit {
  std::vector<ir::NodePtr> preparation;  ///< It defines names that the outputs use.
  std::vector<Item> outputs;
};

/// Adds the numbers and arrays of a function's result. A list of arrays becomes two: their extents,
/// and all their elements. Of a choice, the parts that are not chosen are zero or empty.
void add_results(const ir::Return& result, const ir::Form& form, const Scaffold& make, Exit& exit);

}  // namespace levada::driver
