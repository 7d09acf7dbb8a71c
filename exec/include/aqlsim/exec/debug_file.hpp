// Names for code and data, from a program's or a library's symbols and debug information.
#pragma once

#include <aqlsim/core/site.hpp>
#include <aqlsim/core/types.hpp>

#include <span>
#include <vector>

namespace aqlsim {

/// A line of a function, which may have been inlined.
struct Frame {
  std::string file;
  std::uint32_t line = 0;
  std::string function;
};

struct Location {
  std::string file;
  std::uint32_t line = 0;
  /// "submit in libwriter.so", or "libwriter.so+0x1234" without symbols.
  std::string function;
  /// The C or C++ library, the HSA runtime, or a function of a system header or of this project.
  bool borrowed = false;
  /// This line and the inlined calls that lead to it, innermost first, without those in system headers.
  std::vector<Frame> frames;
  /// The code that starts a thread's body.
  bool starts_body = false;

  /// "writer.cpp:42, submit in libwriter.so".
  [[nodiscard]] std::string text() const;
};

/// It reads the file with libdw. Where that is not installed, a location is only an offset.
class DebugFile {
public:
  explicit DebugFile(const std::string& path);
  DebugFile(const DebugFile&) = delete;
  DebugFile& operator=(const DebugFile&) = delete;
  ~DebugFile();

  /// These take an address as the file has it, before the loader moves it.
  [[nodiscard]] Location locate(Bytes offset) const;
  /// Empty if no symbol covers it.
  [[nodiscard]] std::string symbol_at(Bytes offset) const;

private:
  class Reader;

  std::string name_;
  std::unique_ptr<Reader> reader_;
};

// For this process. Any thread may call them.

/// The innermost place of the chain that is not borrowed, with the user's calls that lead there. Its text lasts as long
/// as the process.
Site site_of_calls(std::span<const Address> chain);
/// The static variable that lies there; empty if there is none.
std::string variable_at(Address address);

} // namespace aqlsim
