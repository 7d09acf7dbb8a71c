// The same machine code on the CPU and in the executor.
#include "random_instructions.hpp"

#include <aqlsim/exec/x86/executor.hpp>
#include <aqlsim/exec/x86/liveness.hpp>

#include <doctest/doctest.h>

#include <sys/mman.h>

#include <algorithm>
#include <bit>

namespace aqlsim::test {
namespace {

using namespace x86;
using Words = std::array<std::uint64_t, sizeof(CpuState) / 8>;

/// Room for one sequence at a time, which also shows that changed code is decoded again.
class CodePage {
public:
  CodePage() : start_(mmap(nullptr, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
  CodePage(const CodePage&) = delete;
  CodePage& operator=(const CodePage&) = delete;
  ~CodePage() { munmap(start_, size); }

  void load(const Sequence& sequence) { std::ranges::copy(sequence.code, pointer_to<std::uint8_t>(entry())); }
  [[nodiscard]] Address entry() const { return address_of(start_) + Bytes{64}; }
  void run(CpuState& state) const { reinterpret_cast<void (*)(CpuState*)>(entry().value)(&state); }

private:
  static constexpr std::size_t size = 1U << 14U;
  void* start_;
};

void start_on(Executor& executor, const CodePage& page, const CpuState& state) {
  executor.start({}, page.entry(), std::array{address_of(&state).value});
}

Words view_of(Executor& executor, const CpuState& state) {
  Words words{};
  for (std::size_t index = 0; index < words.size(); ++index) {
    words.at(index) = executor.memory.get(executor.memory.locate(address_of(&state) + Bytes{8 * index}));
  }
  return words;
}

std::size_t first_difference(const Words& left, const Words& right) {
  return static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
}

constexpr InstructionCount plenty{100'000};

TEST_CASE("seeded instruction sequences leave the same registers and memory as on the CPU") {
  InstructionSource source;
  CodePage page;
  for (int count = 0; count < 3000; ++count) {
    const Sequence sequence = source.sequence(count % 2 == 0 ? 1 : 12);
    page.load(sequence);
    CpuState state = source.state();
    const auto before = std::bit_cast<Words>(state);
    Executor executor;
    start_on(executor, page, state);
    const Stop stop = executor.run(plenty);
    INFO(count, ": ", sequence.listing, executor.reason);
    REQUIRE(stop == Stop::returned);
    REQUIRE(std::bit_cast<Words>(state) == before);
    page.run(state);
    CHECK(first_difference(view_of(executor, state), std::bit_cast<Words>(state)) == before.size());
  }
  CHECK(source.mnemonics.size() > 200);
}

/// Performs the events on `words`, as memory with one thread would. Returns the last one's value.
std::uint64_t apply_events(Executor& executor, const CpuState& state, Words& words) {
  std::uint64_t old = 0;
  for (const auto& [event, instruction] : std::exchange(executor.events, {})) {
    if (!is_access(event.kind)) {
      continue;
    }
    REQUIRE(event.address.value % 8 + event.width <= 8);
    std::byte* const place = &std::as_writable_bytes(std::span{words})[(event.address - address_of(&state)).value];
    old = 0;
    std::memcpy(&old, place, event.width);
    const std::uint64_t now = is_store(event.kind)    ? event.value
                              : is_locked(event.kind) ? locked_result(event, old)
                                                      : old;
    std::memcpy(place, &now, event.width);
  }
  return old;
}

TEST_CASE("the events of watched memory do to it what the CPU does") {
  InstructionSource source;
  CodePage page;
  for (int count = 0; count < 1500; ++count) {
    const Sequence sequence = source.sequence(8);
    page.load(sequence);
    CpuState state = source.state();
    auto words = std::bit_cast<Words>(state);
    Executor executor;
    executor.memory.set_watch(
        [&](Address line) { return (line - address_of(&state.data)).value < sizeof state.data ? ~LineMask{0} : 0; });
    start_on(executor, page, state);
    Stop stop{};
    while ((stop = executor.run(plenty)) == Stop::needs_value) {
      executor.answer(apply_events(executor, state, words));
    }
    apply_events(executor, state, words);
    INFO(count, ": ", sequence.listing, executor.reason);
    if (stop == Stop::unsupported) {
      CHECK(executor.reason.find("shared memory") != std::string::npos);
      continue;
    }
    std::ranges::copy_n(view_of(executor, state).begin(), offsetof(CpuState, data) / 8, words.begin());
    page.run(state);
    CHECK(first_difference(words, std::bit_cast<Words>(state)) == words.size());
  }
}

TEST_CASE("bytes that a trace shows to be dead make no difference on the CPU") {
  InstructionSource source;
  CodePage page;
  for (int count = 0; count < 3000; ++count) {
    const Sequence sequence = source.sequence(3);
    page.load(sequence);
    CpuState state = source.state();
    Executor executor;
    start_on(executor, page, state);
    executor.run(plenty);
    const Words expected = view_of(executor, state);
    // Those of the bytes that have changed, so that an instruction's other inputs are dead.
    const auto cell_of = [&](std::size_t offset) { return executor.memory.locate(address_of(&state) + Bytes{offset}); };
    const auto bytes = std::as_writable_bytes(std::span{&state, 1});
    const auto after = std::as_bytes(std::span{expected});
    std::vector<std::size_t> asked;
    CellSet live_after;
    for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
      if (after[offset] != bytes[offset] || after[offset ^ 4U] != bytes[offset ^ 4U]) {
        asked.push_back(offset);
        live_after.add(CellSet{{{line_of(cell_of(offset)), mask_of(cell_of(offset), 1)}}});
      }
    }
    const CellSet live = Slicer{}.slice(executor.trace.flows, live_after, executor.memory).live_before;
    const CpuState other = source.state();
    for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
      bytes[offset] = live.contains(cell_of(offset)) ? bytes[offset] : std::as_bytes(std::span{&other, 1})[offset];
    }
    page.run(state);
    INFO(count, ": ", sequence.listing);
    CHECK(std::ranges::all_of(asked, [&](std::size_t offset) { return bytes[offset] == after[offset]; }));
  }
}

} // namespace
} // namespace aqlsim::test
