#include "harness/scripted.hpp"

#include "harness/memory_map.hpp"

#include <aqlsim/core/error.hpp>

#include <algorithm>

namespace aqlsim {
namespace {

class ScriptedThread {
public:
  ScriptedThread(std::shared_ptr<const Witness> witness, std::size_t thread)
      : witness_(std::move(witness)), events_(witness_->scripts[thread].events) {}

  void operator()(HardwarePort& port) const {
    for (std::span<const Performed> rest = events_; !rest.empty();) {
      rest = rest.subspan(perform(port, rest));
    }
  }

private:
  /// Addresses are model addresses, and so are the values that point to something.
  [[nodiscard]] std::uint64_t real(const HardwarePort& port, std::uint64_t word) const {
    const Place place = place_of(Address{word});
    return extent_of(witness_->layout, place) ? real_address(port.bindings(), place).value : word;
  }

  /// Performs the first instruction of `events`, and returns how many of them that was.
  std::size_t perform(HardwarePort& port, std::span<const Performed> events) const {
    const Event& event = events.front().event;
    const Address at{real(port, event.address.value)};
    const auto is_whole = [&](std::size_t words) {
      return events.size() >= words && event.address.value % (8 * words) == 0 &&
             std::ranges::all_of(events.subspan(1, words - 1), [](const Performed& piece) {
               return piece.event.same_instruction && piece.event.width == 8;
             });
    };
    if (event.kind == EventKind::store_direct) {
      Packet packet;
      if (!is_whole(packet.words.size())) {
        throw Unavailable("it uses MOVDIRI, which only the simulator runs");
      }
      for (std::size_t word = 0; word < packet.words.size(); ++word) {
        packet.words[word] = real(port, events[word].event.value);
      }
      port.store_direct(at, packet, event.site);
      return packet.words.size();
    }
    if (event.kind == EventKind::store_nt && is_whole(2)) {
      port.store_nt(at, WordPair{real(port, event.value), real(port, events[1].event.value)}, event.site);
      return 2;
    }
    if (!is_access(event.kind)) {
      perform_other(port, event);
      return 1;
    }
    switch (event.width) {
    case 1: access<std::uint8_t>(port, at, events.front()); break;
    case 2: access<std::uint16_t>(port, at, events.front()); break;
    case 4: access<std::uint32_t>(port, at, events.front()); break;
    case 8: access<std::uint64_t>(port, at, events.front()); break;
    default: throw Unavailable("it has a misaligned access, which only the simulator replays");
    }
    return 1;
  }

  template <class T> void access(HardwarePort& port, Address at, const Performed& performed) const {
    const auto& [event, result] = performed;
    const auto value = static_cast<T>(real(port, event.value));
    const std::uint64_t operand = real(port, static_cast<std::uint64_t>(event.condition.operand));
    const auto expect = [&, wanted = real(port, result)](T read) {
      if (read != wanted) {
        port.abandon_run();
      }
    };
    switch (event.kind) {
    case EventKind::load: expect(port.load<T>(at, event.site)); break;
    case EventKind::wait:
      port.wait<T>(at, {event.condition.comparison, static_cast<std::int64_t>(operand), event.condition.mask},
                   event.site);
      break;
    case EventKind::fetch_add: expect(port.fetch_add(at, value, event.site)); break;
    case EventKind::exchange: expect(port.exchange(at, value, event.site)); break;
    case EventKind::compare_exchange:
      expect(port.compare_exchange(at, static_cast<T>(operand), value, event.site));
      break;
    case EventKind::store_nt:
      if constexpr (sizeof(T) >= 4) {
        port.store_nt(at, value, event.site);
        break;
      }
      [[fallthrough]];
    default: port.store(at, value, event.site);
    }
  }

  static void perform_other(HardwarePort& port, const Event& event) {
    switch (event.kind) {
    case EventKind::sfence: port.sfence(); break;
    case EventKind::mfence: port.mfence(); break;
    case EventKind::lfence: port.lfence(); break;
    default: port.require(event.kind != EventKind::fail, event.text, event.site);
    }
  }

  std::shared_ptr<const Witness> witness_;
  std::span<const Performed> events_;
};

} // namespace

Scenario scripted_scenario(const Witness& witness) {
  Scenario scenario{witness.scenario};
  scenario.layout = witness.layout;
  scenario.kernels.resize(witness.layout.kernels.size());
  const auto shared = std::make_shared<const Witness>(witness);
  for (std::size_t thread = 0; thread < std::min<std::size_t>(witness.host_threads.value, witness.scripts.size());
       ++thread) {
    scenario.threads.push_back({.name = witness.scripts[thread].thread, .on_hardware = ScriptedThread{shared, thread}});
  }
  return scenario;
}

} // namespace aqlsim
