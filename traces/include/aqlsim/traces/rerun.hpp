// Submits a trace's packets to a backend, with its harmless kernel in place of the recorded ones.
#pragma once

#include <aqlsim/core/backend.hpp>
#include <aqlsim/traces/replay.hpp>

namespace aqlsim::trace {

struct RerunResult {
  /// The sum over all parts of the trace. Without a finding it is inconclusive, as on any hardware.
  RunResult run;
  /// In one run, with the barriers that stand for copies.
  PacketCount submitted;
  /// Whether the backend took every packet in every run.
  bool complete = true;
};

/// An observer of a Replay. Only packets that can complete are submitted, so a trace that deadlocks hangs no device.
/// Queues, their order, barrier bits, fence scopes and dependencies are kept; each use of a signal gets a fresh one.
/// One thread submits, and a long trace runs in parts.
class Rerun final : public Observer {
public:
  /// The backend must outlive it. What the backend throws comes out of the Replay.
  Rerun(Backend& backend, Writer writer, const RunOptions& options);

  void accept(const Record& record) override;
  void completed(const Completion& completion) override;
  RerunResult finish();

private:
  struct Entry {
    QueueId queue;
    PacketKind kind{};
    HeaderOptions header;
    std::optional<SignalId> completion;
    std::vector<SignalId> dependencies;
  };
  struct Submitter;

  QueueId queue_for(std::optional<QueueId> traced);
  void run_part();

  Backend* backend_;
  Writer writer_;
  RunOptions options_;
  RerunResult result_;
  std::vector<QueueCreated> traced_queues_;
  // The part that is being collected.
  Scenario scenario_;
  std::vector<Entry> entries_;
  /// Empty for the queue that stands for the copy engines.
  std::vector<std::optional<QueueId>> queues_;
  std::unordered_map<std::uint64_t, SignalId> signal_of_serial_;
};

} // namespace aqlsim::trace
