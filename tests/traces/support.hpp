// Traces for tests: built from records, or written as HIP would print them.
#pragma once

#include <aqlsim/traces/recording.hpp>
#include <aqlsim/traces/replay.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <scratch.hpp>

#include <aqlsim/core/error.hpp>

namespace aqlsim::test {

using namespace trace;

inline constexpr Signal signal_a{Address{0x7f00aa001000}};
inline constexpr Signal signal_b{Address{0x7f00aa001080}};
inline constexpr Signal signal_c{Address{0x7f00aa001100}};
inline constexpr QueueId first_queue{0};
inline constexpr QueueId second_queue{1};

inline Signal numbered_signal(std::uint64_t number) { return Signal{Address{0x7f00bb000000 + number * 128}}; }

inline Packet dispatch(Signal completion = {}) {
  return KernelDispatch{.kernel_object = Address{0x7f0011110900},
                        .kernarg_address = Address{0x7f0022220000},
                        .completion_signal = completion};
}

inline Packet barrier(Signal awaited, Signal completion = {}) {
  return BarrierAnd{.dep_signal = {awaited}, .completion_signal = completion};
}

/// A recording of one process with two queues.
class Traced {
public:
  Traced() {
    add(Started{});
    for (const QueueId queue : {first_queue, second_queue}) {
      add(QueueCreated{queue, SlotCount{64}});
    }
    add(KernelNamed{KernelId{0}, "saxpy"});
  }

  Traced& on_thread(std::uint64_t thread) {
    origin_.thread.value = thread;
    return *this;
  }
  Traced& add(const Body& body) {
    origin_.time += std::chrono::microseconds{10};
    records_.push_back({origin_, body});
    return *this;
  }
  Traced& create(Signal signal, std::int64_t value = 1) {
    return add(SignalChanged{signal, SignalChange::created, value});
  }
  Traced& store(Signal signal, std::int64_t value) { return add(SignalChanged{signal, SignalChange::stored, value}); }
  Traced& wait(Signal signal) { return add(HostWaited{signal, less_than(1)}); }
  Traced& publish(QueueId queue, const Packet& packet, std::optional<PacketId> read_index = {}) {
    const auto kernel = runs_kernel(kind_of(packet)) ? std::optional{KernelId{0}} : std::nullopt;
    return add(Submitted{packet, queue, PacketId{next_.at(queue.value)++}, kernel, read_index});
  }
  Traced& submit(QueueId queue, const Packet& packet, std::optional<PacketId> read_index = {}) {
    return publish(queue, packet, read_index).add(Doorbell{queue, PacketId{next_.at(queue.value) - 1}});
  }

  void send_to(Sink& sink) const {
    for (const Record& record : records_) {
      sink.accept(record);
    }
  }
  ReplayResult replayed(std::vector<Observer*> observers = {}) const { // NOLINT(modernize-use-nodiscard)
    Replay replay{std::move(observers)};
    send_to(replay);
    return replay.finish();
  }

private:
  Origin origin_{ProcessId{7}, NativeThreadId{1}};
  std::vector<Record> records_;
  std::array<std::uint64_t, 2> next_{};
};

inline bool is_deadlock(const ReplayResult& result) {
  return result.finding && result.finding->kind == FindingKind::deadlock;
}

inline ReplayResult replay_bytes(std::string_view bytes) {
  Replay replay;
  parse_trace(bytes, replay);
  return replay.finish();
}

/// Its records as JSON lines, without line numbers, which wrapping changes.
inline std::string dump(std::string_view bytes) {
  struct Unnumbered final : Sink {
    std::string text;
    JsonLinesWriter lines{[this](std::string_view piece) { text += piece; }};
    void accept(const Record& record) override {
      Record copy = record;
      copy.origin.line = {};
      lines.accept(copy);
    }
  } sink;
  parse_trace(bytes, sink);
  sink.lines.flush();
  return sink.text;
}

/// Empty if it is accepted.
inline std::string refusal_of(std::string_view bytes) {
  try {
    replay_bytes(bytes);
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

inline std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != text.npos; text.remove_prefix(at + from.size())) {
    result.append(text.substr(0, at)).append(to);
  }
  return result.append(text);
}

inline std::string wrapped(std::string_view text, std::size_t width) {
  std::string result;
  for (const std::string& line : split(text)) {
    for (std::size_t at = 0; at < line.size(); at += width) {
      result += line.substr(at, width) + '\n';
    }
  }
  return result;
}

/// In the form of ROCm 7.0.
inline std::string log_line(std::string_view message, unsigned thread = 1, unsigned process = 50) {
  return fmt::format(":4:rocvirtual.cpp           :1076: 38724081026 us: [pid:{} tid: 0x7fcd43d616c{}] {}\n", process,
                     thread, message);
}

inline std::string queue_words(unsigned queue) {
  return fmt::format("SWq=0x7fcf2a56{0}000, HWq=0x7fcbe42{0}0000, id={0}", queue);
}

inline std::string dispatch_line(unsigned queue, Signal completion = {}, std::string_view ending = "") {
  return log_line(fmt::format("{}, Dispatch Header = 0xb02 (type=2, barrier=1, acquire=1, release=1), setup=3, "
                              "grid=[256, 2, 1], workgroup=[64, 1, 1], private_seg_size=16, group_seg_size=512, "
                              "kernel_obj=0x7f0011110900, kernarg_address=0x7f0022220000, completion_signal={:#x}{}",
                              queue_words(queue), completion.handle.value, ending));
}

inline std::string barrier_line(unsigned queue, Signal awaited, Signal completion = {}, std::string_view ending = "") {
  return log_line(fmt::format("{}, BarrierAND Header = 0x1503 (type=3, barrier=1, acquire=2, release=2), "
                              "dep_signal=[{:#x}, 0x0, 0x0, 0x0, 0x0], completion_signal={:#x}{}",
                              queue_words(queue), awaited.handle.value, completion.handle.value, ending));
}

inline std::string wait_line(Signal signal) {
  return log_line(fmt::format("Host active wait for Signal = ({:#x}) for -1 ns", signal.handle.value));
}

} // namespace aqlsim::test
