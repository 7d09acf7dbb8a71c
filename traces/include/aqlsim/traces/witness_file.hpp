// Witnesses as files: versioned JSON that people can read. docs/witness-format.md describes it.
#pragma once

#include <aqlsim/core/witness.hpp>

#include <filesystem>

namespace aqlsim {

/// The version that is written. Every earlier one is read too.
inline constexpr std::uint32_t witness_version = 2;

namespace limits {
inline constexpr Bytes witness_file{std::uint64_t{32} << 20U};
/// Counted as commas and opening brackets, which bounds the memory that reading takes.
inline constexpr std::size_t witness_values = 3'000'000;
} // namespace limits

/// Throws InputError if the witness's bindings do not fit its layout.
std::string witness_text(const Witness& witness);

/// Throws InputError, naming the line or field, if the text is malformed or past a limit.
Witness parse_witness(std::string_view text);

/// Whether a file that starts with these bytes claims to be a witness. 4096 of them are enough.
bool starts_like_witness(std::string_view head);

/// The same for a path. Only a regular file is read, so a pipe loses nothing.
bool is_witness_file(const std::filesystem::path& path);

/// The file is replaced whole or not at all. Throws InputError, also if the witness is too large to be read back.
void save_witness(const Witness& witness, const std::filesystem::path& path);

/// Throws InputError, naming the file.
Witness load_witness(const std::filesystem::path& path);

/// Saves it in `folder`, made if need be, under a name taken from its scenario, processor and content, so that
/// tests running in parallel do not overwrite each other's. Returns the path.
std::filesystem::path keep_witness(const Witness& witness, const std::filesystem::path& folder);

} // namespace aqlsim
