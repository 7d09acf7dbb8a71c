// The capture of one call, on a queue that is only memory.
#include "verdicts.hpp"

#include <doctest/doctest.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <scratch.hpp>

#include <csignal>
#include <cstring>
#include <random>
#include <thread>

using namespace aqlsim;
using namespace aqlsim::test;

namespace {

struct RawQueue {
  RawQueue() {
    signal.kind = AMD_SIGNAL_KIND_DOORBELL;
    signal.hardware_doorbell_ptr = &doorbell;
    amd.hsa_queue = {.base_address = ring.data(), .doorbell_signal = {address_of(&signal).value}, .size = 8};
  }

  [[nodiscard]] Queue view(MemoryType type = MemoryType::write_back) {
    return {address_of(ring.data()),
            SlotCount{8},
            address_of(&amd.write_dispatch_id),
            address_of(&amd.read_dispatch_id),
            address_of(&doorbell),
            address_of(&reserved),
            address_of(&committed),
            type};
  }
  /// Publishes slot 0, whose body `write_body` is to write.
  template <class WriteBody> Audit audit_body(WriteBody write_body) {
    return judged(capture_call(&amd.hsa_queue, [&] {
      write_body(reinterpret_cast<std::byte*>(ring.data()));
      NativePort::store_release(address_of(ring.data()), std::uint32_t{make_header(PacketType::barrier_and).bits});
      NativePort::store_release(address_of(&amd.write_dispatch_id), std::uint64_t{1});
      NativePort::ring(view(), PacketId{0});
    }));
  }

  std::array<Packet, 8> ring;
  amd_queue_t amd{};
  amd_signal_t signal{};
  std::uint64_t doorbell = 99;
  std::uint64_t reserved = 0;
  std::uint64_t committed = 0;
};

using Line = std::array<std::byte, 64>;
/// Stores to `to` the bytes of `from` that a mask picks, by element.
struct MaskedStore {
  const char* instruction;
  bool available;
  unsigned size;
  unsigned element;
  void (*run)(std::byte* to, const Line& from, const Line& signs, std::uint64_t bits);
};

// The vector registers that these use hold nothing across a call.
const std::array<MaskedStore, 5>& masked_stores() {
  static const std::array<MaskedStore, 5> stores{{
      {"maskmovdqu", true, 16, 1,
       [](std::byte* to, const Line& from, const Line& signs, std::uint64_t) {
         asm volatile("movdqu %1, %%xmm0; movdqu %2, %%xmm1; maskmovdqu %%xmm1, %%xmm0; sfence"
                      :
                      : "D"(to), "m"(from), "m"(signs)
                      : "memory", "xmm0", "xmm1");
       }},
      {"vmaskmovps", __builtin_cpu_supports("avx") != 0, 32, 4,
       [](std::byte* to, const Line& from, const Line& signs, std::uint64_t) {
         asm volatile("vmovdqu %1, %%ymm0; vmovdqu %2, %%ymm1; vmaskmovps %%ymm0, %%ymm1, (%0); vzeroupper"
                      :
                      : "r"(to), "m"(from), "m"(signs)
                      : "memory", "xmm0", "xmm1");
       }},
      {"vpmaskmovq", __builtin_cpu_supports("avx2") != 0, 32, 8,
       [](std::byte* to, const Line& from, const Line& signs, std::uint64_t) {
         asm volatile("vmovdqu %1, %%ymm0; vmovdqu %2, %%ymm1; vpmaskmovq %%ymm0, %%ymm1, (%0); vzeroupper"
                      :
                      : "r"(to), "m"(from), "m"(signs)
                      : "memory", "xmm0", "xmm1");
       }},
      {"vmovdqu8", __builtin_cpu_supports("avx512bw") != 0, 64, 1,
       [](std::byte* to, const Line& from, const Line&, std::uint64_t bits) {
         asm volatile("vmovdqu64 %1, %%zmm17; kmovq %2, %%k1; vmovdqu8 %%zmm17, (%0)%{%%k1%}"
                      :
                      : "r"(to), "m"(from), "r"(bits)
                      : "memory");
       }},
      {"vmovdqu16", __builtin_cpu_supports("avx512bw") != 0, 64, 2,
       [](std::byte* to, const Line& from, const Line&, std::uint64_t bits) {
         asm volatile("vmovdqu64 %1, %%zmm2; kmovq %2, %%k2; vmovdqu16 %%zmm2, (%0)%{%%k2%}; vzeroupper"
                      :
                      : "r"(to), "m"(from), "r"(bits)
                      : "memory", "xmm2");
       }},
  }};
  return stores;
}

/// The bytes of slot 0 that a path's scenario stores to.
ByteMask bytes_stored(const CapturedPath& path) {
  struct Sink final : EventSink {
    std::uint64_t perform(const Event& event) override {
      if (const Bytes offset = event.address - ring; is_store(event.kind) && offset < packet_size) {
        bytes |= ((ByteMask{1} << event.width) - 1) << offset.value;
      }
      return 0;
    }
    Address ring;
    ByteMask bytes = 0;
  } sink;
  const Bindings bindings = path.scenario.simulated_bindings();
  sink.ring = bindings.queues.front().ring;
  EventPort port{bindings, sink};
  path.scenario.threads.front().as_events(port);
  return sink.bytes;
}

} // namespace

