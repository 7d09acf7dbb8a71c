// Writes traces as files. docs/trace-format.md describes both forms; trace_file.hpp reads recordings back.
#pragma once

#include <aqlsim/core/trace.hpp>

#include <functional>
#include <memory>

namespace aqlsim::trace {

/// Each earlier version has a subset of its kinds of record.
inline constexpr std::uint32_t recording_version = 2;

/// Takes the next bytes of a file, in large pieces.
using Output = std::function<void(std::string_view)>;

/// Records must keep the rules of core/trace.hpp. Throws InputError for one that is past a limit.
class RecordingWriter final : public Sink {
public:
  /// Writes the file's header at once.
  explicit RecordingWriter(Output output);
  ~RecordingWriter() override;

  void accept(const Record& record) override;
  /// Writes out what has been accepted, so that it can be read even if the file is cut off after it.
  void flush();
  /// Marks the file as whole. Without it, a reader reports a cut-off tail.
  void finish();

private:
  struct State;
  std::unique_ptr<State> state_;
};

/// One JSON object on a line for each record.
class JsonLinesWriter final : public Sink {
public:
  explicit JsonLinesWriter(Output output) : output_(std::move(output)) {}

  void accept(const Record& record) override;
  /// Call it after the last record.
  void flush();

private:
  Output output_;
  std::string text_;
};

} // namespace aqlsim::trace
