// The libraries are called directly: a general archive library would double the command's start-up time.
#include "input/input.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <fmt/core.h>

#include <bzlib.h>
#include <iconv.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <cerrno>

namespace aqlsim::trace {
namespace {

enum class Unpacked : std::uint8_t { partly, whole, damaged };

/// One compressed stream. `step` drops what it read from `in`, and what it filled from `out`.
class Codec {
public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  virtual Unpacked step(std::string_view& in, std::span<char>& out) = 0;

protected:
  /// zlib, bzip2 and liblzma name their buffers alike.
  template <class Stream, class Call>
  static auto run(Stream& stream, std::string_view& in, std::span<char>& out, Call call) {
    stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(in.data()));
    stream.avail_in = static_cast<unsigned>(in.size());
    stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
    stream.avail_out = static_cast<unsigned>(out.size());
    const auto status = call();
    in.remove_prefix(in.size() - stream.avail_in);
    out = out.last(stream.avail_out);
    return status;
  }
  static Unpacked outcome(bool whole, bool sound) {
    return whole ? Unpacked::whole : sound ? Unpacked::partly : Unpacked::damaged;
  }
};

class Gzip final : public Codec {
public:
  Gzip() { inflateInit2(&stream_, MAX_WBITS + 16); }
  ~Gzip() override { inflateEnd(&stream_); }
  Unpacked step(std::string_view& in, std::span<char>& out) override {
    const int status = run(stream_, in, out, [this] { return inflate(&stream_, Z_NO_FLUSH); });
    return outcome(status == Z_STREAM_END, status == Z_OK || status == Z_BUF_ERROR);
  }

private:
  z_stream stream_{};
};

class Bzip2 final : public Codec {
public:
  Bzip2() { BZ2_bzDecompressInit(&stream_, 0, 0); }
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }
  Unpacked step(std::string_view& in, std::span<char>& out) override {
    const int status = run(stream_, in, out, [this] { return BZ2_bzDecompress(&stream_); });
    return outcome(status == BZ_STREAM_END, status == BZ_OK);
  }

private:
  bz_stream stream_{};
};

class Xz final : public Codec {
public:
  Xz() {
    if (lzma_stream_decoder(&stream_, limits::compression_window.value, 0) != LZMA_OK) {
      throw std::bad_alloc{};
    }
  }
  ~Xz() override { lzma_end(&stream_); }
  Unpacked step(std::string_view& in, std::span<char>& out) override {
    const lzma_ret status = run(stream_, in, out, [this] { return lzma_code(&stream_, LZMA_RUN); });
    return outcome(status == LZMA_STREAM_END, status == LZMA_OK || status == LZMA_BUF_ERROR);
  }

private:
  lzma_stream stream_{};
};

class Zstd final : public Codec {
public:
  Zstd() { ZSTD_DCtx_setParameter(stream_, ZSTD_d_windowLogMax, std::countr_zero(limits::compression_window.value)); }
  ~Zstd() override { ZSTD_freeDCtx(stream_); }
  Unpacked step(std::string_view& in, std::span<char>& out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(stream_, &to, &from);
    in.remove_prefix(from.pos);
    out = out.subspan(to.pos);
    return outcome(status == 0, ZSTD_isError(status) == 0);
  }

private:
  ZSTD_DCtx* stream_ = ZSTD_createDCtx();
};

/// As PowerShell and spreadsheets save text.
class Utf16 final : public Codec {
public:
  Utf16() {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
      throw InputError("this system cannot convert UTF-16; save the file as UTF-8");
    }
  }
  ~Utf16() override { iconv_close(converter_); }
  Unpacked step(std::string_view& in, std::span<char>& out) override {
    if (in.empty()) {
      return Unpacked::whole;
    }
    char* from = const_cast<char*>(in.data());
    char* to = out.data();
    std::size_t unread = in.size();
    std::size_t room = out.size();
    const bool failed = iconv(converter_, &from, &unread, &to, &room) == static_cast<std::size_t>(-1);
    in = {from, unread};
    out = {to, room};
    return outcome(false, !failed || errno != EILSEQ);
  }

private:
  iconv_t converter_ = iconv_open("UTF-8", "UTF-16");
};

struct Packing {
  std::string_view name;
  std::string_view magic;
  std::shared_ptr<Codec> (*start)();
};

template <class Kind> std::shared_ptr<Codec> start_codec() { return std::make_shared<Kind>(); }

constexpr std::array packings{
    Packing{"gzip", "\x1F\x8B", start_codec<Gzip>},    Packing{"bzip2", "BZh", start_codec<Bzip2>},
    Packing{"xz", "\xFD\x37zXZ", start_codec<Xz>},     Packing{"zstd", "\x28\xB5\x2F\xFD", start_codec<Zstd>},
    Packing{"UTF-16", "\xFF\xFE", start_codec<Utf16>}, Packing{"UTF-16", "\xFE\xFF", start_codec<Utf16>}};

struct Unpacker {
  const Packing* packing;
  Input* packed;
  bool* cut_off;
  /// Empty between streams: a file may hold several.
  std::shared_ptr<Codec> codec;

  std::size_t operator()(std::span<char> space) {
    constexpr std::size_t longest_character = 4;
    std::span<char> out = space;
    while (out.size() == space.size()) {
      const std::string_view held = packed->peek(longest_character);
      if (!codec && held.empty()) {
        break;
      }
      if (!codec) {
        codec = packing->start();
      }
      std::string_view in = held;
      const Unpacked status = codec->step(in, out);
      packed->skip(held.size() - in.size());
      if (status == Unpacked::damaged) {
        throw InputError(fmt::format("the {} data is damaged, or needs more than {} bytes to unpack", packing->name,
                                     limits::compression_window.value));
      }
      if (status == Unpacked::whole) {
        codec.reset();
      } else if (in.size() == held.size() && out.size() == space.size()) {
        *cut_off = true;
        break;
      }
    }
    return space.size() - out.size();
  }
};

} // namespace

std::optional<Input::Reader> unpacker_for(Input& packed, bool& cut_off) {
  for (const Packing& packing : packings) {
    if (packed.peek(packing.magic.size()).starts_with(packing.magic)) {
      return Unpacker{&packing, &packed, &cut_off, nullptr};
    }
  }
  return std::nullopt;
}

} // namespace aqlsim::trace
