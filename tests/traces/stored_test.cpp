// The files in stored/ were written by released versions, and are never written again. The witnesses' source paths
// were made relative.
#include "support.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/sim/check.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <nlohmann/json.hpp>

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

constexpr std::array witnesses_of_version_1{std::pair{"witness-1-split-fetch.json", FindingKind::torn_packet},
                                            std::pair{"witness-1-device-memory.json", FindingKind::stale_kernarg},
                                            std::pair{"witness-1-kernels.json", FindingKind::stale_read},
                                            std::pair{"witness-1-gfx90a-kernels.json", FindingKind::stale_read},
                                            std::pair{"witness-1-gfx90a-bypass.json", FindingKind::stale_read},
                                            std::pair{"witness-1-deadlock.json", FindingKind::deadlock},
                                            std::pair{"witness-1-lost-wakeup.json", FindingKind::lost_wakeup},
                                            std::pair{"witness-1-assertion.json", FindingKind::assertion_failed}};

TEST_CASE("witnesses of version 1 replay to their findings, also once they are saved again") {
  for (const auto& [file, kind] : witnesses_of_version_1) {
    const std::string_view name = file;
    CAPTURE(name);
    const Witness opened = load_witness(stored(file));
    for (const Witness& witness : {opened, parse_witness(witness_text(opened))}) {
      CHECK(witness.rules_left_out == std::vector{Rule::no_l2_bypass});
      const ProcessorResult result = aqlsim::replay(witness);
      REQUIRE_MESSAGE(result.finding, result.reason);
      CHECK(result.finding->kind == kind);
    }
  }
}

TEST_CASE("each address in a witness of version 1 is still the place that the file calls it") {
  for (const auto& [file, kind] : witnesses_of_version_1) {
    const std::string text = read_file(stored(file), limits::witness_file);
    const auto saved_again = nlohmann::json::parse(witness_text(parse_witness(text)));
    CHECK(saved_again.at("threads") == nlohmann::json::parse(text).at("threads"));
  }
}

TEST_CASE("a witness of version 1 has its kernels where its packets name them") {
  const Bindings bindings = load_witness(stored("witness-1-gfx90a-kernels.json")).bindings;
  CHECK(bindings.kernels == std::vector{Address{0x0900'0000'0000'0000}, Address{0x0900'0001'0000'0000}});
  CHECK(bindings.probe.kernel_object == Address{0x0B00'0000'0000'0000});
  CHECK(bindings.hdp_flush_registers == std::vector{Address{0x0A00'0000'0000'0000}});
}

} // namespace
} // namespace aqlsim::test
