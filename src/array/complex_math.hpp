#pragma once

#include "array/formulas.hpp"

// Complex functions in terms of real ones, which have vector versions. Infinities, NaNs and signed
// zeros are as in Annex G of the C standard.
namespace levada::array::formulas {

Value complex_exp(X z);
Value complex_exp2(X z);
Value complex_expm1(X z);
Value complex_log2(X z);
Value complex_log10(X z);
Value complex_log1p(X z);
Value complex_sin(X z);
Value complex_cos(X z);
Value complex_sinh(X z);
Value complex_cosh(X z);
Value complex_sqrt(X z);

}  // namespace levada::array::formulas
