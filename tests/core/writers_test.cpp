#include <aqlsim/core/error.hpp>
#include <aqlsim/core/region_map.hpp>
#include <aqlsim/core/scenario.hpp>
#include <aqlsim/core/writer_choice.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

using namespace aqlsim;

namespace {

/// Each kind of event, with what it touches, once for every stretch of them.
class Outline final : public EventSink {
public:
  Outline(const Layout& layout, const Bindings& bindings) : regions_(layout, bindings) {}

  std::uint64_t perform(const Event& event) override {
    constexpr auto kinds =
        name_list(" ring", " write-index", " read-index", " doorbell", " reserved", " committed", " kernargs");
    std::string step{name(event.kind)};
    if (const Region* region = regions_.find(event.address)) {
      const bool header = region->kind == RegionKind::ring && (event.address - region->base).value % 64 < 4;
      step += header && event.kind != EventKind::store_direct ? " header"
                                                              : kinds.at(static_cast<std::size_t>(region->kind));
    }
    if (step != last_) {
      text += (text.empty() ? "" : ", ") + step;
    }
    last_ = step;
    return 0;
  }

  std::string text;

private:
  RegionMap regions_;
  std::string last_;
};

std::string outline_of(const Workload& workload) {
  const Scenario scenario = make_scenario(workload);
  const Bindings bindings = model_bindings(scenario.layout);
  Outline outline{scenario.layout, bindings};
  EventPort port{bindings, outline};
  scenario.threads.front().as_events(port);
  return outline.text;
}

std::string with_fetch_add(const std::string& steps) {
  return "fetch-add write-index, wait read-index, " + steps + ", store doorbell";
}

struct RealQueue {
  std::array<Packet, 8> ring;
  std::array<std::uint64_t, 5> words{};
  Queue queue{address_of(ring.data()), SlotCount{8},          address_of(words.data()), address_of(&words[1]),
              address_of(&words[2]),   address_of(&words[3]), address_of(&words[4])};
};

} // namespace

TEST_CASE("each writer is the sequence that the manual gives") {
  using enum WriterKind;
  CHECK(outline_of({{plain}}) == with_fetch_add("store ring, store header, sfence"));
  CHECK(outline_of({.writer = {plain}, .ring = MemoryType::write_combining}) ==
        with_fetch_add("store ring, sfence, store header, sfence"));
  CHECK(outline_of({{nt}}) == with_fetch_add("store-nt ring, sfence, store header, sfence"));
  CHECK(outline_of({{movdir64b}}) == with_fetch_add("store-direct ring, sfence"));
  CHECK(outline_of({{movdir64b, Reservation::ordered}}) ==
        "fetch-add reserved, wait read-index, store-direct ring, wait committed, sfence, store write-index, sfence, "
        "store doorbell, store committed");
}

TEST_CASE("kernargs get a fence of their own unless the body's covers them") {
  using enum WriterKind;
  CHECK(outline_of({.writer = {movdir64b}, .kernargs = true}) ==
        with_fetch_add("store-nt kernargs, sfence, store-direct ring, sfence"));
  CHECK(outline_of({.writer = {nt}, .kernargs = true}) ==
        with_fetch_add("store-nt kernargs, store-nt ring, sfence, store header, sfence"));
}

TEST_CASE("omitting a fence removes that fence alone") {
  using enum WriterKind;
  CHECK(outline_of({{nt, {}, {.body = true}}}) == with_fetch_add("store-nt ring, store header, sfence"));
  CHECK(outline_of({{nt, {}, {.doorbell = true}}}) == with_fetch_add("store-nt ring, sfence, store header"));
  CHECK(outline_of({.writer = {movdir64b, {}, {.kernarg = true}}, .kernargs = true}) ==
        with_fetch_add("store-nt kernargs, store-direct ring, sfence"));
}

TEST_CASE("a batch shares its fences and its doorbell") {
  CHECK(outline_of({.writer = {WriterKind::nt}, .packets = PacketCount{4}, .batch = PacketCount{4}}) ==
        outline_of({{WriterKind::nt}}));
}

TEST_CASE("a workload past a limit is refused") {
  CHECK_THROWS_AS(make_scenario({.producers = ThreadCount{0}}), InputError);
  CHECK_THROWS_AS(make_scenario({.slots = SlotCount{3}}), InputError);
  CHECK_THROWS_AS(make_scenario({.batch = PacketCount{8}}), InputError);
}

TEST_CASE("native writers leave every byte, index and doorbell right, lap after lap") {
  std::mt19937_64 random{1};
  RealQueue real;
  NativePort port;
  for (int trial = 0; trial < 500; ++trial) {
    const Writer writer{static_cast<WriterKind>(random() % (cpu_has_movdir64b() ? 3 : 2)),
                        static_cast<Reservation>(random() % 2)};
    std::vector<Packet> packets(1 + random() % real.ring.size());
    for (Packet& packet : packets) {
      std::generate(packet.words.begin(), packet.words.end(), std::ref(random));
    }
    const std::uint64_t start = NativePort::load(real.queue.write_index);
    real.words.fill(start);
    REQUIRE(submit(port, real.queue, writer, packets).value == start);
    for (std::size_t index = 0; index < packets.size(); ++index) {
      REQUIRE(real.ring.at((start + index) % real.ring.size()) == packets[index]);
    }
    REQUIRE(NativePort::load(real.queue.write_index) == start + packets.size());
    REQUIRE(NativePort::load(real.queue.doorbell) == start + packets.size() - 1);
  }
}
