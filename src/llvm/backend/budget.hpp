#pragma once

#include <set>
#include <string>

#include "llvm/exchange.hpp"

namespace levada::backend {

/// Keeps the time to build a file near twice clang's, at the cost of its lesser nests. It is asked
/// about those with the most work first. All are estimates, so a build gives the same code each
/// time.
class Budget {
 public:
  struct Nest {
    std::string function;
    double typical_work;
  };

  explicit Budget(const exchange::Request& request);

  /// False if there is no need even to optimize it.
  bool may_admit(const Nest& nest) const;
  /// If so, it is paid for. `c_bytes` includes its survey.
  bool admit(const Nest& nest, bool is_minor, std::int64_t c_bytes);

 private:
  bool is_entitled(const Nest& nest, bool is_minor) const;

  bool is_unlimited_;
  bool has_main_;
  double left_;
  std::set<std::string> served_;  ///< The functions that have a nest.
};

}  // namespace levada::backend
