#include "recording/reader.hpp"
#include "recording/fields.hpp"
#include "recording/layout.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/recording.hpp>

#include <fmt/core.h>
#include <protozero/varint.hpp>
#include <zstd.h>

#include <cstring>
#include <limits>
#include <utility>

namespace aqlsim::trace {
namespace {

/// It passes on only records that keep the rules of core/trace.hpp, so sinks may index by queue and kernel.
class RecordDecoder {
public:
  explicit RecordDecoder(Sink& sink) : sink_(&sink) {}

  /// Throws protozero::exception if the records are malformed.
  void decode(std::string_view records) {
    static constexpr auto readers = []<std::size_t... Kind>(std::index_sequence<Kind...>) {
      return std::array{&RecordDecoder::read_body<std::variant_alternative_t<Kind, Body>>...};
    }(std::make_index_sequence<std::variant_size_v<Body>>{});
    next_ = records.data();
    end_ = next_ + records.size();
    previous_ = {};
    while (next_ != end_) {
      const unsigned tag = byte();
      if ((tag & tag_has_actor) != 0) {
        get(previous_.process);
        get(previous_.thread);
      }
      if ((tag & tag_has_time) != 0) {
        changed(previous_.time);
      }
      if ((tag & tag_has_line) != 0) {
        changed(previous_.line);
      }
      record_.origin = {previous_.process, previous_.thread, as_time(previous_.time), LineNumber{previous_.line}};
      const unsigned kind = tag & tag_kind_mask;
      require(kind < readers.size() && (kind == 0) != started_);
      started_ = true;
      (this->*readers[kind])();
      sink_->accept(record_);
    }
  }

  [[nodiscard]] bool started() const { return started_; }

  template <class T> void operator()(std::string_view, T& value) { get(value); }

private:
  template <class Part> void read_body() {
    Part& body = record_.body.emplace<Part>();
    queues_ += is_a<Part, QueueCreated> ? 1 : 0;
    kernels_ += is_a<Part, KernelNamed> ? 1 : 0;
    visit_fields(*this, body);
    if constexpr (is_a<Part, QueueCreated>) {
      require(body.queue.value + 1 == queues_ && queues_ <= limits::trace_queues && body.slots <= limits::slots &&
              std::popcount(body.slots.value) <= 1);
    } else if constexpr (is_a<Part, KernelNamed>) {
      names_.value += body.name.size();
      require(body.kernel.value + 1 == kernels_ && kernels_ <= limits::trace_kernels &&
              names_ <= limits::trace_kernel_names);
    }
  }

  static void require(bool holds) {
    if (!holds) {
      throw protozero::exception{};
    }
  }
  static std::chrono::nanoseconds as_time(std::uint64_t time) {
    return std::chrono::nanoseconds{static_cast<std::int64_t>(time)};
  }
  unsigned byte() {
    require(next_ != end_);
    return static_cast<unsigned char>(*next_++);
  }
  std::uint64_t number() { return protozero::decode_varint(&next_, end_); }
  std::uint64_t number_below(std::uint64_t end) {
    const std::uint64_t value = number();
    require(value < end);
    return value;
  }
  std::uint64_t changed(std::uint64_t& previous) {
    return previous += static_cast<std::uint64_t>(protozero::decode_zigzag64(number()));
  }

  void get(std::uint64_t& value) { value = number(); }
  void get(std::int64_t& value) { value = protozero::decode_zigzag64(number()); }
  void get(bool& flag) { flag = number_below(2) != 0; }
  template <NamedEnum Enum> void get(Enum& value) { value = static_cast<Enum>(number_below(names_of(value).size())); }
  template <class Tag, class Rep> void get(Strong<Tag, Rep>& strong) {
    const std::uint64_t value = number();
    require(value <= std::numeric_limits<Rep>::max());
    strong.value = static_cast<Rep>(value);
  }
  void get(QueueId& queue) { queue.value = static_cast<std::uint32_t>(number_below(queues_)); }
  void get(KernelId& kernel) { kernel.value = static_cast<std::uint32_t>(number_below(kernels_)); }
  void get(PacketId& id) { id.value = changed(previous_.id); }
  void get(Signal& signal) { signal.handle.value = changed(previous_.signal); }
  void get(Interval& interval) { interval = {as_time(changed(previous_.time)), as_time(changed(previous_.time))}; }
  template <class T> void get(std::optional<T>& value) {
    if (number_below(2) != 0) {
      get(value.emplace(T{}));
    }
  }
  void get(std::string_view& text) {
    const std::uint64_t size = number_below(limits::trace_text.value + 1);
    require(size <= static_cast<std::uint64_t>(end_ - next_));
    text = {std::exchange(next_, next_ + size), size};
  }
  void get(std::span<const Signal>& signals) {
    const std::span filled{dependencies_.data(), number_below(dependencies_.size() + 1)};
    for (Signal& signal : filled) {
      get(signal);
    }
    signals = filled;
  }
  void get(Packet& packet) {
    for (unsigned words = byte(); words != 0; words &= words - 1) {
      changed(previous_.words[static_cast<std::size_t>(std::countr_zero(words))]);
    }
    packet.words = previous_.words;
  }

