#include <aqlsim/exec/x86/mappings.hpp>

#include <algorithm>
#include <charconv>
#include <fstream>

namespace aqlsim::x86 {

const Mapping* Mappings::find(Address address) {
  const auto search = [&]() -> const Mapping* {
    const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    return found != mappings_.end() && found->begin <= address ? &*found : nullptr;
  };
  constexpr Address end_of_user_space{std::uint64_t{1} << 56U};
  if (const Mapping* known = search(); known != nullptr || address >= end_of_user_space) {
    return known;
  }
  read();
  return search();
}

void Mappings::read() {
  mappings_.clear();
  std::ifstream file{"/proc/self/maps"};
  for (std::string row; std::getline(file, row);) {
    Mapping& mapping = mappings_.emplace_back();
    const char* const last = row.data() + row.size();
    const char* const dash = std::from_chars(row.data(), last, mapping.begin.value, 16).ptr;
    const char* const rights = std::from_chars(dash + 1, last, mapping.end.value, 16).ptr + 1;
    mapping.file = row.substr(std::min(row.find_first_of("/["), row.size()));
    // Some of the kernel's clock pages fault when they are read.
    mapping.readable = rights[0] == 'r' && !mapping.file.starts_with("[vvar");
    mapping.writable = rights[1] == 'w';
    mapping.executable = rights[2] == 'x';
  }
  if (mappings_.empty()) {
    throw Unavailable("/proc/self/maps cannot be read");
  }
}

} // namespace aqlsim::x86
