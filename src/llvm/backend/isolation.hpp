#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace levada::backend {

/// Runs `work` in a process of its own, under the time limit. Unless it succeeds, the result says
/// how it ended: "crashed", for example.
std::optional<std::string> run_isolated(const std::function<void()>& work);

/// The same for a program.
std::optional<std::string> run_isolated(std::vector<std::string> command);

}  // namespace levada::backend
