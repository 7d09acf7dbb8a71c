#pragma once

#include "record/channel.hpp"

#include <aqlsim/hw/recorder.hpp>

#include <unordered_map>

namespace aqlsim {

/// What all processes of a recording add to.
struct Recording {
  trace::Sink& sink;
  trace::KernelTable kernels;
  RecordSummary summary;
};

/// Turns the entries of one process's channel into records.
class RecordedProcess {
public:
  RecordedProcess(Recording& recording, ProcessId id, int channel_file);

  /// Takes what has been written so far. Returns whether the process had to wait for room, or nearly.
  bool collect();
  /// For when the process is gone and everything is collected.
  void finish(bool exited_by_itself);

  [[nodiscard]] ProcessId id() const { return record_.origin.process; }

private:
  struct Kernel {
    std::string name;
    std::optional<KernelId> id;
  };

  void translate(channel::Kind kind, std::string_view content);
  void add_queue(trace::QueueCreated created);
  void add_packet(channel::Kind kind, const channel::Slot& slot);
  void add_copy(std::string_view content);
  void add_gap(std::string_view reason);
  std::optional<KernelId> kernel_of(const Packet& packet);
  [[nodiscard]] QueueId queue_of(QueueId local) const;

  template <class Body> void emit(const Body& body) {
    record_.body = body;
    recording_.sink.accept(record_);
  }

  Recording& recording_;
  channel::Mapping channel_;
  std::uint64_t collected_ = 0;
  bool damaged_ = false;
  trace::Record record_;
  std::vector<QueueId> queues_;
  /// By kernel object. A program loads many more kernels than it runs, and only those that it runs are named.
  std::unordered_map<std::uint64_t, Kernel> kernels_;
};

} // namespace aqlsim
