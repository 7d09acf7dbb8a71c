#include "profiles.hpp"

#include <aqlsim/core/error.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

namespace aqlsim::test {
namespace {

std::string profile_error(std::string_view text) {
  try {
    parse_profile(text, "my.profile");
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST_CASE("each number of each named profile says where it comes from, and survives being saved") {
  REQUIRE(profile_names().size() >= 3);
  for (const std::string& profile_name : profile_names()) {
    const Profile profile = load_profile(profile_name);
    for (const std::string& source : profile.sources.values) {
      CHECK((source.starts_with("assumed") || source.starts_with("measured") || source.starts_with("published: ")));
    }
    const Profile again = parse_profile(profile.text(), profile_name);
    CHECK(again.costs.values == profile.costs.values);
    CHECK(again.sources.values == profile.sources.values);
    CHECK(again.description == profile.description);
  }
}

TEST_CASE("a profile takes from its base what it does not give, however it was saved") {
  const std::string clean = "fetch = 1.5 us # my own\nbase = mi355x\nline-transfer = 80 ns\n";
  const std::string untidy =
      "\xEF\xBB\xBF# title\r\n\r\n\tFetch=1500NS#my own\r\nBASE = MI355X\r\nline_transfer = 8e1 ns";
  for (const std::string& text : {clean, untidy}) {
    const Profile profile = parse_profile(text, "my.profile");
    CHECK(profile.costs[Cost::fetch].count() == 1500);
    CHECK(profile.sources[Cost::fetch] == "my own");
    CHECK(profile.costs[Cost::line_transfer].count() == 80);
    CHECK(profile.is_assumed(Cost::line_transfer));
    CHECK(profile.costs[Cost::agent_acquire].count() == 141);
    CHECK(!profile.is_assumed(Cost::agent_acquire));
  }
}

TEST_CASE("a bad profile is refused with its file, line and cause") {
  const auto second_line = [](const std::string& line) { return profile_error("base = mi300x\n" + line); };
  CHECK(second_line("fetch = 3 ns").empty());
  CHECK(contains(second_line("\n\nfecth = 3 ns"), "my.profile:4: there is no cost 'fecth'"));
  CHECK(contains(second_line("fetch 3 ns"), "my.profile:2: expected 'name = value'"));
  CHECK(contains(second_line("fetch = 3 ns\nfetch = 4 ns"), "my.profile:3: fetch was already given on line 2"));
  for (const std::string value : {"3", "1,5 ns", "3 cycles", "ns", "1e999 ns"}) {
    CHECK(contains(second_line("fetch = " + value), "my.profile:2: '" + value + "' is not a time"));
  }
  for (const std::string value : {"-1 ns", "1001 ms", "nan ns", "inf ns"}) {
    CHECK(contains(second_line("fetch = " + value), "my.profile:2: a cost must be from 0 to 1 s"));
  }
  CHECK(contains(profile_error("base = ../mi300x"), "my.profile:1: the base must be one of"));
  CHECK(contains(profile_error("load = 1 ns"), "my.profile: it lacks store, locked"));
  CHECK(contains(profile_error({"b\0a\0", 4}), "UTF-16"));
  CHECK_THROWS_WITH_AS(load_profile("mi3000x"), doctest::Contains("neither a file nor"), InputError);
}

TEST_CASE("narrow fences are free, wider ones cost more, and so do flat accesses") {
  for (const char* profile_name : {"mi300x", "mi355x", "gfx1100"}) {
    const Profile profile = load_profile(profile_name);
    for (const EventKind kind : {EventKind::acquire, EventKind::release}) {
      const auto at = [&](Scope scope) { return cost_of({.kind = kind, .scope = scope}, profile).count(); };
      CHECK(at(Scope::single_thread) == 0);
      CHECK(at(Scope::wavefront) == 0);
      CHECK(at(Scope::workgroup) > 0);
      CHECK(at(Scope::agent) > at(Scope::workgroup));
      CHECK(at(Scope::system) > at(Scope::agent));
    }
    CHECK(cost_of({.flat = true}, profile, Issuer::wavefront) > cost_of({}, profile, Issuer::wavefront));
    CHECK(cost_of({.kind = EventKind::mfence}, profile) > cost_of({.kind = EventKind::sfence}, profile));
  }
}

} // namespace
} // namespace aqlsim::test
