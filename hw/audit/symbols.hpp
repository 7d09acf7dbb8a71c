#pragma once

#include "audit/log.hpp"

#include <map>
#include <memory>

namespace aqlsim::capture {

struct Location {
  std::string file;
  std::uint32_t line = 0;
  /// "submit in libwriter.so", or "libwriter.so+0x1234" without symbols.
  std::string function;
  /// The C library, the HSA runtime, or a system header's function.
  bool borrowed = false;

  /// "writer.cpp:42, submit in libwriter.so".
  [[nodiscard]] std::string text() const;
};

/// Looks up instructions in the files that a log names.
class Symbols {
public:
  explicit Symbols(const Log& log);
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;
  ~Symbols();

  const Location& locate(Code code);

  /// The instruction and, if it is borrowed code, the nearest call to it that is not. The site has the latter's line.
  std::pair<std::string, Site> explain(const CallChain& calls, TextPool& texts);

private:
  class File;

  const Log* log_;
  std::map<std::string, std::unique_ptr<File>> files_;
  std::map<Code, Location> locations_;
};

} // namespace aqlsim::capture
