#include "harness/scripted.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/region_map.hpp>

#include <algorithm>

namespace aqlsim {
namespace {

struct MappedWitness {
  explicit MappedWitness(Witness mapped) : witness(std::move(mapped)) {}

  Witness witness;
  RegionMap regions{witness.layout, witness.bindings};
};

class ScriptedThread {
public:
  ScriptedThread(std::shared_ptr<const MappedWitness> source, std::size_t thread)
      : source_(std::move(source)), events_(source_->witness.scripts[thread].events) {}

  void operator()(HardwarePort& port) const {
    for (std::span<const Performed> rest = events_; !rest.empty();) {
      rest = rest.subspan(perform(port, rest));
    }
  }

private:
  /// Moves an address, or a value that points to something, from the witness's object to the backend's.
  [[nodiscard]] std::uint64_t real(const HardwarePort& port, std::uint64_t word) const {
    const Region* region = source_->regions.find(Address{word});
    return region != nullptr ? address_in(port.bindings(), region->offset_of(Address{word})).value : word;
  }
  /// A value narrower than a pointer is a number, even if an object of the witness lies at that address.
  [[nodiscard]] std::uint64_t real(const HardwarePort& port, std::uint64_t value, std::uint8_t width) const {
    return width == sizeof(Address) ? real(port, value) : value;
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
      perform_other(port, at, event);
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
    const auto value = static_cast<T>(real(port, event.value, event.width));
    const std::uint64_t operand = real(port, static_cast<std::uint64_t>(event.condition.operand), event.width);
    const auto expect = [&, wanted = real(port, result, event.width)](T read) {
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

  static void perform_other(HardwarePort& port, Address at, const Event& event) {
    switch (event.kind) {
    case EventKind::sfence: port.sfence(); break;
    case EventKind::mfence: port.mfence(); break;
    case EventKind::lfence: port.lfence(); break;
    case EventKind::fail: port.require(false, event.text, event.site); break;
    case EventKind::size_kernargs: port.size_kernargs(at, Bytes{event.value}); break;
    default: break; // `observe` speaks to the simulator, and is no instruction
    }
  }

  std::shared_ptr<const MappedWitness> source_;
  std::span<const Performed> events_;
};

} // namespace

Scenario scripted_scenario(const Witness& witness) {
  Scenario scenario{witness.scenario};
  scenario.layout = witness.layout;
  scenario.kernels.resize(witness.layout.kernels.size());
  const auto shared = std::make_shared<const MappedWitness>(witness);
  for (std::size_t thread = 0; thread < std::min<std::size_t>(witness.host_threads.value, witness.scripts.size());
       ++thread) {
    scenario.threads.push_back({.name = witness.scripts[thread].thread, .on_hardware = ScriptedThread{shared, thread}});
  }
  return scenario;
}

} // namespace aqlsim
