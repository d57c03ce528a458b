#include "llvm/plugin/backend.hpp"

#include <dlfcn.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include "ir/json.hpp"
#include "llvm/bridge/linking.hpp"
#include "llvm/exchange.hpp"
#include "support/process.hpp"

namespace fs = std::filesystem;

namespace levada::plugin {
namespace {

std::string attribute(const llvm::Function& function, const char* name) {
  return function.getFnAttribute(name).getValueAsString().str();
}

bool has_feature(const llvm::Function& function, const std::string& feature) {
  const std::string features = ',' + attribute(function, "target-features") + ',';
  return features.find(",+" + feature + ',') != std::string::npos;
}

int vector_bytes_of(const llvm::Function& function) {
  const bool has_512 = has_feature(function, "avx512f") && has_feature(function, "evex512");
  const int widest = has_512 ? 64 : has_feature(function, "avx2") ? 32 : 16;
  const int preferred = std::atoi(attribute(function, "prefer-vector-width").c_str()) / 8;
  return preferred == 16 || preferred == 32 ? std::min(widest, preferred) : widest;
}

exchange::Processor processor_of(const llvm::Function& function, const Options& options) {
  return {.triple = function.getParent()->getTargetTriple(),
          .cpu = attribute(function, "target-cpu"),
          .tune = attribute(function, "tune-cpu"),
          .features = attribute(function, "target-features"),
          .vector_bytes = vector_bytes_of(function),
          .has_fma = has_feature(function, "fma") || has_feature(function, "fma4"),
          .is_this_machine = options.is_for_this_machine};
}

/// Its file and line, if clang has kept them, or else its function.
std::string place_of(const Order& order) {
  const auto& [file, line, site] = order.location;
  const std::string place = line != 0 && file < order.program.files.size()
                                ? order.program.files[file] + ':' + std::to_string(line)
                                : order.host->getName().str();
  return order.is_survey ? place + " (survey)" : place;
}

exchange::Request request_for(const llvm::Module& module, std::span<const Order> orders,
                              const Options& options, bool wants_remarks) {
  const llvm::Function* main = module.getFunction("main");
  exchange::Request request{.clang = fs::read_symlink("/proc/self/exe"),
                            .source = module.getSourceFileName(),
                            .target = options.target,
                            .reorder = options.reorder,
                            .instrument = options.instrument,
                            .is_miniature = options.is_miniature,
                            .wants_remarks = wants_remarks,
                            .instructions = module.getInstructionCount(),
                            .has_main = main != nullptr && !main->isDeclaration(),
                            .is_linked_now = environment_variable(variables::kLinks) == "1",
                            .orders = {}};
  for (const Order& order : orders) {
    request.orders.push_back({ir::to_json(order.program), order.host->getName().str(),
                              place_of(order), processor_of(*order.host, options), order.reorder,
                              order.exact_math, order.contracts, order.is_survey,
                              order.has_survey});
  }
  return request;
}

/// It lies beside the plugin.
fs::path backend_program() {
  Dl_info plugin{};
  if (dladdr(reinterpret_cast<void*>(&backend_program), &plugin) == 0)
    throw Refusal("the plugin cannot find itself");
  return fs::path(plugin.dli_fname).replace_filename("backend");
}

std::vector<exchange::Answer> ask_backend(const fs::path& folder,
                                          const exchange::Request& request) {
  exchange::write(folder / exchange::kRequestFile, request);
  const ProcessResult result = run_program(backend_program(), {folder});
  if (const auto kept = environment_variable(variables::kKeepNests); kept && !result.output.empty())
    File::open_to_append(fs::path(*kept) / "backend.log").append(result.output);
  if (result.failure) throw Refusal("it " + *result.failure);
  auto answers = exchange::read<std::vector<exchange::Answer>>(folder / exchange::kAnswersFile);
  if (answers.size() != request.orders.size()) throw Refusal("it gave too few answers");
  return answers;
}

Delivery receive(llvm::Module& module, const Order& order, const exchange::Answer& answer,
                 const fs::path& folder, const std::string& name) try {
  Delivery delivery{nullptr, answer.cause, {}};
  for (const exchange::Remark& remark : answer.remarks)
    delivery.remarks.push_back({remark.file, remark.line, remark.text});
  if (!delivery.cause.empty()) return delivery;
  std::vector<fs::path> units;
  units.reserve(answer.units.size());
  for (const std::string& unit : answer.units) units.push_back(folder / (unit + ".bc"));
  delivery.nest = link_nest(module, *order.host, units, name);
  delivery.least_work = static_cast<double>(answer.least_work);
  return delivery;
} catch (const std::exception& error) {
  return {nullptr, std::string("its optimized code cannot be used: ") + error.what(), {}};
}

}  // namespace

std::optional<std::string> obstacle_in(const llvm::Function& function) {
  using llvm::Attribute;
  const llvm::Module& module = *function.getParent();
  const llvm::Triple triple(module.getTargetTriple());
  if (triple.getArch() != llvm::Triple::x86_64 || !triple.isOSLinux() ||
      triple.getEnvironment() != llvm::Triple::GNU)
    return "Levada's runtime is only for x86-64 Linux with glibc";
  if (!has_feature(function, "sse2") || function.hasFnAttribute(Attribute::NoImplicitFloat) ||
      attribute(function, "use-soft-float") == "true" ||
      module.getCodeModel() == llvm::CodeModel::Kernel)
    return "its function may not use vector registers";
  if (function.hasOptSize()) return "its function is optimized for size";
  for (const auto sanitizer :
       {Attribute::SanitizeAddress, Attribute::SanitizeHWAddress, Attribute::SanitizeMemory,
        Attribute::SanitizeThread, Attribute::SanitizeNumericalStability}) {
    if (function.hasFnAttribute(sanitizer)) return "a sanitizer is to see its accesses";
  }
  return std::nullopt;
}

std::vector<Delivery> deliver(llvm::Module& module, std::span<const Order> orders,
                              const Options& options, bool wants_remarks) try {
  if (orders.empty()) return {};
  const TemporaryFolder folder;
  std::vector<exchange::Answer> answers =
      ask_backend(folder.path(), request_for(module, orders, options, wants_remarks));
  std::vector<Delivery> deliveries;
  deliveries.reserve(orders.size());
  for (std::size_t n = 0; n < orders.size(); ++n) {
    if (const auto obstacle = obstacle_in(*orders[n].host)) answers[n].cause = *obstacle;
    deliveries.push_back(
        receive(module, orders[n], answers[n], folder.path(), exchange::nest_name(n)));
  }
  return deliveries;
} catch (const std::exception& error) {
  return std::vector<Delivery>(
      orders.size(), {nullptr, std::string("Levada's back end failed: ") + error.what(), {}});
}

}  // namespace levada::plugin