TEST_CASE("the machine code of each of our writers gets the verdicts of its source") {
  for (unsigned variant = 0; variant < 3 * 2 * 2 * 4; ++variant) {
    const unsigned omitted = variant / 12;
    const Workload workload{.writer = {static_cast<WriterKind>(variant % 3),
                                       static_cast<Reservation>(variant / 3 % 2),
                                       {omitted == 1, omitted == 2, omitted == 3}},
                            .producers = ThreadCount{1},
                            .packets = PacketCount{1},
                            .ring = static_cast<MemoryType>(variant / 6 % 2),
                            .kernargs = true};
    RawQueue raw;
    alignas(64) std::array<std::uint64_t, 2> kernargs{};
    const Packet packet{KernelDispatch{.kernel_object = Address{0x1000}, .kernarg_address = address_of(&kernargs)}};
    const Audit done =
        judged(capture_call(&raw.amd.hsa_queue,
                            [&] {
                              NativePort port;
                              const Queue queue = raw.view(workload.ring);
                              const PacketId id = reserve(port, queue, workload.writer, PacketCount{1});
                              write_kernargs(port, address_of(&kernargs), std::array<std::uint64_t, 2>{1, 2});
                              publish(port, queue, workload.writer, id, {&packet, 1}, Kernargs::written);
                              commit(port, queue, workload.writer, id, PacketCount{1});
                            },
                            {.ring = workload.ring}));
    INFO(variant, "\n", done.report(true));
    const CheckResult source = check(make_scenario(workload));
    for (std::size_t row = 0; row < done.rows.size(); ++row) {
      CHECK(name(done.rows[row].result.verdict) == name(source.results.at(row).verdict));
    }
    CHECK(raw.ring.front() == packet);
    CHECK(raw.doorbell == 0);
    CHECK(raw.amd.write_dispatch_id == 1);
  }
}

TEST_CASE("a masked store is captured, and made, byte for byte") {
  std::mt19937_64 random{7};
  for (const MaskedStore& store : masked_stores()) {
    if (!store.available) {
      MESSAGE("skipped: this CPU lacks ", std::string{store.instruction});
      continue;
    }
    for (int round = 0; round < 10; ++round) {
      const unsigned start = store.size == 64 ? 0 : static_cast<unsigned>(random() % (65 - store.size));
      const std::uint64_t bits = random();
      Line from{};
      Line signs{};
      ByteMask expected = 0xF;
      for (unsigned byte = 0; byte < store.size; ++byte) {
        const std::uint64_t picked = bits >> byte / store.element & 1U;
        from.at(byte) = static_cast<std::byte>(random());
        signs.at(byte) = static_cast<std::byte>(picked << 7U);
        expected |= picked << (start + byte);
      }
      alignas(64) Line native{};
      store.run(native.data() + start, from, signs, bits);
      RawQueue raw;
      const Audit done = raw.audit_body([&](std::byte* slot) { store.run(slot + start, from, signs, bits); });
      INFO(std::string{store.instruction}, " at ", start, " with ", bits);
      REQUIRE(done.capture.paths.size() == 1);
      CHECK(bytes_stored(done.capture.paths.front()) == expected);
      CHECK(std::memcmp(reinterpret_cast<std::byte*>(raw.ring.data()) + 4, native.data() + 4, 60) == 0);
    }
  }
}

