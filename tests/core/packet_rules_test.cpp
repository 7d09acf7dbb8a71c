#include <aqlsim/core/life_cycle.hpp>
#include <aqlsim/core/probe.hpp>

#include <doctest/doctest.h>
#include <extended_dispatch.hpp>

#include <random>

using namespace aqlsim;

namespace {

constexpr Signal first_signal{Address{0x1000}};
constexpr Signal second_signal{Address{0x2000}};
constexpr Probe some_probe{Address{0x4000}, Address{0x8000}};

template <class Change> std::optional<PacketDefect> defect_of_dispatch(Change change) {
  KernelDispatch dispatch = probe_dispatch(some_probe, PacketId{7});
  change(dispatch);
  return defect_of(dispatch);
}

bool met_with(const Packet& packet, std::int64_t first, std::int64_t second) {
  const Dependencies dependencies = dependencies_of(packet);
  return DependencyLatch{}.update(dependencies, [&](DependencyIndex index) {
    const auto& [signal, condition] = dependencies[index];
    return condition.holds(static_cast<std::uint64_t>(signal == first_signal ? first : second));
  });
}

} // namespace

TEST_CASE("every packet type is told apart, and a zeroed slot is published") {
  CHECK(kind_of(Packet{}) == PacketKind::unpublished);
  CHECK(kind_of(KernelDispatch{}) == PacketKind::kernel_dispatch);
  CHECK(kind_of(BarrierAnd{}) == PacketKind::barrier_and);
  CHECK(kind_of(BarrierOr{}) == PacketKind::barrier_or);
  CHECK(kind_of(BarrierValue{}) == PacketKind::barrier_value);
  CHECK(kind_of(AgentDispatch{}) == PacketKind::agent_dispatch);
  Packet zeroed;
  zeroed.words.fill(0);
  CHECK(zeroed.header().published());
  CHECK(defect_of(zeroed) == PacketDefect::unknown_vendor_format);
  zeroed.words[0] = 0x7F;
  CHECK(defect_of(zeroed) == PacketDefect::unknown_type);
}

TEST_CASE("each defect of a dispatch is named, and a sound one has none") {
  using enum PacketDefect;
  CHECK_FALSE(defect_of_dispatch([](KernelDispatch&) {}));
  CHECK_FALSE(defect_of_dispatch([](KernelDispatch& packet) { packet.workgroup_size[0] = 256; }));
  CHECK(defect_of_dispatch([](KernelDispatch& packet) { packet.setup = 0; }) == bad_dimensions);
  CHECK(defect_of_dispatch([](KernelDispatch& packet) { packet.grid_size[0] = 0; }) == bad_dimensions);
  CHECK(defect_of_dispatch([](KernelDispatch& packet) { packet.grid_size[1] = 2; }) == bad_dimensions);
  CHECK(defect_of_dispatch([](KernelDispatch& packet) { packet.kernel_object = {}; }) == null_kernel);
  CHECK(defect_of_dispatch([](KernelDispatch& packet) { packet.kernarg_address.value += 8; }) == misaligned_kernarg);
  CHECK(defect_of_dispatch([](KernelDispatch& packet) { packet.reserved0 = 1; }) == reserved_not_zero);
  CHECK(defect_of_dispatch([](KernelDispatch& packet) { packet.header.bits |= 0x8000U; }) == bad_header);
}

TEST_CASE("barrier packets have defects of their own") {
  CHECK_FALSE(defect_of(BarrierAnd{}));
  CHECK_FALSE(defect_of(BarrierValue{.condition = 3}));
  CHECK(!defect_of(BarrierValue{.reserved1 = 1}));
  CHECK(defect_of(BarrierAnd{.reserved1 = 1}) == PacketDefect::reserved_not_zero);
  CHECK(defect_of(BarrierValue{.condition = 4}) == PacketDefect::bad_condition);
}

TEST_CASE("barrier-AND waits for all of its signals and barrier-OR for one") {
  const BarrierAnd all{.dep_signal = {first_signal, Signal{}, second_signal}};
  const BarrierOr any{.dep_signal = all.dep_signal};
  CHECK(met_with(all, 0, 0));
  CHECK_FALSE(met_with(all, 0, 1));
  CHECK_FALSE(met_with(all, -1, 0));
  CHECK(met_with(any, 1, 0));
  CHECK_FALSE(met_with(any, 1, 1));
  CHECK(met_with(BarrierAnd{}, 1, 1));
  CHECK_FALSE(met_with(BarrierOr{}, 0, 0));
}

TEST_CASE("barrier-value masks, then compares with sign") {
  const auto barrier = [](Comparison comparison, std::uint64_t mask = ~std::uint64_t{0}) {
    return BarrierValue{
        .signal = first_signal, .value = 2, .mask = mask, .condition = static_cast<std::uint32_t>(comparison)};
  };
  CHECK(met_with(barrier(Comparison::less), -5, 0));
  CHECK_FALSE(met_with(barrier(Comparison::less), 2, 0));
  CHECK(met_with(barrier(Comparison::at_least), 2, 0));
  CHECK(met_with(barrier(Comparison::not_equal), 0x12, 0));
  CHECK(met_with(barrier(Comparison::equal, 0xF), 0x12, 0));
}

TEST_CASE("both formats of dispatch have kernargs, and nothing else has") {
  const KernelDispatch dispatch{.kernarg_address = Address{0x8000}};
  CHECK(kernarg_address_of(dispatch) == Address{0x8000});
  CHECK(kernarg_address_of(test::extended(dispatch)) == Address{0x8000});
  CHECK(kernarg_address_of(BarrierAnd{.dep_signal = {{{}, {}, {}, {}, first_signal}}}) == Address{});
}

TEST_CASE("a packet's signals are those that it waits for and the one that it completes") {
  const auto is_first = [](Signal signal) { return signal == first_signal; };
  CHECK(all_signals_of(BarrierAnd{.dep_signal = {{{}, first_signal}}}, is_first));
  CHECK_FALSE(all_signals_of(BarrierAnd{.dep_signal = {first_signal, second_signal}}, is_first));
  CHECK_FALSE(all_signals_of(BarrierAnd{.completion_signal = second_signal}, is_first));
  CHECK_FALSE(all_signals_of(test::extended({}, second_signal), is_first));
}

TEST_CASE("the fields of every kind of packet tile its 64 bytes") {
  for (std::size_t kind = 0; kind < names_of(PacketKind{}).size(); ++kind) {
    ByteMask covered = 0;
    for (const PacketField& field : fields_of(static_cast<PacketKind>(kind))) {
      CHECK((covered & field.bytes()) == 0);
      covered |= field.bytes();
    }
    CHECK(covered == ~ByteMask{0});
  }
}

TEST_CASE("any mix of two probe dispatches is a valid dispatch") {
  std::mt19937_64 random{1};
  for (int trial = 0; trial < 1000; ++trial) {
    Packet mixed = probe_dispatch(some_probe, PacketId{random()});
    const Packet other = probe_dispatch(some_probe, PacketId{random()});
    for (std::size_t word = 0; word < mixed.words.size(); ++word) {
      mixed.words[word] = random() % 2 == 0 ? mixed.words[word] : other.words[word];
    }
    REQUIRE_FALSE(defect_of(mixed));
  }
}
