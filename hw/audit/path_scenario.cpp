#include "audit/path_scenario.hpp"

#include <aqlsim/core/packet_rules.hpp>
#include <aqlsim/core/region_map.hpp>
#include <aqlsim/core/writers.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace aqlsim::capture {
namespace {

enum class UnseenCode : std::uint8_t { worst_case, best_case };

/// As much as a kernel's arguments can take.
constexpr Bytes captured_kernargs{4096};
constexpr std::size_t kernarg_word = offsetof(KernelDispatch, kernarg_address) / 8;

bool has_kernargs(const Packet& packet) { return runs_kernel(kind_of(packet)) && packet.words.at(kernarg_word) != 0; }

class PathModel {
public:
  PathModel(const LoggedPath& logged, Symbols& symbols);

  [[nodiscard]] bool has_unseen() const {
    return logged_.rung_elsewhere || std::ranges::any_of(events_, [](const LoggedEvent& event) {
             return event.evidence == Evidence::gap || event.evidence == Evidence::assumed;
           });
  }
  [[nodiscard]] Scenario scenario(UnseenCode unseen) const;
  [[nodiscard]] std::vector<CapturedInstruction> listing() const;
  [[nodiscard]] std::vector<std::string> assumptions() const;

private:
  void lay_out();
  void translate_packets();
  [[nodiscard]] std::vector<Event> script(UnseenCode unseen) const;
  [[nodiscard]] std::vector<BufferId> kernargs_unwritten_by(std::span<const Event> script) const;
  [[nodiscard]] Address kernargs_of(std::uint32_t packet) const;
  [[nodiscard]] Address address_of(const LoggedEvent& event) const;
  [[nodiscard]] std::uint64_t ring_value(const LoggedEvent& event) const;
  [[nodiscard]] Event event_of(std::size_t position, PacketId& write_index) const;
  [[nodiscard]] std::string action_of(std::size_t position, Bytes size, PacketId& write_index) const;

