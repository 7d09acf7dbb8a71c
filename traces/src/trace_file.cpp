#include "import/readers.hpp"
#include "recording/reader.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <deque>

namespace aqlsim::trace {
namespace {

void read_unpacked(Input& input, Sink& sink) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  constexpr std::size_t head_size = 32768;
  if (input.peek(byte_order_mark.size()).starts_with(byte_order_mark)) {
    input.skip(byte_order_mark.size());
  }
  const std::string_view head = input.peek(head_size).substr(0, head_size);
  if (starts_like_recording(head)) {
    read_recording(input, sink);
  } else if (starts_like_witness(head)) {
    throw InputError("it is a witness, which is read only from a plain file: not compressed, and not from a pipe");
  } else if (head.starts_with("SQLite format 3")) {
    throw InputError("it is a database; run rocprofv3 with --kernel-trace --output-format csv, or convert it with "
                     "rocpd2csv");
  } else if (starts_like_profile_json(head)) {
    read_profile_json(input, sink);
  } else if (starts_like_profile_csv(head)) {
    read_profile_csv(input, sink);
  } else {
    read_hip_log(input, sink);
  }
}

void read_packed(Input::Reader reader, Sink& sink) {
  // Compressed UTF-16 has two.
  constexpr std::size_t most_packings = 2;
  bool cut_off = false;
  std::deque<Input> layers;
  layers.emplace_back(std::move(reader));
  while (auto unpacker = unpacker_for(layers.back(), cut_off)) {
    if (layers.size() > most_packings) {
      throw InputError("it is compressed more than twice");
    }
    layers.emplace_back(std::move(*unpacker));
  }
  try {
    read_unpacked(layers.back(), sink);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}{}", error.what(), cut_off ? " (the compressed file is cut off)" : ""));
  }
  if (cut_off) {
    sink.accept({{}, Gap{"the compressed file is cut off; what came before the cut was read"}});
  }
}

} // namespace

void read_trace(const std::filesystem::path& path, Sink& sink) {
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file{std::fopen(path.c_str(), "rbe")};
  if (!file) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
  }
  std::setvbuf(file.get(), nullptr, _IONBF, 0);
  const auto reader = [&file](std::span<char> space) {
    const std::size_t count = std::fread(space.data(), 1, space.size(), file.get());
    if (std::ferror(file.get()) != 0) {
      throw InputError(std::generic_category().message(errno));
    }
    return count;
  };
  try {
    read_packed(reader, sink);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

void parse_trace(std::string_view bytes, Sink& sink) {
  const auto reader = [&bytes](std::span<char> space) {
    const std::size_t count = bytes.copy(space.data(), space.size());
    bytes.remove_prefix(count);
    return count;
  };
  read_packed(reader, sink);
}

} // namespace aqlsim::trace
