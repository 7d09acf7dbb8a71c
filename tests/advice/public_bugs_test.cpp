#include "support.hpp"

namespace aqlsim::test {

TEST_CASE("each public bug is a violation before its fix and clean after, but for the 16-bit header") {
  int pairs = 0;
  std::vector<std::string> unseen;
  for (const CatalogueEntry& entry : catalogue()) {
    if (!entry.name.ends_with("-before")) {
      continue;
    }
    ++pairs;
    INFO(entry.name);
    CHECK(entry.link.starts_with("https://"));
    const CheckOptions options{.processors = {entry.processor}};
    if (check(entry.scenario(), options).verdict() != Verdict::violation) {
      unseen.push_back(entry.name);
    }
    const CatalogueEntry& fixed = catalogue_entry(entry.name.substr(0, entry.name.rfind('-')) + "-after");
    const CheckResult after = check(fixed.scenario());
    for (const ProcessorResult& row : after.results) {
      // What a fix leaves is a bug of its own: the split fetch, or one finding of several.
      const bool split = row.processor != entry.processor && row.finding && row.finding->rule == Rule::split_fetch;
      const bool fewer = fixed.wants_all_findings() && fixed.expected_on(row.processor).findings.size() <
                                                           entry.expected_on(row.processor).findings.size();
      CHECK((row.verdict == Verdict::clean || split || fewer));
    }
  }
  CHECK(pairs == 25);
  CHECK(unseen == std::vector<std::string>{"bug-07-narrow-header-before"});
}

TEST_CASE("the model's own processor holds a barrier-value packet until its condition is met") {
  const auto copy_then_event = [](std::int64_t awaited) {
    Scenario scenario;
    const QueueId queue = scenario.add_queue();
    const BufferId data = scenario.add_buffer();
    const SignalId copied = scenario.add_signal();
    const SignalId event = scenario.add_signal();
    scenario.add_thread("copy engine", [=](EventPort& port) {
      port.store(port[data], std::uint64_t{1});
      port.store(port[copied].value(), std::uint64_t{0});
    });
    scenario.add_thread("host", [=](EventPort& port) {
      submit(port, port[queue], {.reservation = Reservation::ordered},
             BarrierValue{.signal = port[copied],
                          .value = awaited,
                          .condition = static_cast<std::uint32_t>(Comparison::less),
                          .completion_signal = port[event]});
      port.wait(port[event].value(), equal_to(0));
      port.require(port.load(port[data]) == 1, "the copy is finished when its event is");
    });
    return check(scenario).verdict();
  };
  CHECK(copy_then_event(1) == Verdict::clean);
  CHECK(copy_then_event(2) == Verdict::violation);
}

} // namespace aqlsim::test
