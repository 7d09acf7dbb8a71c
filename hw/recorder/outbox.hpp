// This process's end of the channel to the collector.
#pragma once

#include "record/channel.hpp"

namespace aqlsim::recorder {

/// False if there is no collector. A forked child is not connected until it calls this itself.
bool connect_to_collector();
/// Null while there is no collector. It stays mapped.
channel::Control* shared_control();

template <class T> std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Holds the lock that puts the entries of all threads in one order. If the collector is gone they are dropped.
class Outbox {
public:
  Outbox();
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox();

  /// Waits for room. Once it returns, the entry outlives this process.
  void send(channel::Kind kind, std::string_view content, std::string_view more = {}) const;

private:
  std::chrono::nanoseconds time_;
  /// This thread held the lock already, and was interrupted.
  bool nested_ = false;
};

/// A wait that times out and is tried again at once stays one wait, so a hang ends its thread's entries.
void note_wait_began(const trace::HostWaited& wait);
/// Whether the thread's last entry is a wait that names no signal.
bool waits_for_any();
void note_wait_returned(const trace::SignalSeen& seen);
/// Polling would flood the trace. So a value that shows completion is not sent twice in a row, and only a long run of
/// other values is sent, as a wait.
void note_load(const trace::SignalSeen& seen);

} // namespace aqlsim::recorder
