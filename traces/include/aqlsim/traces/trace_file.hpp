// Reads a recording, a HIP log or a rocprof trace, told apart by content, as a stream of records.
#pragma once

#include <aqlsim/core/trace.hpp>

#include <filesystem>

namespace aqlsim {

namespace limits {
/// One line of a log, row of a CSV file or string of a JSON file.
inline constexpr Bytes trace_line{std::uint64_t{4} << 20U};
/// What an xz or zstd file may ask its reader to keep.
inline constexpr Bytes compression_window{std::uint64_t{128} << 20U};
/// Processes, and threads that are followed at one time.
inline constexpr std::size_t trace_threads = 65536;
/// How many rows from its place in dispatch order a profile's row is still put there.
inline constexpr std::size_t profile_disorder = 65536;
/// The names of all kernels that one process of a JSON profile loaded.
inline constexpr Bytes profile_symbols{std::uint64_t{48} << 20U};
inline constexpr std::size_t json_depth = 64;
} // namespace limits

namespace trace {

/// The file may be a pipe, and may be compressed by gzip, bzip2, xz or zstd. What is cut off or unreadable becomes
/// a Gap. Throws InputError, naming the file and the place, if it is not a trace, is damaged or is past a limit.
void read_trace(const std::filesystem::path& path, Sink& sink);

/// The same for a file's content.
void parse_trace(std::string_view bytes, Sink& sink);

} // namespace trace
} // namespace aqlsim
