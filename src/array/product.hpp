#pragma once

#include "array/operand.hpp"

namespace levada::array {

Result matmul(Builder& builder, const View& left, const View& right);
Result dot(Builder& builder, const View& left, const View& right);

}  // namespace levada::array
