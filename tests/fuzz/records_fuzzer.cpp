// The records inside a recording's block, which a fuzzer would not reach through the checksum.
#include "fuzz.hpp"
#include "trace_checks.hpp"

void aqlsim::test::fuzz(std::string_view bytes) {
  bytes = bytes.substr(0, 1U << 16U);
  std::string file = "\x89"
                     "AQLTRC\n";
  const auto add = [&file](std::uint64_t number, unsigned width) {
    for (unsigned byte = 0; byte < width; ++byte) {
      file += static_cast<char>(number >> (8 * byte));
    }
  };
  const auto add_block_header = [&add](std::uint64_t size, std::uint64_t number) {
    add(size, 4);
    add(number, 4);
    add(~size, 4);
  };
  add(trace::recording_version, 4);
  // A zstd frame without a checksum: its magic, flags, content size, and one last block that is stored as it is.
  add_block_header(4 + 1 + 4 + 3 + bytes.size(), 0);
  add(0xFD2FB528, 4);
  add(0xA0, 1);
  add(bytes.size(), 4);
  add(bytes.size() << 3U | 1U, 3);
  file += bytes;
  add_block_header(0, 1);
  consume_trace(file);
}