TEST_CASE("string stores and stores that read are captured") {
  RawQueue raw;
  const Audit done = raw.audit_body([](std::byte* slot) {
    void* to = slot + 4;
    std::size_t count = 15;
    asm volatile("rep stosl" : "+D"(to), "+c"(count) : "a"(0) : "memory");
    CHECK((to == slot + 64 && count == 0));
    asm volatile("orl $0x50, 48(%0); addl $5, 48(%0); movdiri %1, 52(%0); sfence"
                 :
                 : "r"(slot), "r"(7)
                 : "memory", "cc");
  });
  INFO(done.report(true));
  CHECK(outcomes(done) == right_everywhere);
  CHECK(raw.ring.front().words.at(6) == 0x7'0000'0055);
}

TEST_CASE("a body that leaves bytes unwritten is torn") {
  CHECK(outcomes(RawQueue{}.audit_body([](std::byte* slot) {
          std::memset(slot + 4, 0, 52);
        })).starts_with("torn-packet"));
}

TEST_CASE("kernargs in device memory need more than a fence") {
  for (const bool read_back : {false, true}) {
    RawQueue raw;
    alignas(64) std::uint64_t kernargs = 0;
    const auto call = [&] {
      NativePort port;
      NativePort::store(address_of(&kernargs), std::uint64_t{1});
      NativePort::mfence();
      if (read_back) {
        NativePort::load(address_of(&kernargs));
      }
      submit(port, raw.view(), Writer{.reservation = Reservation::ordered},
             KernelDispatch{.kernel_object = Address{0x1000}, .kernarg_address = address_of(&kernargs)});
    };
    const Audit done = judged(capture_call(&raw.amd.hsa_queue, call, {.kernargs_in_device_memory = true}));
    INFO(done.report(true));
    CHECK(outcomes(done).starts_with(read_back ? "clean" : "stale-kernarg"));
  }
}

TEST_CASE("a batch may share its kernargs, but not write them again for its second packet") {
  for (const bool again : {false, true}) {
    RawQueue raw;
    alignas(64) std::uint64_t kernargs = 0;
    const Packet packet{KernelDispatch{.kernel_object = Address{0x1000}, .kernarg_address = address_of(&kernargs)}};
    const Audit done = judged(capture_call(&raw.amd.hsa_queue, [&] {
      NativePort port;
      const Writer writer{.reservation = Reservation::ordered};
      const PacketId first = reserve(port, raw.view(), writer, PacketCount{2});
      for (PacketId id = first; id < first + PacketCount{2}; ++id.value) {
        if (again || id == first) {
          NativePort::store(address_of(&kernargs), id.value + 1);
        }
        publish(port, raw.view(), writer, id, {&packet, 1}, Kernargs::written);
      }
      commit(port, raw.view(), writer, first, PacketCount{2});
    }));
    INFO(done.report(true));
    CHECK(outcomes(done).starts_with(again ? "stale-kernarg" : "clean"));
    CHECK((again || contains(done.report(), "are meant to share them")));
  }
}

TEST_CASE("a call that cannot be followed, or submits nothing, is inconclusive") {
  RawQueue raw;
  CHECK(judged(capture_call(&raw.amd.hsa_queue, [] {})).verdict() == Verdict::inconclusive);
  const Audit threaded =
      raw.audit_body([](std::byte* slot) { std::thread{[slot] { std::memset(slot + 4, 0, 60); }}.join(); });
  CHECK(threaded.verdict() == Verdict::inconclusive);
  CHECK(contains(threaded.report(), "could not be stepped"));
}

TEST_CASE("a call's exception and the caller's signal handlers survive") {
  struct sigaction before{};
  struct sigaction after{};
  sigaction(SIGSEGV, nullptr, &before);
  RawQueue raw;
  CHECK_THROWS_AS(capture_call(&raw.amd.hsa_queue, [] { throw std::range_error{"full"}; }), std::range_error);
  sigaction(SIGSEGV, nullptr, &after);
  CHECK((before.sa_handler == after.sa_handler));
}
