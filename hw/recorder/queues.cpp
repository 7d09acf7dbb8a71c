// A packet processor may take a packet, and reset its header, as soon as the write index covers it. So the program
// reserves slots on a counter of the recorder's, and the write index follows at each doorbell, over recorded packets.
#include "hooks.hpp"
#include "outbox.hpp"

#include <aqlsim/core/native_port.hpp>

#include <hsa/amd_hsa_queue.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>

namespace aqlsim::recorder {
namespace {

using ErrorCallback = void (*)(hsa_status_t, hsa_queue_t*, void*);

/// All but `handle`, `doorbell` and the reserved counter is guarded by the Outbox.
struct RecordedQueue {
  std::atomic<const hsa_queue_t*> handle;
  std::atomic<std::uint64_t> doorbell;
  channel::Indices* indices = nullptr;
  /// The write index as the GPU sees it.
  PacketId recorded;
  Queue ring;
  QueueId id;
  /// Every request for a GPU's cooperative queue gives the same one.
  unsigned users = 0;
  bool bypassed = false;
};

std::array<RecordedQueue, channel::most_live_queues> queue_places;
std::atomic<std::size_t> places_used;
QueueId next_queue_id;
decltype(hsa_amd_pointer_info)* pointer_info;

std::span<RecordedQueue> known_queues() { return {queue_places.data(), places_used.load(std::memory_order_acquire)}; }

template <auto Member, class Key> RecordedQueue* queue_with(Key key) {
  for (RecordedQueue& queue : known_queues()) {
    if ((queue.*Member).load(std::memory_order_acquire) == key) {
      return &queue;
    }
  }
  return nullptr;
}

RecordedQueue* queue_at(const hsa_queue_t* handle) { return queue_with<&RecordedQueue::handle>(handle); }

channel::Slot read_slot(const RecordedQueue& queue, PacketId id, PacketId read_index) {
  channel::Slot slot{.id = id, .read_index = read_index, .queue = queue.id};
  std::memcpy(slot.words.data(), pointer_to<void>(queue.ring.slot(id)), packet_size.value);
  return slot;
}

bool is_bypassed(RecordedQueue& queue, const Outbox& outbox) {
  if (!queue.bypassed && NativePort::load(queue.ring.write_index) != queue.recorded.value) {
    queue.bypassed = true;
    outbox.send(channel::Kind::gap,
                "a queue's write index was moved without ROCr's functions, which hides its packets");
  }
  return queue.bypassed;
}

void vacate(RecordedQueue& queue) {
  queue.doorbell = 0;
  queue.handle = nullptr;
  queue.users = 0;
}

void send_indices(RecordedQueue& queue, const Outbox& outbox) {
  if (!is_bypassed(queue, outbox)) {
    outbox.send(channel::Kind::queue_seen,
                bytes_of(trace::QueueSeen{queue.id, PacketId{queue.indices->reserved}, queue.indices->rung_until,
                                          PacketId{NativePort::load(queue.ring.read_index)}}));
  }
}

void forget(RecordedQueue& queue, const Outbox& outbox) {
  send_indices(queue, outbox);
  queue.indices->in_use = false;
  outbox.send(channel::Kind::queue_destroyed, bytes_of(trace::QueueDestroyed{queue.id}));
  vacate(queue);
}

GpuId position_among_gpus(hsa_agent_t wanted) {
  std::pair search{wanted, GpuId{}};
  const auto visit = [](hsa_agent_t agent, void* data) {
    auto& [sought, position] = *static_cast<decltype(search)*>(data);
    if (agent.handle == sought.handle) {
      return HSA_STATUS_INFO_BREAK;
    }
    hsa_device_type_t type{};
    runtime.hsa_agent_get_info_fn(agent, HSA_AGENT_INFO_DEVICE, &type);
    position.value += type == HSA_DEVICE_TYPE_GPU ? 1 : 0;
    return HSA_STATUS_SUCCESS;
  };
  runtime.hsa_iterate_agents_fn(visit, &search);
  return search.second;
}

MemoryType ring_type(const hsa_queue_t& queue, hsa_agent_t agent) {
  hsa_amd_pointer_info_t info{.size = sizeof info};
  pointer_info(queue.base_address, &info, nullptr, nullptr, nullptr);
  return info.agentOwner.handle == agent.handle ? MemoryType::write_combining : MemoryType::write_back;
}

void remember(const hsa_queue_t* handle, hsa_agent_t agent) {
  trace::QueueCreated created{.slots = SlotCount{handle->size},
                              .address = address_of(handle),
                              .gpu = position_among_gpus(agent),
                              .ring = ring_type(*handle, agent)};
  const Outbox outbox;
  channel::Control* control = shared_control();
  if (control == nullptr) {
    return;
  }
  RecordedQueue* queue = queue_at(handle);
  if (queue != nullptr) {
    ++queue->users;
    return;
  }
  queue = queue_at(nullptr);
  if (queue == nullptr && places_used == channel::most_live_queues) {
    outbox.send(channel::Kind::gap, "a process had more than 1024 queues at once");
    return;
  }
  queue = queue != nullptr ? queue : &queue_places.at(places_used++);
  const auto* indices = reinterpret_cast<const amd_queue_t*>(handle);
  queue->ring = {address_of(handle->base_address), created.slots, address_of(&indices->write_dispatch_id),
                 address_of(&indices->read_dispatch_id)};
  queue->indices = &control->indices.at(static_cast<std::size_t>(queue - queue_places.data()));
  queue->indices->rung_until = queue->recorded = PacketId{indices->write_dispatch_id};
  queue->indices->reserved = queue->recorded.value;
  queue->indices->queue = queue->id = created.queue = QueueId{next_queue_id.value++};
  queue->indices->in_use = true;
  queue->users = 1;
  queue->bypassed = false;
  queue->doorbell = handle->doorbell_signal.handle;
  queue->handle = handle;
  created.already_running = queue->recorded.value != 0;
  outbox.send(channel::Kind::queue_created, bytes_of(created));
}

struct ErrorHandler {
  ErrorCallback callback;
  void* data;
};

void on_queue_error(hsa_status_t status, hsa_queue_t* source, void* data) {
  const char* message = "unknown queue error";
  runtime.hsa_status_string_fn(status, &message);
  {
    const Outbox outbox;
    outbox.send(channel::Kind::faulted, message);
    if (const RecordedQueue* queue = queue_at(source)) {
      const PacketId next{NativePort::load(queue->ring.read_index)};
      channel::Slot slot = read_slot(*queue, next, next);
      slot.id = queue->recorded;
      if (next < queue->recorded) {
        outbox.send(channel::Kind::stuck, bytes_of(slot));
      }
    }
  }
  const auto* handler = static_cast<const ErrorHandler*>(data);
  if (handler->callback == nullptr) {
    // What ROCr does for a queue that has no callback.
    std::fprintf(stderr, "The queue at %p stopped: %s\n", static_cast<void*>(source), message);
    std::abort();
  }
  handler->callback(status, source, handler->data);
}

hsa_status_t create_queue(hsa_agent_t agent, std::uint32_t size, hsa_queue_type32_t type, ErrorCallback callback,
                          void* data, std::uint32_t private_size, std::uint32_t group_size, hsa_queue_t** queue) {
  // Never freed: the runtime's error thread may still be using it while the queue is destroyed.
  auto* handler = new ErrorHandler{callback, data};
  const hsa_status_t status =
      runtime.hsa_queue_create_fn(agent, size, type, on_queue_error, handler, private_size, group_size, queue);
  if (status == HSA_STATUS_SUCCESS) {
    remember(*queue, agent);
  }
  return status;
}

hsa_status_t destroy_queue(hsa_queue_t* handle) {
  if (RecordedQueue* queue = handle != nullptr ? queue_at(handle) : nullptr) {
    const Outbox outbox;
    if (--queue->users == 0) {
      forget(*queue, outbox);
    }
  }
  return runtime.hsa_queue_destroy_fn(handle);
}

/// Replaces the entries of one write-index operation, in each of its memory orders. `Operation` is locked or a load,
/// and the release store of the real write index brings the sfence that ROCr's would have had.
template <auto Operation, auto... Entries> void use_reserved_counter(CoreApiTable& core) {
  const auto replace = [&core]<auto Entry>() {
    core.*Entry = [](const hsa_queue_t* handle, auto... operands) {
      RecordedQueue* queue = queue_at(handle);
      return queue != nullptr ? Operation(queue->indices->reserved, operands...)
                              : (runtime.*Entry)(handle, operands...);
    };
  };
  (replace.template operator()<Entries>(), ...);
}

using Counter = std::atomic<std::uint64_t>;
std::uint64_t load_counter(Counter& counter) { return counter; }
void store_counter(Counter& counter, std::uint64_t value) { counter = value; }
std::uint64_t add_to_counter(Counter& counter, std::uint64_t count) { return counter.fetch_add(count); }
std::uint64_t swap_counter(Counter& counter, std::uint64_t expected, std::uint64_t value) {
  counter.compare_exchange_strong(expected, value);
  return expected;
}

} // namespace

bool ring_recorded_queue(hsa_signal_t doorbell, hsa_signal_value_t value) {
  RecordedQueue* queue = queue_with<&RecordedQueue::doorbell>(doorbell.handle);
  if (queue == nullptr) {
    return false;
  }
  const Outbox outbox;
  if (is_bypassed(*queue, outbox)) {
    runtime.hsa_signal_store_screlease_fn(doorbell, value);
    return true;
  }
  const PacketId reserved{queue->indices->reserved};
  PacketId& rung_until = queue->indices->rung_until;
  const bool was_sound = rung_until <= reserved;
  rung_until = std::max(rung_until, PacketId{static_cast<std::uint64_t>(value) + 1});
  if (was_sound && rung_until > reserved) {
    send_indices(*queue, outbox);
  }
  // Going past the highest doorbell would cure the hang of a program that rings too low.
  // A reserved slot that is not free yet still holds the last lap's header.
  const PacketId read_index{NativePort::load(queue->ring.read_index)};
  const PacketId limit = std::min({reserved, rung_until, read_index + PacketCount{queue->ring.slots.value}});
  PacketId end = queue->recorded;
  while (end < limit && Header{NativePort::load<std::uint16_t>(queue->ring.slot(end))}.published()) {
    ++end.value;
  }
  if (end == queue->recorded) {
    return true; // an earlier slot is unfinished, and its doorbell will take this one along
  }
  for (PacketId& id = queue->recorded; id < end; ++id.value) {
    const auto kind = id.value + 1 == end.value ? channel::Kind::rung : channel::Kind::submitted;
    outbox.send(kind, bytes_of(read_slot(*queue, id, read_index)));
  }
  runtime.hsa_queue_store_write_index_screlease_fn(queue->handle, end.value);
  runtime.hsa_signal_store_screlease_fn(doorbell, static_cast<hsa_signal_value_t>(end.value - 1));
  return true;
}

void check_queues() {
  const Outbox outbox;
  for (RecordedQueue& queue : known_queues()) {
    if (queue.users > 0) {
      send_indices(queue, outbox);
    }
  }
}

void forget_queues() {
  const Outbox outbox;
  for (RecordedQueue& queue : known_queues()) {
    if (queue.users > 0) {
      forget(queue, outbox);
    }
  }
}

void hook_queues(CoreApiTable& core, const ExtensionTable& extensions) {
  using T = CoreApiTable;
  // A forked child has none of the queues' memory.
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] {
    for (RecordedQueue& queue : known_queues()) {
      vacate(queue);
    }
    next_queue_id = {};
  });
  pointer_info = extensions.at<decltype(hsa_amd_pointer_info)>(ExtensionTable::Entry::pointer_info);
  core.hsa_queue_create_fn = create_queue;
  core.hsa_queue_destroy_fn = destroy_queue;
  use_reserved_counter<load_counter, &T::hsa_queue_load_write_index_relaxed_fn,
                       &T::hsa_queue_load_write_index_scacquire_fn>(core);
  use_reserved_counter<store_counter, &T::hsa_queue_store_write_index_relaxed_fn,
                       &T::hsa_queue_store_write_index_screlease_fn>(core);
  use_reserved_counter<add_to_counter, &T::hsa_queue_add_write_index_relaxed_fn,
                       &T::hsa_queue_add_write_index_scacquire_fn, &T::hsa_queue_add_write_index_screlease_fn,
                       &T::hsa_queue_add_write_index_scacq_screl_fn>(core);
  use_reserved_counter<swap_counter, &T::hsa_queue_cas_write_index_relaxed_fn,
                       &T::hsa_queue_cas_write_index_scacquire_fn, &T::hsa_queue_cas_write_index_screlease_fn,
                       &T::hsa_queue_cas_write_index_scacq_screl_fn>(core);
}

} // namespace aqlsim::recorder
