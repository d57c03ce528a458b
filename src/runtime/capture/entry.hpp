#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/capture/folder.hpp"
#include "runtime/capture/npy.hpp"

namespace levada::runtime::capture {

struct Raised {
  std::string type;
  std::uint32_t line;
};

/// One run of one region, as it is being written. Unless it is published, it leaves nothing behind.
/// Every failure is a `Refusal`.
class Entry {
 public:
  Entry(Folder& folder, const Plan& plan, const RegionPlan& region, std::int64_t call,
        double bytes);
  ~Entry();
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  /// Takes the next input or, once the region has been left, the next output. `layout` has its
  /// extents, and then its strides in elements.
  void add(const std::int64_t* layout, const void* data);
  void leave(std::size_t exit);
  /// Ends the region early, after so many steps of one of its time loops.
  void stop(std::size_t excerpt, std::int64_t steps);
  bool has_all_outputs() const { return expected_ && outputs_.size() == expected_->size(); }
  /// `raises` is the exception that has ended the region, if one has.
  void publish(const std::optional<Raised>& raises);

 private:
  struct Saved {
    const ItemPlan* plan;
    Strided memory;  ///< Its data may be gone, but its address tells what it overlaps.
    std::string file = {};
    std::int64_t value = 0;
  };

  std::string save(std::string_view side, std::size_t place, const ItemPlan& item,
                   const Strided& array);
  std::string describe(const std::string& folder, const std::string& program,
                       const std::optional<Raised>& raises) const;

  Folder& folder_;
  const Plan& plan_;
  const RegionPlan& region_;
  std::int64_t call_;
  double bytes_;
  std::filesystem::path draft_;
  std::uint64_t claimed_ = 0;
  std::vector<Saved> inputs_;
  const StoredProgram* program_;
  std::size_t form_ = 0;
  const std::vector<ItemPlan>* expected_ = nullptr;  ///< The outputs, once they are known.
  std::vector<Saved> outputs_;
};

}  // namespace levada::runtime::capture
