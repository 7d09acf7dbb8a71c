// Follows one thread: decides when it is stepped, and turns its instructions into a submission's events.
#pragma once

#include "instruction.hpp"
#include "submission.hpp"

namespace aqlsim::stepper {

class Tracer {
public:
  /// Stepping stops after this many instructions without a store to a queue, and goes on at the next landmark.
  static constexpr std::uint64_t patience = 10'000;
  /// A complete submission is followed for so many more, for a late use of its slots or kernargs.
  static constexpr std::uint64_t tail_steps = 100;
  static constexpr std::uint64_t most_steps_in_call = 2'000'000;

  explicit Tracer(Process& process);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Returns false if the signal is the program's own. Call it under the process's lock.
  static bool handle(const siginfo_t& info, Registers& registers);

  /// For the hooks in the runtime's API: the write index is about to move, or a doorbell to be rung.
  static void announce_reservation(const hsa_queue_s* queue, Address caller);
  static void announce_doorbell();

  /// Steps through a call, from end to end.
  void follow(void (*call)(const void*), const void* context);

private:
  /// An instruction that runs as a copy, on a copy of the queue's bytes that it names.
  struct DisplacedStep {
    QueueRef queue;
    Place place;
    Operand operand;
    EventKind kind{};
    Address code;
    Address resume;
    Address data;
    std::uint64_t write_index_before = 0;
    mcontext_t registers_before;
  };

  static Tracer* of_this_thread();

  bool on_signal(const siginfo_t& info, Registers& registers);
  void on_announcement(const Registers& registers);
  bool on_fault(Address address, Registers& registers);
  void run(Registers& registers);
  /// Returns true if it has also done the instruction's work and moved past it.
  bool observe(Registers& registers);
  void pass_fence(Fence fence, Registers& registers);
  void observe_control(const Instruction& instruction, const Registers& registers);
  void observe_system_call(const Instruction& instruction, Registers& registers);
  void observe_memory(EventKind kind, Address address, Bytes size, const Registers& registers);

  // In queue_access.cpp.
  bool access_queue(const Instruction& instruction, const Operand& whole, Registers& registers);
  /// Whether each end of a move is all in one ring, or all outside the queues.
  [[nodiscard]] bool stays_in_one_place(const BlockMove& move) const;
  void move_block(const Instruction& instruction, const BlockMove& move, Registers& registers);
  void load(const QueueRef& queue, Place place, const Operand& operand, std::byte* to, bool record);
  void store(EventKind kind, const QueueRef& queue, Place place, const Operand& operand, const std::byte* from);
  void end_displaced_step(Registers& registers);
  void arrive_at_queue(const QueueRef& queue, Place place, bool stores, std::uint64_t detail,
                       const Registers& registers);

  void arrive(std::uint64_t landmark);
  void start_stepping();
  void finish_submission();
  void stop_stepping();

  Process* process_;
  WriterId id_;
  Submission submission_;
  bool stepping_ = false;
  /// Stepping has stopped in the middle of a submission.
  bool suspended_ = false;
  std::uint64_t steps_left_ = 0;
  bool in_tail_ = false;
  std::uint64_t last_landmark_ = 0;
  std::optional<Segment> first_segment_;
  Address retried_;
  std::optional<DisplacedStep> displaced_step_;
  /// A queue whose decoys are open for one instruction.
  QueueRef opened_;
  /// The thread's own mask, while either of those two keeps signals away.
  std::optional<unsigned long> signals_;
  /// The first half holds a displaced step's code and the second its data.
  Pages scratch_{page_size, PROT_READ | PROT_WRITE | PROT_EXEC};
};

} // namespace aqlsim::stepper
