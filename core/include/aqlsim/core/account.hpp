// A witness told step by step, for timelines and for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace aqlsim {

struct Moment {
  enum class Lane : std::uint8_t { thread, buffer, queue, cache };

  Lane lane = Lane::thread;
  /// The thread or queue. A buffer or cache goes by the thread whose store it holds.
  std::string actor;
  std::string action;
  /// "file:line", or empty for what the hardware did.
  std::string where;
  /// Earlier moments: the store that lands here, or the landing that is read here.
  std::vector<std::uint32_t> causes;
};

} // namespace aqlsim
