// Ways of using ROCr that HIP does not show the recorder.
//   hsa_client producers N   N barriers from each of four threads into one small ring, each with its own id in it
//   hsa_client hang          waits, in short spells, for a barrier whose dependency nobody sets
//   hsa_client pointer       the same, but it has a pointer to the dependency's value, which anybody may set
//   hsa_client unpublished   rings for a slot that it never fills, and exits
//   hsa_client ring N        publishes packets 0 and 1, rings with N, and exits
//   hsa_client poll|any      waits by loads, or by wait_any, for a signal that its one packet takes from 2 to 1
//   hsa_client handler       exits while a handler is yet to release its barrier
//   hsa_client interrupted   exits from a timer's handler, most likely in the middle of a recorded call
//   hsa_client signals       changes a signal in every way
//   hsa_client direct        one barrier through ROCr's functions, then one without them
//   hsa_client malformed     a packet of an unknown type
//   hsa_client fork          one barrier, then a child that only exits; its status is the child's
//   hsa_client idle          submits nothing
//   hsa_client future        plays a ROCr with tables of an unknown version
#include <aqlsim/core/writers.hpp>

#include <dlfcn.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_api_trace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace aqlsim;

hsa_queue_t* new_queue() {
  hsa_agent_t last{};
  const auto keep = [](hsa_agent_t agent, void* kept) {
    *static_cast<hsa_agent_t*>(kept) = agent;
    return HSA_STATUS_SUCCESS;
  };
  hsa_queue_t* queue = nullptr;
  if (hsa_init() != HSA_STATUS_SUCCESS || hsa_iterate_agents(keep, &last) != HSA_STATUS_SUCCESS ||
      hsa_queue_create(last, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue) != HSA_STATUS_SUCCESS) {
    std::_Exit(1);
  }
  return queue;
}

hsa_signal_t new_signal(hsa_signal_value_t value) {
  hsa_signal_t signal{};
  hsa_signal_create(value, 0, nullptr, &signal);
  return signal;
}

void wait_for_zero(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, 100'000, HSA_WAIT_STATE_BLOCKED) != 0) {
  }
}

void publish_in(const hsa_queue_t* queue, PacketId id, const Packet& packet) {
  NativePort port;
  publish(port, {address_of(queue->base_address), SlotCount{queue->size}}, Writer{}, id, {&packet, 1});
}

void submit_barrier(hsa_queue_t* queue, BarrierAnd barrier, hsa_signal_t done = {}) {
  const PacketId id{hsa_queue_add_write_index_relaxed(queue, 1)};
  while (id.value - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {
    std::this_thread::yield();
  }
  barrier.reserved2 = id.value;
  barrier.completion_signal = {Address{done.handle}};
  publish_in(queue, id, barrier);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(id.value));
}

void submit_from_threads(hsa_queue_t* queue, long count) {
  const hsa_signal_t left = new_signal(4 * count);
  std::array<std::jthread, 4> producers;
  for (std::jthread& producer : producers) {
    producer = std::jthread{[=] {
      for (long index = 0; index < count; ++index) {
        submit_barrier(queue, {}, left);
      }
    }};
  }
  wait_for_zero(left);
  hsa_signal_destroy(left);
}

void hang(hsa_queue_t* queue, bool takes_pointer) {
  hsa_signal_t gate{};
  hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &gate);
  if (volatile hsa_signal_value_t* value = nullptr; takes_pointer) {
    hsa_amd_signal_value_pointer(gate, &value);
  }
  const hsa_signal_t done = new_signal(1);
  submit_barrier(queue, {.dep_signal = {Signal{Address{gate.handle}}}}, done);
  wait_for_zero(done);
}

void ring_for_two(hsa_queue_t* queue, hsa_signal_value_t doorbell) {
  const PacketId first{hsa_queue_add_write_index_relaxed(queue, 2)};
  publish_in(queue, first, BarrierAnd{});
  publish_in(queue, first + PacketCount{1}, BarrierAnd{});
  hsa_signal_store_screlease(queue->doorbell_signal, doorbell);
}

