// One message of a HIP log, and what it means.
#pragma once

#include "import/blocking_calls.hpp"
#include "import/open_queries.hpp"
#include "import/packet_line.hpp"

#include <map>

namespace aqlsim::trace {

enum class MessageKind : std::uint8_t {
  other,
  kernel_name,
  runtime_started,
  queue_created,
  copy,
  handler,
  wait,
  /// It blocks only if its timeout is -1.
  active_wait,
  fault,
  /// The starts and ends of what may block without naming a signal.
  finish_began,
  finish_ended,
  event_wait_began,
  event_wait_ended,
  /// The rest are lines of HIP's API. First, a call that may block.
  call_began,
  call_ended,
  /// A call that asks whether work is done, and its answers.
  query_began,
  not_ready,
  ready,
  /// The start or end of any other call.
  other_call,
};

constexpr bool is_api_line(MessageKind kind) { return kind >= MessageKind::call_began; }

/// ":4:rocvirtual.cpp :905 : 0476093991 us: [pid:7 tid:0x7f00] ShaderName : saxpy", or a line without the prefix.
struct Message {
  /// Whatever the prefix leaves out is zero.
  Origin origin;
  MessageKind kind = MessageKind::other;
  std::uint8_t level = 0;
  /// After the prefix.
  std::string_view text;
  /// After the words that gave its kind.
  std::string_view details;
};

/// Where the first ":4:file.cpp :905", or ROCr's ":file.cpp :905", in `text` starts, or npos.
std::size_t find_prefix(std::string_view text);

Message parse_message(std::string_view text, LineNumber line);

/// Whether text without a prefix is ROCr's, the driver's or HIP's report of a fault.
bool reports_fault(std::string_view text);

/// Turns messages into records.
class LogInterpreter {
public:
  explicit LogInterpreter(Sink& sink);

  void interpret(Message message);
  /// Reports what the log's last lines leave undone.
  void finish();
  /// False if it says nothing but "this thread is running", and no thread was thought to wait.
  [[nodiscard]] bool needs(const Message& message) const {
    return !waits_.empty() || (message.kind == MessageKind::other_call ? !calls_.empty() || !next_kernels_.empty()
                                                                       : message.kind != MessageKind::other);
  }
  [[nodiscard]] bool found_packet() const { return found_packet_; }

private:
  struct LoggedQueue {
    QueueId id;
    PacketId next;
    bool numbered = false;
    SlotCount slots;
    PacketId read_index;
  };

  void packets(const Message& message, std::size_t header);
  void submit(const Message& message, const PacketLine& line);
  void copy(const Message& message);
  void follow_calls(const Message& message);
  void begin_wait(const Message& message);
  void end_wait(const Message& message);
  LoggedQueue& create_queue(const Origin& origin, Address address, SlotCount slots, bool already_running);
  LoggedQueue& queue_at(const Origin& origin, Address address);
  std::optional<KernelId> take_kernel(const Origin& origin);
  void arm(const Origin& origin, Signal completion, SignalChange change);
  void gap(const Origin& origin, std::string_view what);

  Sink* sink_;
  PacketParser parser_;
  KernelTable kernels_;
  std::map<std::pair<ProcessId, Address>, LoggedQueue> queues_;
  std::uint32_t queue_count_ = 0;
  /// HIP names a kernel before it waits for a slot, and prints the packet after.
  std::map<Actor, std::pair<KernelId, Origin>> next_kernels_;
  OpenQueries queries_;
  std::map<Actor, Signal> waits_;
  NativeThreadId last_waiter_;
  BlockingCalls calls_;
  /// Runs that share a process id, as in a container, or print none, are told apart by their first line.
  std::map<ProcessId, std::uint32_t> restarts_;
  bool found_packet_ = false;
  /// From then on, a packet line without a prefix shows a stuck packet.
  bool analysing_hang_ = false;
};

} // namespace aqlsim::trace
