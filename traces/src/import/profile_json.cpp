// The JSON output of rocprofv3, read as a stream: these files reach gigabytes.
#include "import/cursor.hpp"
#include "import/profile.hpp"
#include "import/readers.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

// Its stack adds an offset to a null pointer to find that it is empty, which clang's sanitizer reports.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/internal/stack.h>
#ifdef __clang__
#pragma clang attribute pop
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

namespace aqlsim::trace {
namespace {

/// An Input as the JSON reader wants it. The reader keeps a whole string, so the stream bounds their size.
class JsonStream {
public:
  using Ch = char;

  explicit JsonStream(Input& input) : input_(&input) { refill(); }

  [[nodiscard]] char Peek() const { return next_ == bytes_.size() ? '\0' : bytes_[next_]; }
  char Take() {
    const char letter = Peek();
    line_.value += letter == '\n' ? 1 : 0;
    if (++next_ >= bytes_.size()) {
      refill();
    }
    return letter;
  }
  [[nodiscard]] std::size_t Tell() const { return before_ + next_; }
  // Only for parsing in place.
  static char* PutBegin() { return nullptr; }
  static void Put(char) {}
  static std::size_t PutEnd(char*) { return 0; }

  void end_token() { token_start_ = Tell(); }
  [[nodiscard]] LineNumber line() const { return line_; }
  [[nodiscard]] bool at_end() const { return bytes_.empty(); }

private:
  void refill() {
    input_->skip(bytes_.size());
    before_ += bytes_.size();
    bytes_ = input_->peek(1);
    next_ = 0;
    if (before_ > token_start_ + limits::trace_line.value) {
      throw InputError(fmt::format("a value is past the limit of {} bytes", limits::trace_line.value));
    }
  }

  Input* input_;
  std::string_view bytes_;
  std::size_t next_ = 0;
  std::size_t before_ = 0;
  std::size_t token_start_ = 0;
  LineNumber line_{1};
};

/// The objects of interest. An array is taken for what it holds.
enum class JsonPlace : std::uint8_t {
  outside,
  file,
  process,
  metadata,
  symbol,
  records,
  dispatch,
  info,
  agent,
  queue,
  workgroup,
  grid,
  elsewhere
};

JsonPlace place_within(JsonPlace parent, std::string_view key) {
  using enum JsonPlace;
  struct Child {
    JsonPlace parent;
    std::string_view key;
    JsonPlace place;
  };
  static constexpr auto children = std::to_array<Child>({{outside, "", file},
                                                         {file, "rocprofiler-sdk-tool", process},
                                                         {process, "metadata", metadata},
                                                         {process, "kernel_symbols", symbol},
                                                         {process, "buffer_records", records},
                                                         {records, "kernel_dispatch", dispatch},
                                                         {dispatch, "dispatch_info", info},
                                                         {info, "agent_id", agent},
                                                         {info, "queue_id", queue},
                                                         {info, "workgroup_size", workgroup},
                                                         {info, "grid_size", grid}});
  const auto* const child =
      std::ranges::find_if(children, [&](const Child& known) { return known.parent == parent && known.key == key; });
  return child == children.end() ? elsewhere : child->place;
}

class JsonProfile : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonProfile> {
public:
  JsonProfile(JsonStream& stream, Sink& sink)
      : stream_(&stream), rows_(sink, [this](ProfileRow& row) {
          row.process = process_;
          row.kernel = kernel_of(row.symbol);
        }) {}

  bool StartObject() { return open(false); }
  bool StartArray() { return open(true); }
  bool EndArray(rapidjson::SizeType) {
    levels_.pop_back();
    return true;
  }
  bool EndObject(rapidjson::SizeType) {
    close(levels_.back().place);
    levels_.pop_back();
    return true;
  }
  bool Key(const char* text, rapidjson::SizeType size, bool) {
    stream_->end_token();
    if (levels_.back().place != JsonPlace::elsewhere) {
      key_.assign(text, size);
    }
    return true;
  }
  bool String(const char* text, rapidjson::SizeType size, bool) {
    const bool preferred = key_ == "formatted_kernel_name" && size != 0;
    if (levels_.back().place == JsonPlace::symbol && (preferred || (key_ == "kernel_name" && name_.empty()))) {
      name_.assign(text, size);
    }
    return Default();
  }
  bool Uint(unsigned value) { return Uint64(value); }
  bool Uint64(std::uint64_t value) {
    stream_->end_token();
    if (std::uint64_t* const target = number_wanted()) {
      *target = value;
    }
    return true;
  }
  bool Default() {
    stream_->end_token();
    if (number_wanted() != nullptr) {
      throw InputError(fmt::format("'{}' is not a whole number", key_));
    }
    return true;
  }

  void finish() { end_process(); }

private:
  struct Level {
    JsonPlace place;
    bool array;
  };