  const LoggedPath& logged_;
  std::span<const LoggedPacket> packets_;
  std::span<const LoggedEvent> events_;
  /// It has no thread yet.
  Scenario base_scenario_{"captured path"};
  Bindings bindings_;
  std::optional<RegionMap> regions_;
  /// The id of the path's first packet.
  PacketId first_;
  bool ring_is_full_ = false;
  /// The packets with the simulator's addresses in place of the program's.
  std::vector<Packet> images_;
  std::map<std::uint32_t, BufferId> kernargs_;
  BufferId other_memory_;
  SignalId satisfied_;
  std::vector<std::pair<std::string, Site>> places_;
};

PathModel::PathModel(const LoggedPath& logged, Symbols& symbols)
    : logged_(logged),
      packets_(logged.packets.data(), std::min<std::size_t>(logged.packet_count, limits::path_packets)),
      events_(logged.events.data(), std::min<std::size_t>(logged.event_count, limits::path_events)) {
  lay_out();
  translate_packets();
  for (const LoggedEvent& event : events_) {
    places_.push_back(event.evidence == Evidence::executed ? symbols.explain(event.calls, base_scenario_.texts)
                                                           : std::pair{"", Site{"", "not stepped", 0}});
  }
}

void PathModel::lay_out() {
  QueueSpec queue = logged_.queue;
  // One to spare, for a doorbell that is past the last packet.
  queue.slots = SlotCount{std::bit_ceil(static_cast<std::uint32_t>(packets_.size()) + 1)};
  ring_is_full_ = std::ranges::any_of(packets_, &LoggedPacket::overwrote);
  const bool rings_earlier_id = std::ranges::any_of(
      events_, [](const LoggedEvent& event) { return event.place.space == Space::doorbell && event.value == 0; });
  first_ = PacketId{ring_is_full_ || rings_earlier_id ? queue.slots.value : 0};
  queue.first_id = ring_is_full_ ? PacketId{} : first_;
  base_scenario_.add_queue(queue);
  other_memory_ = base_scenario_.add_buffer({.name = "other memory", .size = Bytes{8}});
  // What the packets wait for is no part of how they are submitted.
  satisfied_ = base_scenario_.add_signal({.name = "dependency", .initial = 0});
  for (const LoggedPacket& packet : packets_) {
    if (has_kernargs(packet.image) && !kernargs_.contains(packet.kernargs_of)) {
      kernargs_[packet.kernargs_of] = base_scenario_.add_buffer(
          {.name = kernargs_.empty() ? "kernargs" : fmt::format("kernargs {}", packet.kernargs_of),
           .size = captured_kernargs,
           .type = packet.kernargs_on_device ? MemoryType::write_combining : MemoryType::write_back,
           .home = packet.kernargs_on_device ? std::optional{GpuId{}} : std::nullopt});
    }
  }
  bindings_ = base_scenario_.simulated_bindings();
  regions_.emplace(base_scenario_.layout, bindings_);
}

void PathModel::translate_packets() {
  for (const LoggedPacket& packet : packets_) {
    Packet& image = images_.emplace_back(packet.image);
    const PacketKind kind = kind_of(image);
    for (const PacketField& field : fields_of(kind)) {
      if (field.name.ends_with("signal")) {
        std::fill_n(image.words.begin() + field.offset / 8, field.size / 8, 0);
      }
    }
    if (kind == PacketKind::barrier_or) {
      image.words.at(1) = bindings_.signals.at(satisfied_.value).handle.value;
    } else if (has_kernargs(image)) {
      std::uint64_t& kernargs = image.words.at(kernarg_word);
      // A misaligned address stays misaligned.
      kernargs = (kernargs_of(packet.kernargs_of) + Bytes{kernargs % 16}).value;
    }
  }
}

Address PathModel::kernargs_of(std::uint32_t packet) const { return bindings_.buffers.at(kernargs_.at(packet).value); }

Address PathModel::address_of(const LoggedEvent& event) const {
  const Place place = event.place;
  const Queue& queue = bindings_.queues.front();
  switch (place.space) {
  case Space::ring: return queue.slot(first_ + PacketCount{place.index}) + place.offset;
  case Space::write_index: return queue.write_index;
  case Space::read_index: return queue.read_index;
  case Space::doorbell: return queue.doorbell;
  case Space::buffer: return kernargs_of(place.index) + place.offset;
  case Space::hdp_flush: return bindings_.hdp_flush_registers.front();
  case Space::elsewhere: break;
  }
  return bindings_.buffers.at(other_memory_.value);
}

std::uint64_t PathModel::ring_value(const LoggedEvent& event) const {
  const std::size_t word = event.place.offset.value / 8;
  const std::uint64_t modelled = images_.at(event.place.index).words.at(word);
  // A word that holds an address may have held another one, which the simulator knows no better.
  const bool replaced = modelled != packets_[event.place.index].image.words.at(word);
  return replaced ? modelled >> event.place.offset.value % 8 * 8 & width_mask(event.width) : event.value;
}

Event PathModel::event_of(std::size_t position, PacketId& write_index) const {
  const LoggedEvent& logged = events_[position];
  Event event{.kind = logged.kind, .site = places_.at(position).second};
  if (is_fence(logged.kind)) {
    return event;
  }
  event.address = address_of(logged);
  event.width = logged.place.space == Space::elsewhere ? 8 : logged.width;
  event.same_instruction =
      logged.same_instruction && position > 0 && is_store(logged.kind) && events_[position - 1].kind == logged.kind &&
      events_[position - 1].calls == logged.calls &&
      (logged.kind != EventKind::store_direct || events_[position - 1].place.index == logged.place.index);
  const PacketId end = first_ + PacketCount{logged.value};
  if (logged.kind == EventKind::load) {
    return event;
  }
  switch (logged.place.space) {
  case Space::ring: event.value = ring_value(logged); break;
  case Space::doorbell: event.value = end.value - 1; break;
  case Space::write_index:
    event.kind = is_locked(logged.kind) ? EventKind::fetch_add : logged.kind;
    event.value = end.value - (is_locked(logged.kind) ? write_index.value : 0);
    write_index = end;
    break;
  default: event.value = 1;
  }
  return event;
}

std::vector<Event> PathModel::script(UnseenCode unseen) const {
  std::vector<Event> script;
  PacketId write_index = first_;
  for (std::size_t position = 0; position < events_.size(); ++position) {
    const Evidence evidence = events_[position].evidence;
    if (evidence == Evidence::gap && unseen == UnseenCode::best_case) {
      // The gap may have done all that makes them visible, which for device memory is more than a fence.
      std::erase_if(
          script, [this](const Event& event) { return regions_->find(event.address, RegionKind::buffer) != nullptr; });
    }
    if (evidence != (unseen == UnseenCode::best_case ? Evidence::assumed : Evidence::gap)) {
      script.push_back(event_of(position, write_index));
    }
  }
  return script;
}

std::vector<BufferId> PathModel::kernargs_unwritten_by(std::span<const Event> script) const {
  std::vector<BufferId> unwritten;
  for (const auto& [packet, buffer] : kernargs_) {
    const auto writes_them = [start = kernargs_of(packet)](const Event& event) {
      return (is_store(event.kind) || is_locked(event.kind)) && event.address - start < captured_kernargs;
    };
    if (std::ranges::none_of(script, writes_them)) {
      unwritten.push_back(buffer);
    }
  }
  return unwritten;
}

std::vector<std::string> PathModel::assumptions() const {
  std::vector<std::string> assumed{"no signal is changed or reused too early, which the audit does not watch"};
  if (!kernargs_.empty()) {
    assumed.emplace_back("no later submission reuses kernargs while their kernel runs");
  }
  // The values stored to kernargs are not captured, so sharing them cannot always be told from overwriting them.
  if (std::cmp_greater(std::ranges::count_if(packets_, has_kernargs, &LoggedPacket::image), kernargs_.size())) {
    assumed.emplace_back("packets of one batch that point at the same kernargs are meant to share them");
  }
  if (!kernargs_unwritten_by(script(UnseenCode::worst_case)).empty()) {
    assumed.emplace_back("kernargs that a submission does not write were written before it, as a graph's are");
  }
  return assumed;
}

Scenario PathModel::scenario(UnseenCode unseen) const {
  const std::vector<Event> script = this->script(unseen);
  const bool ring_at_end = logged_.rung_elsewhere && unseen == UnseenCode::best_case;
  const PacketId end = first_ + PacketCount{packets_.size()};
  Scenario scenario = base_scenario_;
  // A path is one submission, so it cannot tell kernargs that were written earlier from those that never were.
  for (const BufferId buffer : kernargs_unwritten_by(script)) {
    scenario.layout.buffers.at(buffer.value).initial = {1, 1};
  }
  scenario.add_thread("submitter", [script, ring_at_end, end, fill = ring_is_full_](EventPort& port) {
    const Queue& queue = port[QueueId{}];
    for (std::uint32_t slot = 0; fill && slot < queue.slots.value; ++slot) {
      submit(port, queue, Writer{.reservation = Reservation::ordered}, Packet{BarrierAnd{}});
    }
    for (const Event& event : script) {
      port.perform(event);
    }
    if (ring_at_end) {
      port.store(queue.write_index, end.value);
      port.ring(queue, PacketId{end.value - 1});
    }
  });
  return scenario;
}

std::string PathModel::action_of(std::size_t position, Bytes size, PacketId& write_index) const {
  const LoggedEvent& logged = events_[position];
  const Event event = event_of(position, write_index);
  const Space space = logged.place.space;
  if (logged.evidence == Evidence::gap) {
    return "...";
  }
  if (space == Space::elsewhere) {
    return is_fence(event.kind) ? std::string{name(event.kind)} : "locked operation on other memory";
  }
  const std::string target = fmt::format("{} {}", name(event.kind), regions_->describe(event.address));
  if (space == Space::ring && event.kind != EventKind::load && logged.place.offset.value == 0) {
    Packet header;
    header.words.front() = event.value;
    return fmt::format("{}, {} bytes, {}", target, size.value,
                       header.header().published() ? name(kind_of(header)) : "invalid");
  }
  if (space == Space::ring) {
    return fmt::format("{}, {} bytes", target, size.value);
  }
  if ((space == Space::write_index || space == Space::doorbell) && event.kind != EventKind::load) {
    return fmt::format("{}, {}", target, static_cast<std::int64_t>(event.value));
  }
  const bool on_device = space == Space::buffer && packets_[logged.place.index].kernargs_on_device;
  return on_device ? target + ", in device memory" : target;
}

std::vector<CapturedInstruction> PathModel::listing() const {
  constexpr std::array remarks{"", "seen only by its effect", "assumed", "not stepped"};
  std::vector<CapturedInstruction> lines;
  PacketId write_index = first_;
  for (std::size_t first = 0, end = 0; first < events_.size(); first = end) {
    Bytes size;
    do {
      size.value += events_[end++].width;
    } while (end < events_.size() && events_[end].same_instruction && events_[end].kind == events_[first].kind &&
             events_[end].calls == events_[first].calls);
    const auto& [where, site] = places_.at(first);
    lines.push_back({action_of(first, size, write_index),
                     where.empty() ? remarks.at(static_cast<std::size_t>(events_[first].evidence)) : where,
                     to_string(site)});
  }
  return lines;
}

} // namespace

CapturedPath path_from(const LoggedPath& logged, Symbols& symbols) {
  const PathModel model{logged, symbols};
  return {model.scenario(UnseenCode::worst_case),
          model.has_unseen() ? std::optional{model.scenario(UnseenCode::best_case)} : std::nullopt, model.listing(),
          SubmissionCount{static_cast<std::uint64_t>(logged.submissions)}, model.assumptions()};
}

} // namespace aqlsim::capture
