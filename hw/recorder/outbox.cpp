#include "outbox.hpp"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <utility>

namespace aqlsim::recorder {
namespace {

struct ThreadState {
  NativeThreadId id;
  /// The thread's last entry, if that was a wait or a value that it saw.
  std::optional<trace::HostWaited> waiting;
  trace::SignalSeen seen;
  /// Loads of signals above zero since its last entry, and whether `waiting` stands for them.
  std::uint32_t polls = 0;
  bool polling = false;
};
thread_local ThreadState this_thread;

/// Not a mutex, whose unlocking would cost each launch a second locked instruction.
std::atomic<pthread_t> outbox_holder;
int collector_socket = -1;
/// Null while there is no collector. Never unmapped, since runtimes submit during exit.
channel::Mapping* mapping = nullptr;
/// How far entries may go without another look at the collector's position.
std::uint64_t room_until = 0;

void disconnect() {
  mapping = nullptr;
  close(std::exchange(collector_socket, -1));
}

void forget_parent() {
  disconnect();
  outbox_holder = 0;
  this_thread = {};
}

bool wait_for_room(std::uint64_t end) {
  while (end > (room_until = mapping->control().collected.load(std::memory_order_acquire) + channel::ring_size)) {
    if (pollfd hang_up{collector_socket, POLLIN, 0}; poll(&hang_up, 1, 1) > 0) {
      disconnect();
      return false;
    }
  }
  return true;
}

void append(const channel::Head& head, std::string_view content, std::string_view more) {
  if (mapping == nullptr) {
    return;
  }
  std::atomic<std::uint64_t>& written = mapping->control().written;
  const std::uint64_t start = written.load(std::memory_order_relaxed);
  const std::uint64_t end = start + head.entry_size();
  if (end > room_until && !wait_for_room(end)) {
    return;
  }
  char* entry = mapping->at(start);
  std::memcpy(entry, &head, sizeof head);
  content.copy(entry + sizeof head, content.size());
  more.copy(entry + sizeof head + content.size(), more.size());
  written.store(end, std::memory_order_release);
  // The doorbell's fence waits for these stores, so the lines of later entries are fetched now.
  constexpr std::size_t line = 64;
  asm("prefetchw %0; prefetchw %1" : : "m"(entry[8 * line]), "m"(entry[9 * line]));
}

void send_seen(const trace::SignalSeen& seen) {
  this_thread.waiting.reset();
  Outbox{}.send(channel::Kind::signal_seen, bytes_of(seen));
  this_thread.seen = seen;
}

} // namespace

bool connect_to_collector() {
  const char* variable = std::getenv(channel::collector_variable);
  if (mapping != nullptr || variable == nullptr) {
    return mapping != nullptr;
  }
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, forget_parent);
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length = std::string_view{variable}.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  collector_socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  channel::FileMessage answer;
  if (TEMP_FAILURE_RETRY(connect(collector_socket, reinterpret_cast<sockaddr*>(&address), size)) == 0 &&
      TEMP_FAILURE_RETRY(recvmsg(collector_socket, answer.get(), MSG_CMSG_CLOEXEC)) == 1) {
    auto mapped = std::make_unique<channel::Mapping>(answer.file());
    close(answer.file());
    mapping = mapped->usable() ? mapped.release() : nullptr;
    room_until = 0;
  }
  if (mapping == nullptr) {
    disconnect();
  }
  return mapping != nullptr;
}

channel::Control* shared_control() {
  const channel::Mapping* connected = mapping;
  return connected != nullptr ? &connected->control() : nullptr;
}

Outbox::Outbox() : time_(std::chrono::steady_clock::now().time_since_epoch()) {
  const pthread_t self = pthread_self();
  for (pthread_t holder = 0; !outbox_holder.compare_exchange_strong(holder, self, std::memory_order_acquire);
       holder = 0) {
    if (holder == self) {
      nested_ = true;
      return;
    }
    sched_yield();
  }
}

Outbox::~Outbox() {
  if (!nested_) {
    outbox_holder.store(0, std::memory_order_release);
  }
}

void Outbox::send(channel::Kind kind, std::string_view content, std::string_view more) const {
  if (nested_) {
    if (channel::Control* control = shared_control()) {
      control->interrupted = true;
    }
    return;
  }
  ThreadState& thread = this_thread;
  if (thread.id.value == 0) {
    thread.id.value = static_cast<std::uint64_t>(gettid());
  }
  if (std::exchange(thread.waiting, std::nullopt) && !thread.polling && !thread.seen.signal.null()) {
    // The wait timed out, which its end alone would not show.
    append({channel::Kind::signal_seen, sizeof thread.seen, thread.id, time_}, bytes_of(thread.seen), {});
  }
  thread.seen = {};
  thread.polls = 0;
  thread.polling = false;
  more = more.substr(0, limits::trace_text.value);
  append({kind, static_cast<std::uint32_t>(content.size() + more.size()), thread.id, time_}, content, more);
}

void note_wait_began(const trace::HostWaited& wait) {
  std::optional<trace::HostWaited>& waiting = this_thread.waiting;
  if (!waiting || waiting->signal != wait.signal || waiting->condition != wait.condition) {
    Outbox{}.send(channel::Kind::host_waited, bytes_of(wait));
    waiting = wait;
  }
}

bool waits_for_any() { return this_thread.waiting && this_thread.waiting->signal.null(); }

void note_wait_returned(const trace::SignalSeen& seen) {
  this_thread.seen = seen;
  const std::optional<trace::HostWaited>& waiting = this_thread.waiting;
  if (!waiting || waiting->signal.null() || waiting->condition.holds(static_cast<std::uint64_t>(seen.value))) {
    send_seen(seen);
  }
}

void note_load(const trace::SignalSeen& seen) {
  constexpr std::uint32_t polls_in_a_wait = 16;
  constexpr std::uint32_t most_polled_signals = 8;
  ThreadState& thread = this_thread;
  if (thread.polling && thread.waiting && thread.waiting->signal == seen.signal) {
    if (thread.waiting->condition.holds(static_cast<std::uint64_t>(seen.value))) {
      send_seen(seen);
    }
  } else if (seen.value <= 0) {
    if (seen.signal != thread.seen.signal || seen.value != thread.seen.value) {
      Outbox{}.send(channel::Kind::signal_seen, bytes_of(seen));
      thread.seen = seen;
    }
  } else if ((!thread.waiting || thread.polling) && thread.polls < polls_in_a_wait + most_polled_signals &&
             ++thread.polls >= polls_in_a_wait) {
    const ThreadState before = thread;
    note_wait_began({seen.signal, less_than(seen.value)});
    // The loop may also reread a signal that is done, which must not end the wait.
    thread.seen = before.seen;
    thread.polls = before.polls;
    thread.polling = true;
  }
}

} // namespace aqlsim::recorder
