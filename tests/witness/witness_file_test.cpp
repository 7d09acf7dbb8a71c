#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

namespace aqlsim::test {
namespace {

Witness sample_witness() {
  Witness witness{.scenario = "a \"quoted\"\nname/../é",
                  .workload = Workload{.writer = {WriterKind::nt, Reservation::ordered, {.body = true}}},
                  .processor = Processor::amd_split,
                  .finding = FindingKind::stale_kernarg,
                  .host_threads = ThreadCount{1},
                  .steps = {{Action::execute, 0, 0}, {Action::drain, 0, 3}}};
  witness.layout.queues.push_back({.slots = SlotCount{8}, .first_id = PacketId{limits::first_id.value - 7}});
  witness.layout.buffers.push_back({.name = "kernargs", .home = GpuId{0}, .initial = {1, ~std::uint64_t{0}}});
  witness.layout.signals.push_back({.initial = -5});
  witness.bindings = model_bindings(witness.layout);
  const Address slot = witness.bindings.queues.front().slot(PacketId{1});
  const Event store{
      .kind = EventKind::store_nt, .width = 8, .address = slot, .value = 0xFEDCBA9876543211, .site = Site::here()};
  const Event wait{.kind = EventKind::wait, .width = 4, .address = slot, .condition = at_least(-3)};
  witness.scripts.push_back({"producer", {{store}, {wait, 7}, {{.kind = EventKind::fail, .text = "why"}}}});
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
  CHECK(loaded.steps == original.steps);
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
  CHECK(contains(witness_refusal(sample_with("\"version\": 1", "\"version\": 2")), "has version 2"));
  CHECK(contains(witness_refusal(sample_with("\"drain\"", "\"leak\"")), "steps[1].action: expected one of"));
  CHECK(contains(witness_refusal(sample_with("\"width\": 8", "\"width\": 9")), "threads[0].events[0].width"));
  CHECK(contains(witness_refusal(sample_with("\"width\": 8", "\"widht\": 8")), "unknown field \"widht\""));
  CHECK(contains(witness_refusal(sample_with("\"site\": 0", "\"site\": 1")), "site 1 is not among"));
  CHECK(contains(witness_refusal(sample_with("\"slots\": 8", "\"slots\": 7")), "power of two"));
  CHECK(contains(witness_refusal(sample_with("\"host_threads\": 1", "\"host_threads\": 2")), "host_threads"));
  CHECK(contains(witness_refusal(sample_with("\"version\": 1,", "\"version\": 1")), "line 4"));
  CHECK(contains(witness_refusal(std::string(limits::witness_values + 1, '[')), "past the limit"));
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
