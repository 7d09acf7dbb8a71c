#include "cases.hpp"
#include "support.hpp"

#include "search/search.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/region_map.hpp>

#include <algorithm>

namespace aqlsim::test {
namespace {

std::vector<Case> all_cases() {
  std::vector<Case> cases = queue_cases();
  for (const auto family : {memory_cases, kernarg_cases, signal_and_id_cases, in_flight_cases, stale_read_cases}) {
    std::ranges::move(family(), std::back_inserter(cases));
  }
  return cases;
}

TEST_CASE("each wrong form gives its finding, and its right twin is clean") {
  for (const Case& pair : all_cases()) {
    for (const Reductions& reductions : {Reductions{}, no_reductions}) {
      CheckOptions options = on(pair.processor);
      options.reductions = reductions;
      INFO(pair.name, "\n", check(pair.build(Form::wrong), options).report(),
           check(pair.build(Form::right), options).report());
      CHECK(answer(pair.build(Form::wrong), options) == name(pair.finding));
      CHECK(answer(pair.build(Form::right), options) == "clean");
    }
  }
}

TEST_CASE("an account shows the stores that caused its finding") {
  for (const Case& pair : all_cases()) {
    const std::string text = check(pair.build(Form::wrong), on(pair.processor)).report();
    INFO(pair.name, "\n", text);
    std::size_t at = 0;
    for (const std::string& part : pair.account) {
      CAPTURE(part);
      CHECK((at = text.find(part, at)) != std::string::npos);
    }
  }
}

TEST_CASE("no verdict depends on where the objects lie") {
  for (const Case& pair : all_cases()) {
    for (const Form form : {Form::wrong, Form::right}) {
      Scenario scenario = pair.build(form);
      // Downwards, and each right below the one before.
      Address next{0x7F00'0000'0000};
      scenario.bindings = bind_regions(scenario.layout, [&next](const Region& region) {
        next.value -= region.size.value / 64 * 64 + 128;
        return next;
      });
      INFO(pair.name);
      CHECK(answer(scenario, on(pair.processor)) == (form == Form::wrong ? name(pair.finding) : "clean"));
    }
  }
}

TEST_CASE("a witness cannot do without a fence's rule") {
  Witness witness = *check(all_cases().front().build(Form::wrong)).results.front().witness;
  witness.rules_left_out = {Rule::sfence_orders};
  CHECK_THROWS_AS(replay(witness), InputError);
}

TEST_CASE("every report fits one screen") {
  for (const Case& pair : all_cases()) {
    const std::string text = check(pair.build(Form::wrong), on(pair.processor)).report();
    INFO(text);
    CHECK(std::ranges::count(text, '\n') <= 24);
  }
}

/// Whether the first test would fail on a model without the rule.
bool is_missed(Rule rule) {
  std::mutex unused;
  return std::ranges::any_of(all_cases(), [&](const Case& pair) {
    const CheckOptions options = on(pair.processor);
    const auto mutant_on = [&](Form form) {
      return sim::Search{pair.build(form), options, pair.processor, sim::Rules{std::array{rule}}}.run(unused);
    };
    const ProcessorResult wrong = mutant_on(Form::wrong);
    return !wrong.finding || wrong.finding->kind != pair.finding || mutant_on(Form::right).verdict != Verdict::clean;
  });
}

TEST_CASE("kernargs are judged whichever of two racing pointers to them lands last") {
  Scenario scenario;
  const QueueId id = scenario.add_queue({.slots = SlotCount{2}});
  const BufferId pool = scenario.add_buffer({.size = Bytes{128}, .kernarg_block = Bytes{64}});
  const SignalId other = scenario.add_signal();
  for (const Bytes offset : {Bytes{0}, Bytes{64}}) {
    scenario.add_thread("producer " + std::to_string(offset.value), [=](EventPort& port) {
      const Packet packet = port.probe({}, port[pool] + offset);
      PacketId next;
      const auto write = [&](std::size_t first, std::size_t end) {
        for (std::size_t word = first; word < end; ++word) {
          port.store(port[id].slot(next) + Bytes{8 * word}, packet.words.at(word));
        }
      };
      for (std::uint64_t round = 1; round <= 2; ++round) {
        write(4, 8);
        port.store(port[pool] + offset, round);
        next = reserve(port, port[id], Writer{}, PacketCount{1});
        port.store(port[id].slot(next) + Bytes{4}, packet.second_dword());
        write(1, 4);
        port.store(port[other].value(), one);
        port.store(port[id].slot(next), packet.first_dword());
        port.ring(port[id], next);
      }
    });
  }
  CHECK(answer(scenario) == "stale-kernarg");
}

TEST_CASE("taking away any one rule changes a verdict") {
  for (std::size_t index = 0; index < all_rules().size(); ++index) {
    INFO(all_rules()[index].name);
    // The last entry is the absence of a rule, and so the control.
    CHECK(is_missed(static_cast<Rule>(index)) == (static_cast<Rule>(index) != Rule::interleaving));
  }
}

} // namespace
} // namespace aqlsim::test
