// Reads what a test asks about its final states.
#include "symbols.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::litmus {
namespace {

class ConditionReader {
public:
  ConditionReader(Reading& reading, bool shown) : reading_(reading), tokens_(reading.tokens), shown_(shown) {}

  Proposition proposition() && {
    implication();
    return std::move(terms_);
  }

  /// Returns its position in the program's list.
  std::size_t location() {
    Location named = named_location();
    std::vector<Location>& all = reading_.program.locations;
    auto found = std::ranges::find(all, named.name, &Location::name);
    if (found == all.end()) {
      found = all.insert(found, std::move(named));
    }
    found->shown = found->shown || shown_;
    return static_cast<std::size_t>(found - all.begin());
  }

private:
  Location named_location() {
    const bool bracketed = tokens_.accept("[");
    if (!tokens_.at_name() && !thread_named(tokens_.peek())) {
      tokens_.fail_expecting("a location such as 1:rax or [x]");
    }
    const std::string_view word = tokens_.take();
    if (!bracketed && tokens_.accept(":")) {
      const auto thread = thread_named(word);
      if (!thread || thread->value >= reading_.registers.size()) {
        tokens_.fail(fmt::format("the test has no thread {:.40}", word));
      }
      const RegisterName name = reading_.take_register();
      const RegisterState& state = reading_.registers[thread->value].at(name.index);
      return {fmt::format("{}:{}", thread->value, register_text(name, reading_.syntax)), state.type, thread, name.index,
              state.value};
    }
    if (bracketed) {
      tokens_.expect("]");
    }
    // A misspelt name would otherwise be a new variable that is always zero.
    const auto variable = reading_.find_variable(word);
    if (!variable) {
      tokens_.fail(fmt::format("the test has no variable '{:.40}'", word));
    }
    return {fmt::format("[{}]", word), reading_.program.variables[variable->value].type, {}, variable->value};
  }

  void add(Term term) {
    if (terms_.size() == limits::litmus_terms) {
      tokens_.fail(fmt::format("the condition is past the limit of {} terms", limits::litmus_terms));
    }
    terms_.push_back(term);
  }

  void nested(void (ConditionReader::*read)()) {
    if (++depth_ > limits::litmus_nesting) {
      tokens_.fail(fmt::format("the condition is past the limit of {} levels", limits::litmus_nesting));
    }
    (this->*read)();
    --depth_;
  }

  void implication() {
    disjunction();
    if (tokens_.accept("=>")) {
      add({Term::Kind::negation});
      nested(&ConditionReader::implication);
      add({Term::Kind::disjunction});
    }
  }

  void disjunction() {
    for (conjunction(); tokens_.accept("\\/"); add({Term::Kind::disjunction})) {
      conjunction();
    }
  }

  void conjunction() {
    for (primary(); tokens_.accept("/\\"); add({Term::Kind::conjunction})) {
      primary();
    }
  }

  void primary() {
    if (tokens_.accept("~") || tokens_.accept("not")) {
      nested(&ConditionReader::primary);
      add({Term::Kind::negation});
    } else if (tokens_.accept("(")) {
      nested(&ConditionReader::implication);
      tokens_.expect(")");
    } else if (tokens_.accept("true")) {
      add({Term::Kind::truth});
    } else if (tokens_.accept("false")) {
      add({Term::Kind::truth});
      add({Term::Kind::negation});
    } else {
      comparison();
    }
  }

  void comparison() {
    const std::size_t place = location();
    const bool differs = tokens_.accept("!=") || tokens_.accept("<>");
    if (!differs && !tokens_.accept("==")) {
      tokens_.expect("=");
    }
    add({Term::Kind::equals, place, reading_.program.locations[place].type.widen(reading_.take_constant())});
    if (differs) {
      add({Term::Kind::negation});
    }
  }

  Reading& reading_;
  Tokens& tokens_;
  bool shown_;
  Proposition terms_;
  std::size_t depth_ = 0;
};

} // namespace

bool at_condition(const Tokens& tokens) {
  return std::ranges::any_of(name_list("locations", "filter", "exists", "~", "forall", ""),
                             [&tokens](std::string_view word) { return tokens.at(word); });
}

void read_condition(Reading& reading) {
  Tokens& tokens = reading.tokens;
  Program& program = reading.program;
  if (tokens.accept("locations")) {
    for (tokens.expect("["); !tokens.accept("]"); tokens.accept(";")) {
      ConditionReader{reading, true}.location();
    }
  }
  if (tokens.accept("filter")) {
    program.filter = ConditionReader{reading, false}.proposition();
  }
  const bool negated = tokens.accept("~");
  if (tokens.accept("exists")) {
    program.quantifier = negated ? Quantifier::not_exists : Quantifier::exists;
  } else if (!negated && tokens.accept("forall")) {
    program.quantifier = Quantifier::forall;
  } else {
    tokens.fail_expecting("exists, ~exists or forall");
  }
  program.proposition = ConditionReader{reading, true}.proposition();
  tokens.accept(";");
  if (!tokens.peek().empty()) {
    tokens.fail_expecting("the end of the test");
  }
}

} // namespace aqlsim::litmus
