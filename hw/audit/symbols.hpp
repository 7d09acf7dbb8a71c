#pragma once

#include "audit/log.hpp"

#include <aqlsim/exec/debug_file.hpp>

#include <map>
#include <memory>

namespace aqlsim::capture {

/// Looks up instructions in the files that a log names.
class Symbols {
public:
  explicit Symbols(const Log& log);

  const Location& locate(Code code);

  /// The instruction and, if it is borrowed code, the nearest call to it that is not. The site has the latter's line.
  std::pair<std::string, Site> explain(const CallChain& calls, TextPool& texts);

private:
  const Log* log_;
  std::map<std::string, std::unique_ptr<DebugFile>> files_;
  std::map<Code, Location> locations_;
};

} // namespace aqlsim::capture
