#include "audit/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::capture {

Symbols::Symbols(const Log& log) : log_(&log) {}

const Location& Symbols::locate(Code code) {
  const auto [location, fresh] = locations_.try_emplace(code);
  if (fresh && code.offset.value != 0) {
    const auto& logged = log_->modules.entries.at(code.module.value);
    const std::string path{logged.begin(), std::ranges::find(logged, '\0')};
    std::unique_ptr<DebugFile>& file = files_[path];
    if (!file) {
      file = std::make_unique<DebugFile>(path);
    }
    location->second = file->locate(code.offset);
  }
  return location->second;
}

std::pair<std::string, Site> Symbols::explain(const CallChain& calls, TextPool& texts) {
  const Location& own = locate(calls.front());
  std::string text = own.text();
  const Location* named = &own;
  for (std::size_t depth = 1; own.borrowed && depth < calls.size() && calls.at(depth).offset.value != 0; ++depth) {
    // A return address is past its call.
    if (const Location& caller = locate({calls.at(depth).module, Bytes{calls.at(depth).offset.value - 1}});
        !caller.borrowed) {
      text = fmt::format("{}, called from {}", own.function, caller.text());
      named = &caller;
      break;
    }
  }
  return {text,
          texts.keep({named->file.c_str(), named->line != 0 ? named->function.c_str() : text.c_str(), named->line})};
}

} // namespace aqlsim::capture
