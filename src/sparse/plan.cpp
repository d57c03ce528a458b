#include "sparse/plan.hpp"

#include <utility>

#include "driver/executable.hpp"

namespace levada::sparse {

Plan::Side::Side(StoredMatrix stored, const Plan& plan)
    : matrix(std::move(stored)),
      engine(plan.target_ == driver::kCpu
                 ? host_engine(matrix.blocks())
                 : device_engine(matrix.blocks(), plan.target_, plan.options_)) {}

Plan::Plan(const Blocks& matrix, std::string target, DeviceOptions options)
    : target_(std::move(target)), options_(options), plain_(StoredMatrix(matrix), *this) {}

Plan::~Plan() { delete &locks(); }

Plan::Locks& Plan::locks() const {
  Locks* known = locks_;
  if (known->process == getpid()) return *known;
  auto fresh = std::make_unique<Locks>();  // the old ones may be held, and so are never destroyed
  return locks_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

std::shared_lock<std::shared_mutex> Plan::reading() const {
  Locks& own = locks();
  const std::lock_guard turn(own.turnstile);
  return std::shared_lock(own.values);
}

const Plan::Side& Plan::side(bool transposes) const {
  if (!transposes) return plain_;
  const std::lock_guard lock(locks().transposing);
  if (!transposed_) transposed_ = std::make_unique<Side>(plain_.matrix.transposed(), *this);
  return *transposed_;
}

void Plan::apply(const Operands& operands, bool transposes) const {
  const std::shared_lock lock = reading();
  side(transposes).engine->apply(operands);
}

std::string Plan::explain(const Operands& operands, bool transposes) const {
  const std::shared_lock lock = reading();
  return side(transposes).engine->explain(operands);
}

runtime::profile::Work Plan::work_of(const Operands& operands, bool transposes) const {
  const std::shared_lock lock = reading();
  const StoredMatrix& stored = side(transposes).matrix;
  const Blocks& blocks = stored.blocks();
  const Type sums = result_type(blocks.type);
  const bool is_pair = is_complex(sums);
  const long item = static_cast<long>(bytes_of(blocks.type));
  const long value_bytes = target_ == driver::kCpu ? static_cast<long>(bytes_of(sums)) : item;
  const long values = blocks.capacity * blocks.height * blocks.width;
  const long results = blocks.rows() * operands.count;
  const long written = results * static_cast<long>(bytes_of(sums));
  const bool multiplies = operands.alpha != 0.0 && operands.count > 0;
  if (!multiplies && operands.beta == 1.0) return {};

  runtime::profile::Work work;
  long flops = operands.beta != 0.0 ? results * (is_pair ? 6 : 1) : 0;
  if (multiplies) {
    flops += values * operands.count * (is_pair ? 8 : 2);
    if (operands.alpha != 1.0) flops += results * (is_pair ? 6 : 1);
    if (operands.beta != 0.0) flops += results * (is_pair ? 2 : 1);
    work.read_bytes = values * value_bytes +
                      (blocks.capacity + blocks.block_rows + 1) * blocks.index_bytes +
                      stored.used_columns() * blocks.width * operands.count * item;
  }
  (sums == Type::Float32 || sums == Type::Complex64 ? work.single_flops : work.double_flops) =
      flops;
  work.working_set = work.read_bytes + written;
  if (operands.beta != 0.0) work.read_bytes += written;
  work.bytes = work.read_bytes + written;
  return work;
}

void Plan::update(const void* values) {
  const std::lock_guard turn(locks().turnstile);
  const std::unique_lock lock(locks().values);
  for (Side* one : {&plain_, transposed_.get()}) {
    if (one == nullptr) continue;
    one->matrix.set_values(values);
    one->engine->refresh();
  }
}

}  // namespace levada::sparse
