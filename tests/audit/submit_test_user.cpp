// A user's unit test of their own submit function, on real ROCr over the emulated driver.
#include <aqlsim/hw/audit.hpp>
#include <aqlsim/sim/check.hpp>

#include <doctest/doctest.h>
#include <hsa/hsa.h>

namespace {

void submit(hsa_queue_t* queue, bool fenced) {
  const std::uint64_t id = hsa_queue_load_write_index_relaxed(queue);
  int* slot = static_cast<int*>(queue->base_address) + id % queue->size * 16;
  for (int dword = 1; dword < 16; ++dword) {
    _mm_stream_si32(slot + dword, 0);
  }
  if (fenced) {
    _mm_sfence();
  }
  __atomic_store_n(slot, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
  hsa_queue_store_write_index_relaxed(queue, id + 1);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(id));
}

hsa_queue_t* make_queue() {
  aqlsim::attach_emulated_driver();
  hsa_init();
  hsa_queue_t* queue = nullptr;
  const auto try_agent = [](hsa_agent_t agent, void* made) {
    hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_SINGLE, nullptr, nullptr, 0, 0, static_cast<hsa_queue_t**>(made));
    return HSA_STATUS_SUCCESS;
  };
  hsa_iterate_agents(try_agent, static_cast<void*>(&queue));
  return queue;
}

} // namespace

TEST_CASE("submit is ordered, and only with its fence") {
  hsa_queue_t* queue = make_queue();
  aqlsim::SimBackend checker;
  for (const bool fenced : {true, false}) {
    const aqlsim::Audit result = aqlsim::audit(aqlsim::capture_call(queue, [&] { submit(queue, fenced); }), checker);
    INFO(result.report());
    CHECK(result.verdict() == (fenced ? aqlsim::Verdict::clean : aqlsim::Verdict::violation));
  }
}
