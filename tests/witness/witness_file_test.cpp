#include <aqlsim/core/error.hpp>
#include <aqlsim/core/region_map.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

namespace aqlsim::test {
namespace {

Witness sample_witness() {
  Witness witness{.scenario = "a \"quoted\"\nname/../é",
                  .workload = Workload{.writer = {WriterKind::nt, Reservation::ordered, {.body = true}}},
                  .rules_left_out = {Rule::no_l2_bypass, Rule::dirty_l2},
                  .processor = Processor::amd_split,
                  .finding = FindingKind::signal_underflow,
                  .host_threads = ThreadCount{1},
                  .steps = {{Action::execute, 0, 0},
                            {Action::drain, 0, 3},
                            {Action::issue, 1},
                            {Action::serve, 1, Serving{2, 1}.index()}}};
  witness.layout.queues.push_back({.slots = SlotCount{8}, .first_id = PacketId{limits::first_id.value - 7}});
  witness.layout.buffers.push_back({.name = "kernargs", .home = GpuId{0}, .initial = {1, ~std::uint64_t{0}}});
  witness.layout.signals.push_back({.initial = -5});
  witness.layout.kernels.emplace_back();
  // The buffer is at 0x1000, the signal at 0x2000, the ring at 0x3000, and so on.
  witness.bindings = bind_regions(witness.layout,
                                  [next = std::uint64_t{0}](const Region&) mutable { return Address{next += 0x1000}; });
  witness.bindings.probe.default_kernargs = witness.bindings.buffers.front();
  const Address slot = witness.bindings.queues.front().slot(PacketId{1});
  const Event store{
      .kind = EventKind::store_nt, .width = 8, .address = slot, .value = 0xFEDCBA9876543211, .site = Site::here()};
  const Event wait{.kind = EventKind::wait, .width = 4, .address = slot, .condition = at_least(-3)};
  const Event size{.kind = EventKind::size_kernargs, .address = witness.bindings.buffers.front(), .value = 48};
  witness.scripts.push_back({"producer", {{store}, {wait, 7}, {size}, {{.kind = EventKind::fail, .text = "why"}}}});
  return witness;
}

std::string sample_with(std::string_view from, std::string_view to) {
  std::string text = witness_text(sample_witness());
  const std::size_t place = text.find(from);
  REQUIRE(place != std::string::npos);
  return text.replace(place, from.size(), to);
}

std::string witness_refusal(std::string_view text) {
  try {
    parse_witness(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

} // namespace

TEST_CASE("a witness survives its file") {
  const Scratch scratch;
  const Witness original = sample_witness();
  save_witness(original, scratch / "witness");
  CHECK(is_witness_file(scratch / "witness"));
  const Witness loaded = load_witness(scratch / "witness");
  CHECK(loaded.scenario == original.scenario);
  CHECK(loaded.workload == original.workload);
  CHECK(loaded.finding == original.finding);
  CHECK(loaded.steps == original.steps);
  CHECK(loaded.rules_left_out == original.rules_left_out);
  for (const Region& region : unplaced_regions(original.layout)) {
    const RegionOffset start{region.kind, region.object};
    CHECK(address_in(loaded.bindings, start) == address_in(original.bindings, start));
  }
  CHECK(loaded.bindings.queues.at(0).slots == SlotCount{8});
  CHECK(loaded.bindings.probe.default_kernargs == Address{0x1000});
  CHECK(loaded.layout.queues.at(0).first_id == original.layout.queues.at(0).first_id);
  CHECK(loaded.layout.buffers.at(0).initial == original.layout.buffers.at(0).initial);
  CHECK(loaded.layout.signals.at(0).initial == -5);
  for (std::size_t index = 0; const auto& [event, result] : original.scripts.at(0).events) {
    CHECK(loaded.scripts.at(0).events.at(index).event == event);
    CHECK(loaded.scripts.at(0).events.at(index++).result == result);
  }
  CHECK(witness_text(loaded) == witness_text(original));
}

TEST_CASE("a witness saved by a Windows editor reads the same") {
  const std::string text = witness_text(sample_witness());
  std::string saved = "\xEF\xBB\xBF";
  for (const std::string& line : split(text)) {
    saved += line + "\r\n";
  }
  CHECK(starts_like_witness(saved));
  CHECK(witness_text(parse_witness(saved)) == text);
}

TEST_CASE("a witness is recognised whichever field comes first") {
  CHECK(starts_like_witness(R"({"steps": [{"action": )"));
  CHECK(starts_like_witness(R"({"version": 1, "threads": [)"));
  CHECK_FALSE(starts_like_witness(R"({"version": 1, "traceEvents": [{"threads": )"));
  CHECK_FALSE(starts_like_witness("{"));
}

TEST_CASE("a damaged witness is refused with the place") {
  CHECK(contains(witness_refusal(sample_with("\"version\": 2", "\"version\": 3")), "has version 3"));
  CHECK(contains(witness_refusal(sample_with("\"version\": 2", "\"version\": 0")), "has version 0"));
  CHECK(contains(witness_refusal(sample_with("\"version\": 2", "\"version\": 1")), "unknown field \"addresses\""));
  CHECK(contains(witness_refusal(sample_with("dirty-l2", "dirty-l3")), "rules_left_out[1]: expected the name"));
  CHECK(contains(witness_refusal(sample_with("\"drain\"", "\"leak\"")), "steps[1].action: expected one of"));
  CHECK(contains(witness_refusal(sample_with("\"width\": 8", "\"width\": 9")), "threads[0].events[0].width"));
  CHECK(contains(witness_refusal(sample_with("\"width\": 8", "\"widht\": 8")), "unknown field \"widht\""));
  CHECK(contains(witness_refusal(sample_with("\"site\": 0", "\"site\": 1")), "site 1 is not among"));
  CHECK(contains(witness_refusal(sample_with("\"slots\": 8", "\"slots\": 7")), "power of two"));
  CHECK(contains(witness_refusal(sample_with("\"host_threads\": 1", "\"host_threads\": 2")), "host_threads"));
  CHECK(contains(witness_refusal(sample_with("\"version\": 2,", "\"version\": 2")), "line 4"));
  CHECK(contains(witness_refusal(std::string(limits::witness_values + 1, '[')), "past the limit"));
}

TEST_CASE("a malformed table of addresses is refused with the object") {
  const auto with_signals = [](const std::string& list) {
    return witness_refusal(sample_with(R"("signals": ["0x2000"])", R"("signals": )" + list));
  };
  CHECK(with_signals(R"(["0x1040"])") == "accepted");
  CHECK(with_signals(R"(["0x1038"])") == "addresses: 'kernargs' and 'signal' overlap at 0x1038");
  CHECK(with_signals("[]") == "addresses: signals: the layout has 1, and there are addresses for 0");
  CHECK(with_signals(R"(["0x2004"])").starts_with("addresses: 'signal' cannot start at 0x2004"));
  CHECK(with_signals(R"(["0x0"])").starts_with("addresses: 'signal' cannot start at 0x0"));
  CHECK(with_signals("[8192]").starts_with("addresses.signals[0]: expected up to 16 hexadecimal digits"));
  CHECK(witness_refusal(sample_with("\"write_index\"", "\"index\"")) ==
        "addresses.queues[0]: the field \"write_index\" is missing");
  CHECK(witness_refusal(sample_with("\"addresses\"", "\"bindings\"")) == "the field \"addresses\" is missing");
}

TEST_CASE("every truncation of a witness is refused") {
  const std::string text = witness_text(sample_witness());
  for (std::size_t size = 0; size + 1 < text.size(); size += 7) {
    CHECK_THROWS_AS(parse_witness(text.substr(0, size)), InputError);
  }
}

TEST_CASE("kept witnesses stay in their folder, and differ by content") {
  const Scratch scratch;
  Witness witness = sample_witness();
  const auto first = keep_witness(witness, scratch / "kept");
  CHECK(first.parent_path() == scratch / "kept");
  CHECK(keep_witness(witness, scratch / "kept") == first);
  witness.steps.pop_back();
  CHECK(keep_witness(witness, scratch / "kept") != first);
}

} // namespace aqlsim::test
