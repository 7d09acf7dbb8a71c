#include "command.hpp"

#include <aqlsim/traces/recording.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <cstdio>

namespace aqlsim::cli {
namespace {

class Dump final : public trace::Sink {
public:
  ExitStatus run(const std::filesystem::path& file, const Console& console) {
    try {
      trace::read_trace(file, *this);
    } catch (const InputError&) {
      lines_.flush();
      throw;
    }
    lines_.flush();
    if (first_gap_) {
      console.note(*first_gap_);
    }
    return first_gap_ ? ExitStatus::inconclusive : ExitStatus::clean;
  }

private:
  void accept(const trace::Record& record) override {
    if (const auto* gap = std::get_if<trace::Gap>(&record.body); gap != nullptr && !first_gap_) {
      first_gap_ = gap->reason;
    }
    lines_.accept(record);
  }

  trace::JsonLinesWriter lines_{[](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }};
  std::optional<std::string> first_gap_;
};

} // namespace

void add_dump_command(CommandLine& line) {
  const auto file = std::make_shared<std::filesystem::path>();
  const Command command = line.add("dump", "Print a trace's records as JSON lines",
                                   [file](const Console& console) { return Dump{}.run(*file, console); });
  command.option("FILE", *file, "A recording, a HIP log or a rocprof trace").required();
  command.examples("  aqlsim dump run.aqltrace | jq -c 'select(.record == \"submitted\") | .packet'");
}

} // namespace aqlsim::cli
