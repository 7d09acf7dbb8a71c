#include "fuzz.hpp"

#include <aqlsim/sim/timing.hpp>

#include <cstdlib>

void aqlsim::test::fuzz(std::string_view bytes) {
  const Profile profile = parse_profile(bytes, "input");
  const Scenario scenario = make_scenario({.packets = PacketCount{3}, .slots = SlotCount{2}});
  if (!time_scenario(scenario, {profile}).finished()) {
    std::abort();
  }
}
