#include <aqlsim/core/error.hpp>
#include <aqlsim/core/scenario.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace aqlsim {
namespace {

void require_at_most(std::uint64_t count, std::uint64_t limit, std::string_view what) {
  if (count > limit) {
    throw InputError(fmt::format("{} {} are past the limit of {}", count, what, limit));
  }
}

void require_gpu(const Layout& layout, GpuId gpu) {
  if (gpu.value >= layout.gpus.size()) {
    throw InputError(fmt::format("GPU {} is not in the scenario", gpu.value));
  }
}

} // namespace

void require_valid(const Layout& layout) {
  require_at_most(layout.gpus.size(), limits::gpus, "GPUs");
  require_at_most(layout.queues.size(), limits::queues, "queues");
  require_at_most(layout.buffers.size(), limits::objects, "buffers");
  require_at_most(layout.signals.size(), limits::objects, "signals");
  require_at_most(layout.kernels.size(), limits::objects, "kernels");
  std::uint64_t bytes = 0;
  for (const QueueSpec& queue : layout.queues) {
    if (!std::has_single_bit(queue.slots.value)) {
      throw InputError(fmt::format("a ring's size must be a power of two, not {}", queue.slots.value));
    }
    require_at_most(queue.slots.value, limits::slots.value, "slots");
    if (queue.first_id > limits::first_id) {
      throw InputError(fmt::format("a queue's first id must be at most {}", limits::first_id.value));
    }
    require_gpu(layout, queue.gpu);
    bytes += queue.slots.value * packet_size.value;
  }
  for (const BufferSpec& buffer : layout.buffers) {
    require_at_most(buffer.size.value, limits::memory.value, "bytes in a buffer");
    if (buffer.initial.size() > (buffer.size.value + 7) / 8) {
      throw InputError(fmt::format("buffer '{}' is smaller than its initial contents", buffer.name));
    }
    if (buffer.home) {
      require_gpu(layout, *buffer.home);
    }
    bytes += buffer.size.value;
  }
  require_at_most(bytes, limits::memory.value, "bytes of rings and buffers");
}

ThreadCount Scenario::thread_count() const {
  std::uint64_t count = 0;
  for (const ThreadGroup& group : threads) {
    count += group.count.value;
  }
  return ThreadCount{static_cast<std::uint32_t>(std::min<std::uint64_t>(count, UINT32_MAX))};
}

void require_valid(const Scenario& scenario) {
  require_valid(scenario.layout);
  if (scenario.thread_count().value == 0) {
    throw InputError(fmt::format("scenario '{}' has no threads", scenario.name));
  }
  require_at_most(scenario.thread_count().value, limits::threads.value, "threads");
  if (scenario.kernels.size() != scenario.layout.kernels.size()) {
    throw InputError(fmt::format("scenario '{}' has a kernel without a body", scenario.name));
  }
}

} // namespace aqlsim
