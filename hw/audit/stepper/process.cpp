#include "process.hpp"

#include "signals.hpp"

namespace aqlsim::stepper {
namespace {

class PageSource final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t size, std::size_t) override {
    return pointer_to<void>(Pages::map(Bytes{size}, PROT_READ | PROT_WRITE));
  }
  void do_deallocate(void* start, std::size_t size, std::size_t) override { munmap(start, size); }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

// Never destroyed: threads submit while the process exits. The C++ library is our own copy, and so is its default.
[[gnu::constructor]] void make_heap() {
  std::pmr::set_default_resource(
      new std::pmr::unsynchronized_pool_resource{{.largest_required_pool_block = page_size.value}, new PageSource});
}

constinit std::mutex process_mutex;

} // namespace

constinit std::atomic<Process*> audited_program;

std::unique_lock<std::mutex> lock_process() { return std::unique_lock{process_mutex}; }

Exclusive::Exclusive() : was_stepping_(exchange_trap_flag(false)), signals_(block_asynchronous_signals()) {
  lock_ = lock_process();
}

Exclusive::~Exclusive() {
  lock_.unlock();
  restore_signals(signals_);
  exchange_trap_flag(was_stepping_);
}

std::pair<const QueueRef*, Place> Process::locate(Address address) const {
  for (const QueueRef& queue : queues) {
    if (const Place place = queue->locate(address); place.space != Space::elsewhere) {
      return {&queue, place};
    }
  }
  return {};
}

void Process::add_queue(const hsa_queue_s& queue, MemoryType ring) {
  queues.push_back(std::allocate_shared<WatchedQueue>(std::pmr::polymorphic_allocator{}, queue, ring, !call));
  ++journal.log().queues;
}

void Process::remove_queue(const hsa_queue_s& queue) {
  std::erase_if(queues, [&queue](const QueueRef& watched) {
    if (watched->handle() == &queue) {
      watched->release();
    }
    return watched->handle() == &queue;
  });
}

} // namespace aqlsim::stepper
