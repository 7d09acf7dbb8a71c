#include "cases.hpp"
#include "support.hpp"

#include "search/search.hpp"

#include <algorithm>

namespace aqlsim::test {
namespace {

std::vector<Case> all_cases() {
  std::vector<Case> cases = queue_cases();
  std::ranges::move(memory_cases(), std::back_inserter(cases));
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

TEST_CASE("taking away any one rule changes a verdict") {
  for (std::size_t index = 0; index < all_rules().size(); ++index) {
    INFO(all_rules()[index].name);
    // The last entry is the absence of a rule, and so the control.
    CHECK(is_missed(static_cast<Rule>(index)) == (static_cast<Rule>(index) != Rule::interleaving));
  }
}

} // namespace
} // namespace aqlsim::test
