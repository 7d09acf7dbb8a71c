// What the writer and the reader of recordings agree on.
#pragma once

#include <aqlsim/core/trace.hpp>

#include <bit>

namespace aqlsim::trace {

static_assert(std::endian::native == std::endian::little, "headers are copied to and from the file as they are");

/// The first byte is not text, and a transfer that changes line ends changes the last.
inline constexpr std::string_view recording_magic = "\x89"
                                                    "AQLTRC\n";

struct BlockHeader {
  /// Of the zstd frame that follows. Zero ends the file.
  std::uint32_t size = 0;
  /// From 0, so that a missing or repeated block shows.
  std::uint32_t number = 0;
  /// Tells a damaged size from a cut-off frame.
  std::uint32_t inverted_size = ~size;
};

/// For a block's records and for its frame.
inline constexpr std::size_t block_limit = std::size_t{1} << 20U;

// A record's first byte.
inline constexpr unsigned tag_kind_mask = 0x1F;
inline constexpr unsigned tag_has_actor = 0x20;
inline constexpr unsigned tag_has_time = 0x40;
inline constexpr unsigned tag_has_line = 0x80;

/// The last value of each kind that is stored as a difference. Every block starts from zeros.
struct Previous {
  ProcessId process;
  NativeThreadId thread;
  std::uint64_t time = 0;
  std::uint64_t line = 0;
  std::uint64_t id = 0;
  std::uint64_t signal = 0;
  std::array<std::uint64_t, 8> words{};
};

} // namespace aqlsim::trace