  /// A file lists every kernel that was loaded; only those that ran become part of the trace.
  struct Symbol {
    std::string name;
    std::optional<KernelId> kernel;
  };

  bool open(bool array) {
    stream_->end_token();
    if (levels_.size() > limits::json_depth) {
      throw InputError(fmt::format("values are nested more than {} deep", limits::json_depth));
    }
    const Level parent = levels_.back();
    const JsonPlace place = parent.array ? parent.place : place_within(parent.place, key_);
    levels_.push_back({place, array});
    if (place == JsonPlace::dispatch || place == JsonPlace::symbol) {
      row_ = {.line = stream_->line()};
      name_.clear();
      has_info_ = false;
    }
    has_info_ = has_info_ || place == JsonPlace::info;
    return true;
  }

  void close(JsonPlace place) {
    if (place == JsonPlace::symbol && !name_.empty()) {
      symbols_[row_.symbol] = {name_};
      symbol_bytes_.value += name_.size();
      if (symbols_.size() > limits::trace_kernels || symbol_bytes_ > limits::profile_symbols) {
        throw InputError(fmt::format("a process may list {} kernels, with {} bytes of names", limits::trace_kernels,
                                     limits::profile_symbols.value));
      }
    } else if (place == JsonPlace::dispatch) {
      if (!has_info_) {
        throw InputError("a kernel_dispatch record has no dispatch_info");
      }

      rows_.add(row_);
    } else if (place == JsonPlace::process) {
      end_process();
    }
  }

  KernelId kernel_of(std::uint64_t symbol) {
    const auto listed = symbols_.find(symbol);
    if (listed == symbols_.end()) {
      return rows_.kernel(fmt::format("kernel {}", symbol));
    }
    auto& [name, kernel] = listed->second;
    if (!kernel) {
      kernel = rows_.kernel(std::exchange(name, {}));
    }
    return *kernel;
  }

  void end_process() {
    rows_.flush();
    symbols_.clear();
    symbol_bytes_ = {};
    process_ = 0;
  }

  std::uint64_t* number_wanted() {
    using enum JsonPlace;
    const auto pick = [this](std::initializer_list<std::pair<std::string_view, std::uint64_t*>> fields) {
      const auto* const field = std::ranges::find_if(fields, [this](const auto& known) { return known.first == key_; });
      return field == fields.end() ? nullptr : field->second;
    };
    const auto axes = [&pick](std::array<std::uint64_t, 3>& sizes) {
      return pick({{"x", &sizes[0]}, {"y", &sizes[1]}, {"z", &sizes[2]}});
    };
    switch (levels_.back().place) {
    case metadata: return pick({{"pid", &process_}});
    case JsonPlace::symbol: return pick({{"kernel_id", &row_.symbol}});
    case dispatch:
      return pick({{"thread_id", &row_.thread}, {"start_timestamp", &row_.start}, {"end_timestamp", &row_.end}});
    case info:
      return pick({{"kernel_id", &row_.symbol},
                   {"dispatch_id", &row_.dispatch},
                   {"agent_id", &row_.agent},
                   {"queue_id", &row_.queue},
                   {"private_segment_size", &row_.private_size},
                   {"group_segment_size", &row_.group_size}});
    case agent: return pick({{"handle", &row_.agent}});
    case queue: return pick({{"handle", &row_.queue}});
    case workgroup: return axes(row_.workgroup);
    case grid: return axes(row_.grid);
    default: return nullptr;
    }
  }

  JsonStream* stream_;
  ProfileRows rows_;
  std::vector<Level> levels_{{JsonPlace::outside, false}};
  std::string key_;
  ProfileRow row_;
  bool has_info_ = false;
  std::uint64_t process_ = 0;

  std::string name_;
  std::unordered_map<std::uint64_t, Symbol> symbols_;
  Bytes symbol_bytes_;
};

} // namespace

bool starts_like_profile_json(std::string_view head) {
  const std::size_t start = head.find_first_not_of(" \t\r\n");
  return start != head.npos && head[start] == '{' && contains(head, "\"rocprofiler-sdk-tool\"");
}

void read_profile_json(Input& input, Sink& sink) {
  JsonStream stream{input};
  JsonProfile profile{stream, sink};
  try {
    const rapidjson::ParseResult result = rapidjson::Reader{}.Parse<rapidjson::kParseNanAndInfFlag>(stream, profile);
    if (!stream.at_end()) {
      throw InputError(result.IsError() ? rapidjson::GetParseError_En(result.Code()) : "a zero byte follows the JSON");
    }
    profile.finish();
    if (result.IsError()) {
      sink.accept({{.line = stream.line()}, Gap{"the JSON is cut off; its whole records were read"}});
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("line {}, byte {}: {}", stream.line().value, stream.Tell(), error.what()));
  }
}

} // namespace aqlsim::trace
