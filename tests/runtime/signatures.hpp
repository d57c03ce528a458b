#pragma once

#include <string>
#include <type_traits>

namespace levada::runtime::device {

/// How a value is passed: its size, and whether it is a float. Through a pointer that the callee
/// writes a number to, the size of that counts too.
template <class T>
std::string passing() {
  using Target = std::remove_pointer_t<T>;
  constexpr bool is_int_result =
      std::is_pointer_v<T> && (std::is_same_v<Target, int> || std::is_same_v<Target, unsigned>);
  return (std::is_floating_point_v<T> ? "f" : "i") + std::to_string(sizeof(T)) +
         (is_int_result ? " to i4, " : ", ");
}

template <class Result, class... Parameters>
std::string signature_of(Result (*)(Parameters...)) {
  return (passing<Result>() + ... + passing<Parameters>());
}

template <class Function>
std::string signature() {
  return signature_of(static_cast<Function*>(nullptr));
}

#define CHECK_OWN(name, result, parameters) \
  EXPECT_EQ(signature<result parameters>(), signature_of(decltype(&name){})) << #name;

}  // namespace levada::runtime::device
