#pragma once

#include <string>
#include <vector>

#include "targets/gpu/emit/kernel.hpp"
#include "targets/gpu/survey.hpp"

namespace levada::gpu {

/// Prints a kernel's loops, and what is in them.
///
/// All threads of a team run the body of the grid's loops alike, and so have the same variables and
/// take the same branches. They share out the loops that are spread over the team, and leave other
/// writes to their first thread. They wait for each other before and after each write.
class KernelBody {
 public:
  /// Fills in the estimates and the scratch of `kernel`.
  KernelBody(ir::NodePtr nest, const Surroundings& surroundings, Kernel& kernel);
  KernelBody(const KernelBody&) = delete;
  KernelBody& operator=(const KernelBody&) = delete;

  const codegen::Target& target() const { return target_; }
  bool has_teams() const { return has_teams_; }

 private:
  bool takes_over(codegen::Printer& printer, const ir::Node& node);
  bool print_for_first_thread(codegen::Printer& printer, const ir::Node& node);
  void print_allocation(codegen::Printer& printer, const ir::Allocate& sink);
  void print_failure(codegen::Printer& printer, const ir::Failure& failure, ir::Location location);

  void print_grid_loop(codegen::Printer& printer, const codegen::ParallelLoop& parallel);
  void print_team_loop(codegen::Printer& printer, const codegen::ParallelLoop& parallel);
  /// Thread `first` of `count` takes its share. It gives how many neighbors that is at a time.
  /// `before` and `after` print code around each, given the index.
  using Hook = std::function<void(const std::string&)>;
  int print_share(codegen::Printer& printer, const codegen::ParallelLoop& parallel,
                  std::string_view first, std::string_view count, const Hook& before,
                  const Hook& after);
  void print_poll(codegen::Printer& printer, const std::string& index);

  bool is_accumulator(ir::Container container) const;

  ir::NodePtr nest_;
  const Surroundings& surroundings_;
  Kernel& kernel_;
  Bounds bounds_;
  std::vector<ir::Accumulator> accumulators_;
  codegen::Target target_;
  bool has_teams_;
  /// Whether the code being printed is one thread's own, rather than its whole team's.
  bool is_private_;
  ir::Expr iteration_ = 0;  ///< Its number in the order of the grid's loops.
  std::string escape_ = "done";
};

}  // namespace levada::gpu
