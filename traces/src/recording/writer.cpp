#include "recording/fields.hpp"
#include "recording/layout.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/recording.hpp>

#include <fmt/core.h>
#include <protozero/varint.hpp>
#include <zstd.h>

#include <cstring>
#include <utility>

namespace aqlsim::trace {
namespace {

/// A block is written once it holds this much. The largest record still fits after it.
constexpr std::size_t block_target = std::size_t{1} << 17U;
static_assert(ZSTD_COMPRESSBOUND(block_target + limits::trace_text.value + 1024) <= block_limit);

template <class Plain> std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

} // namespace

class RecordEncoder {
public:
  void encode(const Record& record) {
    const Origin& origin = record.origin;
    const auto time = static_cast<std::uint64_t>(origin.time.count());
    const bool actor = origin.process != previous_.process || origin.thread != previous_.thread;
    *next_++ = static_cast<char>(record.body.index() | (actor ? tag_has_actor : 0) |
                                 (time != previous_.time ? tag_has_time : 0) |
                                 (origin.line.value != previous_.line ? tag_has_line : 0));
    if (actor) {
      put(previous_.process = origin.process);
      put(previous_.thread = origin.thread);
    }
    if (time != previous_.time) {
      put_change(previous_.time, time);
    }
    if (origin.line.value != previous_.line) {
      put_change(previous_.line, origin.line.value);
    }
    std::visit([this](const auto& body) { visit_fields(*this, body); }, record.body);
    whole_ = next_;
  }

  template <class T> void operator()(std::string_view, const T& value) { put(value); }

  [[nodiscard]] std::string_view bytes() const { return {block_->data(), whole_}; }

  void restart() {
    whole_ = next_ = block_->data();
    previous_ = {};
  }

private:
  void put(std::uint64_t number) { next_ += protozero::add_varint_to_buffer(next_, number); }
  void put(std::int64_t number) { put(protozero::encode_zigzag64(number)); }
  void put(bool flag) { *next_++ = flag ? 1 : 0; }
  void put_change(std::uint64_t& previous, std::uint64_t value) {
    put(static_cast<std::int64_t>(value - std::exchange(previous, value)));
  }
  template <NamedEnum Enum> void put(Enum value) { put(static_cast<std::uint64_t>(value)); }
  template <class Tag, class Rep> void put(Strong<Tag, Rep> number) { put(std::uint64_t{number.value}); }
  void put(PacketId id) { put_change(previous_.id, id.value); }
  void put(Signal signal) { put_change(previous_.signal, signal.handle.value); }
  void put(const Interval& interval) {
    put_change(previous_.time, static_cast<std::uint64_t>(interval.start.count()));
    put_change(previous_.time, static_cast<std::uint64_t>(interval.end.count()));
  }
  template <class T> void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) {
      put(*value);
    }
  }
  void put(std::string_view text) {
    put_count(text.size(), limits::trace_text.value, "bytes of text");
    next_ += text.copy(next_, text.size());
  }
  void put(std::span<const Signal> signals) {
    put_count(signals.size(), limits::copy_dependencies, "dependencies");
    for (const Signal signal : signals) {
      put(signal);
    }
  }
  void put(const Packet& packet) {
    char* const mask = next_++;
    unsigned changed = 0;
    for (std::size_t word = 0; word < packet.words.size(); ++word) {
      if (packet.words[word] != previous_.words[word]) {
        changed |= 1U << word;
        put_change(previous_.words[word], packet.words[word]);
      }
    }
    *mask = static_cast<char>(changed);
  }
  void put_count(std::uint64_t count, std::uint64_t limit, std::string_view what) {
    if (count > limit) {
      throw InputError(fmt::format("a record may hold {} {}, not {}", limit, what, count));
    }
    put(count);
  }

  std::unique_ptr<std::array<char, block_limit>> block_ =
      std::make_unique_for_overwrite<std::array<char, block_limit>>();
  char* next_ = block_->data();
  /// The end of the last record that was encoded in full.
  char* whole_ = next_;
  Previous previous_;
};

struct RecordingWriter::State {
  Output output;
  RecordEncoder encoder;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string block;
  std::uint32_t blocks = 0;
};

RecordingWriter::RecordingWriter(Output output) : state_(std::make_unique<State>()) {
  state_->output = std::move(output);
  ZSTD_CCtx_setParameter(state_->compressor.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(state_->compressor.get(), ZSTD_c_checksumFlag, 1);
  state_->output(std::string{recording_magic}.append(bytes_of(recording_version)));
}

RecordingWriter::~RecordingWriter() = default;

void RecordingWriter::accept(const Record& record) {
  try {
    state_->encoder.encode(record);
  } catch (const InputError&) {
    flush(); // drops the half-encoded record
    throw;
  }
  if (state_->encoder.bytes().size() >= block_target) {
    flush();
  }
}

void RecordingWriter::flush() {
  const std::string_view records = state_->encoder.bytes();
  state_->encoder.restart();
  if (records.empty()) {
    return;
  }
  std::string& block = state_->block;
  block.resize(sizeof(BlockHeader) + ZSTD_compressBound(records.size()));
  const std::size_t size = ZSTD_compress2(state_->compressor.get(), &block[sizeof(BlockHeader)],
                                          block.size() - sizeof(BlockHeader), records.data(), records.size());
  if (ZSTD_isError(size) != 0) {
    throw std::bad_alloc{}; // the only way to fail with room for the bound
  }
  const BlockHeader header{static_cast<std::uint32_t>(size), state_->blocks++};
  std::memcpy(block.data(), &header, sizeof header);
  state_->output({block.data(), sizeof header + size});
}

void RecordingWriter::finish() {
  flush();
  state_->output(bytes_of(BlockHeader{0, state_->blocks}));
}

} // namespace aqlsim::trace