  Record record_;
  Sink* sink_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  Previous previous_;
  std::array<Signal, limits::copy_dependencies> dependencies_;
  std::uint64_t queues_ = 0;
  std::uint64_t kernels_ = 0;
  Bytes names_;
  bool started_ = false;
};

class BlockReader {
public:
  BlockReader(Input& input, Sink& sink) : decoder_(sink), input_(&input), sink_(&sink) {}

  void read() {
    const std::optional<std::string_view> start = take(recording_magic.size() + sizeof recording_version);
    if (!start) {
      throw InputError("the recording is cut off in its header");
    }
    if (const auto version = copy_of<std::uint32_t>(start->substr(recording_magic.size()));
        version == 0 || version > recording_version) {
      throw InputError(
          fmt::format("the recording has version {}; this aqlsim reads 1 to {}", version, recording_version));
    }
    for (std::uint32_t number = 0;; ++number) {
      block_start_ = offset_;
      const std::optional<std::string_view> bytes = take(sizeof(BlockHeader));
      if (!bytes) {
        return cut_off();
      }
      const auto header = copy_of<BlockHeader>(*bytes);
      if (header.inverted_size != ~header.size || header.size > block_limit || header.number != number) {
        damaged("a block's header is wrong");
      }
      if (header.size == 0) {
        break;
      }
      const std::optional<std::string_view> frame = take(header.size);
      if (!frame) {
        return cut_off();
      }
      read_frame(*frame);
    }
    if (!input_->peek(1).empty()) {
      throw InputError(fmt::format("something follows the recording's end, at byte {}", offset_));
    }
  }

private:
  template <class Plain> static Plain copy_of(std::string_view bytes) {
    std::array<char, sizeof(Plain)> copy{};
    bytes.copy(copy.data(), copy.size());
    return std::bit_cast<Plain>(copy);
  }

  std::optional<std::string_view> take(std::size_t count) {
    const std::string_view bytes = input_->peek(count);
    if (bytes.size() < count) {
      return std::nullopt;
    }
    input_->skip(count);
    offset_ += count;
    return bytes.substr(0, count);
  }

  void read_frame(std::string_view frame) {
    // The values that stand for an unknown size and an error are past the limit too.
    const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    records_.resize(std::min<std::uint64_t>(size, block_limit));
    const std::size_t unpacked =
        ZSTD_decompressDCtx(decompressor_.get(), records_.data(), records_.size(), frame.data(), frame.size());
    if (size > block_limit || unpacked != size) {
      damaged("a block fails its checksum");
    }
    try {
      decoder_.decode(records_);
    } catch (const protozero::exception&) {
      damaged("a block holds a malformed record, or one that is past a limit");
    }
  }

  [[noreturn]] void damaged(std::string_view what) const {
    throw InputError(fmt::format("the recording is damaged at byte {0}: {1}; `head -c {0}` gives the part before it",
                                 block_start_, what));
  }

  void cut_off() {
    if (!decoder_.started()) {
      sink_->accept({{}, Started{}});
    }
    const std::string reason =
        fmt::format("the recording is cut off; its first {} bytes are whole and were read", block_start_);
    sink_->accept({{}, Gap{reason}});
  }

  RecordDecoder decoder_;
  Input* input_;
  Sink* sink_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> decompressor_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string records_;
  std::uint64_t offset_ = 0;
  std::uint64_t block_start_ = 0;
};

} // namespace

bool starts_like_recording(std::string_view head) { return head.starts_with(recording_magic); }

void read_recording(Input& input, Sink& sink) { BlockReader{input, sink}.read(); }

} // namespace aqlsim::trace
