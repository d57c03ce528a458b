#pragma once

#include <array>

#include "array/operand.hpp"

namespace levada::array {

/// In the order in which NumPy tries a ufunc's loops.
inline constexpr std::array kDTypes = {
    DType::Bool,    DType::Int8,    DType::UInt8,     DType::Int16,     DType::UInt16,
    DType::Int32,   DType::UInt32,  DType::Int64,     DType::UInt64,    DType::Float16,
    DType::Float32, DType::Float64, DType::Complex64, DType::Complex128};

DType dtype_of(const Operand& operand);
bool is_inexact(DType dtype);
/// The type that arithmetic on `dtype` is done in, since `Float16` is only for storage.
DType working_type(DType dtype);

bool casts_safely(DType from, DType to);
/// NumPy's "same_kind" rule.
bool casts_within_kind(const Operand& from, DType to);
bool casts_within_kind(DType from, DType to);

/// Whether a loop on `dtype` takes all of `operands`. A weak one counts by its kind alone.
bool can_hold(DType dtype, const std::vector<Operand>& operands);
DType result_type(const std::vector<Operand>& operands);

/// As assigning a scalar to an element does, errors included.
Value convert(Builder& builder, const Scalar& scalar, DType dtype);

}  // namespace levada::array
