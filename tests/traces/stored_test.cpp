// The files in stored/ were written by released versions, and are never written again. The witnesses' source paths
// were made relative.
#include "support.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/sim/check.hpp>
#include <aqlsim/traces/witness_file.hpp>

namespace aqlsim::test {
namespace {

std::filesystem::path stored(std::string_view name) { return std::filesystem::path{AQLSIM_STORED} / name; }

TEST_CASE("a recording of version 1 gives every kind of record as it was written") {
  std::string text;
  JsonLinesWriter lines{[&text](std::string_view piece) { text += piece; }};
  read_trace(stored("recording-1.aqltrace"), lines);
  lines.flush();
  CHECK(text == read_file(stored("recording-1.jsonl"), Bytes{1U << 16U}));
}

TEST_CASE("witnesses of version 1 replay to their findings") {
  for (const auto& [file, kind] : {std::pair{"witness-1-split-fetch.json", FindingKind::torn_packet},
                                   {"witness-1-device-memory.json", FindingKind::stale_kernarg},
                                   {"witness-1-kernels.json", FindingKind::stale_read}}) {
    const ProcessorResult result = aqlsim::replay(load_witness(stored(file)));
    REQUIRE(result.finding);
    CHECK(result.finding->kind == kind);
  }
}

} // namespace
} // namespace aqlsim::test