void wait_for_second_packet(hsa_queue_t* queue, bool polls) {
  hsa_signal_t left = new_signal(2);
  submit_barrier(queue, {}, left);
  hsa_signal_condition_t condition = HSA_SIGNAL_CONDITION_EQ;
  hsa_signal_value_t zero = 0;
  while (polls ? hsa_signal_load_scacquire(left) != 0
               : hsa_amd_signal_wait_any(1, &left, &condition, &zero, 100'000, HSA_WAIT_STATE_BLOCKED, nullptr) != 0) {
  }
}

void leave_handler(hsa_queue_t* queue) {
  static const hsa_signal_t gate = new_signal(1);
  const auto release = [](hsa_signal_value_t, void*) {
    hsa_signal_store_screlease(gate, 0);
    return false;
  };
  hsa_amd_signal_async_handler(new_signal(1), HSA_SIGNAL_CONDITION_EQ, 0, release, nullptr);
  submit_barrier(queue, {.dep_signal = {Signal{Address{gate.handle}}}});
  std::_Exit(0);
}

[[noreturn]] void store_until_interrupted(hsa_queue_t* queue) {
  submit_barrier(queue, {});
  const hsa_signal_t signal = new_signal(1);
  std::signal(SIGALRM, [](int) { std::exit(0); }); // NOLINT(bugprone-signal-handler): unsafe, and common
  ualarm(2000, 0);
  for (;;) {
    hsa_signal_store_relaxed(signal, 1);
  }
}

void change_signal(hsa_queue_t* queue) {
  const hsa_signal_t signal = new_signal(10);
  hsa_signal_add_relaxed(signal, 5);
  hsa_signal_subtract_screlease(signal, 3);
  hsa_signal_or_scacquire(signal, 1);
  hsa_signal_and_relaxed(signal, 7);
  hsa_signal_xor_scacq_screl(signal, 2);
  hsa_signal_cas_relaxed(signal, 99, 98);
  hsa_signal_cas_relaxed(signal, 7, 4);
  hsa_signal_exchange_relaxed(signal, 2);
  hsa_signal_silent_store_relaxed(signal, 1);
  submit_barrier(queue, {}, signal);
  wait_for_zero(signal);
  hsa_signal_destroy(signal);
}

void submit_directly(hsa_queue_t* queue) {
  const PacketId id{
      NativePort::fetch_add(address_of(&reinterpret_cast<amd_queue_t*>(queue)->write_dispatch_id), std::uint64_t{1})};
  const hsa_signal_t done = new_signal(1);
  publish_in(queue, id, BarrierAnd{.completion_signal = {Address{done.handle}}});
  *pointer_to<amd_signal_t>(Address{queue->doorbell_signal.handle})->hardware_doorbell_ptr = id.value;
  wait_for_zero(done);
}

int offer_future_tables() {
  HsaApiTableContainer tables;
  tables.amd_ext.version.major_id = 9;
  const char* tool = std::getenv("HSA_TOOLS_LIB");
  using OnLoad = bool(HsaApiTable*, std::uint64_t, std::uint64_t, const char* const*);
  return reinterpret_cast<OnLoad*>(dlsym(dlopen(tool, RTLD_NOW), "OnLoad"))(&tables.root, 9, 0, nullptr) ? 1 : 0;
}

} // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words{argv + 1, argv + argc};
  const std::string& mode = words.at(0);
  if (mode == "future") {
    return offer_future_tables();
  }
  hsa_queue_t* queue = new_queue();
  if (mode == "producers") {
    submit_from_threads(queue, std::stol(words.at(1)));
  } else if (mode == "hang" || mode == "pointer") {
    hang(queue, mode == "pointer");
  } else if (mode == "unpublished") {
    submit_barrier(queue, {});
    hsa_queue_add_write_index_relaxed(queue, 1);
    submit_barrier(queue, {});
  } else if (mode == "ring") {
    ring_for_two(queue, std::stol(words.at(1)));
  } else if (mode == "poll" || mode == "any") {
    wait_for_second_packet(queue, mode == "poll");
  } else if (mode == "handler") {
    leave_handler(queue);
  } else if (mode == "interrupted") {
    store_until_interrupted(queue);
  } else if (mode == "signals") {
    change_signal(queue);
  } else if (mode == "direct") {
    submit_barrier(queue, {});
    submit_directly(queue);
  } else if (mode == "fork") {
    submit_barrier(queue, {});
    int status = 0;
    return fork() == 0 || (wait(&status) > 0 && status == 0) ? 0 : 1;
  } else if (mode == "malformed") {
    const hsa_signal_t done = new_signal(1);
    submit_barrier(queue, {.header = Header{0x77}}, done);
    wait_for_zero(done);
  }
  hsa_queue_destroy(queue);
  hsa_shut_down();
}
