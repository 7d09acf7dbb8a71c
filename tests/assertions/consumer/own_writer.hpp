#pragma once

#include <aqlsim/core/scenario.hpp>

inline aqlsim::Scenario own_writer(bool fenced) {
  using namespace aqlsim;
  Scenario scenario{"own writer"};
  scenario.add_thread("producer", [fenced, queue_id = scenario.add_queue()](auto& port) {
    const Queue& queue = port[queue_id];
    const PacketId id{port.load(queue.write_index)};
    const Packet packet = port.probe(id);
    port.store_nt(queue.slot(id) + Bytes{4}, packet.second_dword());
    for (std::size_t word = 1; word < packet.words.size(); ++word) {
      port.store_nt(queue.slot(id) + Bytes{8 * word}, packet.words[word]);
    }
    if (fenced) {
      port.sfence();
    }
    port.store_release(queue.slot(id), packet.first_dword());
    port.store_release(queue.write_index, id.value + 1);
    port.ring(queue, id);
  });
  return scenario;
}
