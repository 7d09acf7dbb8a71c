// A bug that a runtime shipped, as two entries of the catalogue, or three.
//
// A pair reserves on the write index where its verdict depends on that, and is then torn by a split fetch whatever
// its own fix. The others reserve in order, so that they show nothing but their own bug.
#pragma once

#include "families.hpp"

namespace aqlsim {

enum class Code : std::uint8_t { before, after };

/// Another form of a bug's code, which shows what the pair alone does not.
struct ThirdForm {
  std::string suffix;
  std::string description;
  Scenario (*make)();
  Expectations expected;
};

struct PublicBug {
  std::string name;
  std::string link;
  Scenario (*make)(Code);
  std::string mistake;
  Expectations before;
  std::string fix;
  Expectations after = clean_everywhere();
  Processor processor = Processor::hsa;
  std::optional<ThirdForm> third;
};

inline constexpr Writer in_order{.reservation = Reservation::ordered};
inline constexpr PacketCount lone_packet{1};

inline std::vector<CatalogueEntry> pairs_of(std::initializer_list<PublicBug> bugs) {
  std::vector<CatalogueEntry> entries;
  for (const PublicBug& bug : bugs) {
    const auto factory = [make = bug.make](Code code) { return [make, code] { return make(code); }; };
    entries.push_back({bug.name + "-before", bug.mistake, factory(Code::before), bug.before, bug.processor, bug.link});
    entries.push_back({bug.name + "-after", bug.fix, factory(Code::after), bug.after, bug.processor, bug.link});
    if (const std::optional<ThirdForm>& form = bug.third) {
      entries.push_back(
          {bug.name + "-" + form->suffix, form->description, form->make, form->expected, bug.processor, bug.link});
    }
  }
  return entries;
}

} // namespace aqlsim
