// The one machine: host threads, packet processors and wavefronts. It lists what can happen next and applies what a
// driver chooses. Without reductions a move is one Step; with them it is several, which can be logged.
#pragma once

#include "machine/caches.hpp"
#include "machine/cast.hpp"
#include "machine/store_buffer.hpp"
#include "program/load_order.hpp"

#include <aqlsim/sim/check.hpp>

namespace aqlsim::sim {

enum class Duty : std::uint8_t {
  /// It happens sooner or later.
  owed,
  /// It may never happen, so a run can end with it left over.
  optional,
  /// Only to be tried for a fault: the states beyond it are reached in other ways.
  probe,
};

struct Move {
  Step step;
  Duty duty = Duty::owed;
};

/// As the index of a drain or an advance: all that are left.
inline constexpr std::uint32_t all_left = UINT32_MAX;

/// What stopped a run. witness/explain.cpp turns it into a Finding.
struct Fault {
  enum class Kind : std::uint8_t {
    incomplete_packet,
    defective_packet,
    wild_address,
    store_to_owned_slot,
    read_of_owned_slot,
    kernarg_pending,
    kernarg_overwritten,
    doorbell_too_far,
    write_index_backwards,
    assertion,
    bad_address,
    stuck,
  };

  Kind kind{};
  QueueId queue;
  PacketId id;
  /// Wavefronts are numbered after host threads.
  ThreadId thread;
  const Op* op = nullptr;
};

/// A packet that a processor has taken.
struct Launch {
  QueueId queue;
  PacketId id;
  Packet packet;
  Dependencies dependencies;
  /// Empty unless they are in a buffer.
  Range kernargs;
  /// Only the start of a later packet can show that it has completed.
  bool quiet = false;
};

struct MachineOptions {
  Processor processor = Processor::hsa;
  Reductions reductions;
  Guesses guesses{Forgetting::failed_rounds};
  Rules rules;
  /// Off for a driver that follows one run at a time.
  bool probes = true;
  /// Whether what threads observe is part of the state.
  bool observing = false;
  Tick tick;
};

class Machine {
public:
  Machine(const Cast& cast, const MachineOptions& options);

  /// Goes to the start, which may already be a fault. This and what follows may throw Undecided.
  void start();
  /// Appends the moves. If none of them gets anything done the run is over: it returns false, and sets the fault if
  /// work is left undone.
  bool list_moves(std::vector<Move>& moves);
  void apply(Step step);
  /// Without reductions: whether the step is possible.
  bool can(Step step);

  [[nodiscard]] const std::optional<Fault>& fault() const { return fault_; }
  void log_to(std::vector<Step>* log) { log_ = log; }

  void track() { model_.words.track(); }
  [[nodiscard]] Words::Mark mark() const { return model_.words.mark(); }
  void undo(const Words::Mark& mark);
  [[nodiscard]] Fingerprint fingerprint();
  [[nodiscard]] Bytes footprint() const;

  // For those who look on.
  [[nodiscard]] const Cast& cast() const { return *cast_; }
  [[nodiscard]] Processor processor() const { return processor_; }
  Model& model() { return model_; }
  Programs& programs() { return programs_; }
  /// The search keeps every store buffer that it has seen, since it comes back to them. A driver that never goes
  /// back calls this after each step.
  void forget_old_buffers();

  bool spins(ThreadId thread);
  [[nodiscard]] ThreadCount host_threads() const { return ThreadCount{static_cast<std::uint32_t>(threads_.size())}; }
  /// Host threads and the wavefronts launched so far.
  [[nodiscard]] ThreadCount all_threads() const;
  [[nodiscard]] Position position(ThreadId thread) const;
  [[nodiscard]] const Op* next_op(ThreadId thread) const { return programs_.op_at(position(thread)); }
  /// What the thread's next access would read, if it took the value `age` versions old or, without that, the oldest.
  std::uint64_t value_for(ThreadId thread, const Op& op, std::optional<std::size_t> age = {});
  [[nodiscard]] const StoreBuffer& buffer(ThreadId thread) const { return buffers_[buffer_state(thread)]; }
  const Landing& landing(ThreadId thread, std::size_t store) { return buffers_.landing(buffer_state(thread), store); }
  [[nodiscard]] const std::vector<std::uint64_t>& observed(ThreadId thread) const;
  [[nodiscard]] const DeviceState& device() const { return devices_[word(device_)]; }
  [[nodiscard]] const Launch& launch(LaunchId id) const { return launches_[id.value - 1]; }
  [[nodiscard]] PacketId read_index(QueueId queue) const { return PacketId{word(queues_[queue.value].read_index)}; }
  [[nodiscard]] PacketId write_index(QueueId queue) const { return PacketId{word(queues_[queue.value].write_index)}; }
  [[nodiscard]] PacketId next_packet(QueueId queue) const { return PacketId{word(queues_[queue.value].next)}; }
  /// One past the highest doorbell value.
  [[nodiscard]] PacketId rung_until(QueueId queue) const { return PacketId{word(queues_[queue.value].rung_until)}; }
  [[nodiscard]] std::size_t running_count(QueueId queue) const { return running(queue).size(); }
  [[nodiscard]] const Launch& running_packet(QueueId queue, std::size_t position) const;
  /// The id that a slot has from the read index on.
  [[nodiscard]] PacketId id_in_slot(QueueId queue, std::uint64_t slot) const;
  [[nodiscard]] Packet packet_in(WordId slot) const;
  /// Of a packet that has been fetched and has not completed. Empty unless they are in a buffer.
  Range kernargs_of(QueueId queue, PacketId id);
  /// The bytes of the slot that threads' buffers hold stores to.
  [[nodiscard]] ByteMask pending_bytes(WordId slot) const;
  /// The first packet that was published and never taken.
  [[nodiscard]] std::optional<PacketId> left_behind(QueueId queue) const;
  [[nodiscard]] PacketCount packets_taken() const;
  /// Over all runs so far.
  [[nodiscard]] const OvertakenLoads& overtaken_loads() const { return overtaken_loads_; }

private:
  struct Thread {
    /// The next word holds its buffer and its observations.
    WordId position;
    Position start;
    std::uint32_t group_end = 0;
    std::array<WordKey, 2> keys;
  };

  struct QueueState {
    SlotCount slots;
    WordId write_index;
    WordId read_index;
    /// The next packet to launch.
    WordId next;
    WordId rung_until;
    /// Slots before it have been looked at since they were covered.
    WordId examined;
    WordId awake;
    /// The oldest slot's header is reset, and the read index has not passed it yet.
    WordId reset;
    /// A list of LaunchId << 8 | the dependencies seen satisfied.
    WordId running;
    /// One past the last fetched packet that has kernargs in a buffer.
    WordId kernargs_until;
  };

  /// What the threads are about to read, and so which stores must be allowed to land.
  struct Demand {
    std::vector<std::pair<ThreadId, const Op*>> reads;
    std::uint64_t contended_cells = 0;
    /// A bit for each queue.
    std::uint64_t read_indices = 0;
    std::uint64_t rings = 0;
    /// Someone's next operation may change kernargs without ever being pending.
    bool locked_buffer = false;
  };

  [[nodiscard]] std::uint64_t word(WordId id) const { return model_.words[id]; }
  void set(WordId id, std::uint64_t value) { model_.words.set(id, value); }
  [[nodiscard]] bool applies(Rule rule) const { return model_.rules(rule); }
  void log(Action action, std::uint32_t agent, std::uint64_t index = 0) {
    if (log_ != nullptr && !fault_) {
      log_->push_back({action, agent, static_cast<std::uint32_t>(index)});
    }
  }
  void raise(const Fault& fault) { fault_ = fault_ ? fault_ : fault; }
  [[nodiscard]] BufferState buffer_state(ThreadId thread) const {
    return BufferState{static_cast<std::uint32_t>(word(threads_[thread.value].position + 1))};
  }
  [[nodiscard]] const std::vector<std::uint64_t>& running(QueueId queue) const {
    return lists_[word(queues_[queue.value].running)];
  }

  // moves.cpp
  void gather_demand();
  void list_thread_moves(ThreadId thread, std::vector<Move>& moves);
  void list_drains(ThreadId thread, std::vector<Move>& moves);
  [[nodiscard]] bool is_demanded(const Op& store, ThreadId by) const;
  void list_queue_moves(QueueId queue, std::vector<Move>& moves);
  void list_running_moves(QueueId queue, std::vector<Move>& moves);
  void list_fetches(QueueId queue, std::vector<Move>& moves);
  void list_device_moves(std::vector<Move>& moves);
  bool stays_put(ThreadId thread, const Op& op, std::uint64_t value);
  std::optional<Step> leftover_move();
  [[nodiscard]] bool has_work_left() const;

  // threads.cpp
  void move_to(ThreadId thread, Position at);
  void set_buffer(ThreadId thread, BufferState state);
  bool stops_at(ThreadId thread, const Op& op);
  void run_ahead(ThreadId thread);
  bool can_execute(ThreadId thread);
  void execute(ThreadId thread);
  void access(ThreadId thread, const Op& op);
  void issue(ThreadId thread, const Issue& issued);
  void check_slot(ThreadId thread, const Op& op);
  void check_kernargs(ThreadId thread, Range stored, std::span<const Pending> stores);
  void check_ring(ThreadId thread, const Op& doorbell, const Op* own_write_index);
  void land(ThreadId thread, const Landing& landing);
  void write_memory(ThreadId thread, const Op& op, std::uint64_t bits);
  [[nodiscard]] bool drains_buffer(const Op& op) const;
  [[nodiscard]] std::optional<ReadBack> read_back_of(const Op& op) const;
  [[nodiscard]] std::uint64_t forwarded(ThreadId thread, const Op& op) const;

  // queues.cpp
  void settle();
  void settle(QueueId queue);
  void look_at(QueueId queue, PacketId id);
  [[nodiscard]] bool may_read(QueueId queue, PacketId id) const;
  [[nodiscard]] SlotPhase phase(WordId slot) const { return static_cast<SlotPhase>(word(slot + slot_word::phase)); }
  [[nodiscard]] bool published(WordId slot) const { return Header{static_cast<std::uint16_t>(word(slot))}.published(); }
  bool can_step_queue(Step step);
  void step_queue(Step step);
  void fetch(QueueId queue, PacketId id);
  void claim_kernargs(QueueId queue, PacketId id, const Packet& packet);
  [[nodiscard]] bool dependencies_met(QueueId queue, std::size_t position) const;
  bool can_sleep(QueueId queue);
  bool next_is_fetched(QueueId queue);
  bool can_launch(QueueId queue);
  [[nodiscard]] bool owes_progress(QueueId queue) const;
  void launch_next(QueueId queue);
  LaunchId record_launch(const Launch& launch);
  [[nodiscard]] bool can_satisfy(QueueId queue, std::size_t dependency) const;
  [[nodiscard]] bool can_complete(QueueId queue, std::size_t position) const;
  void complete(QueueId queue, std::size_t position);
  [[nodiscard]] bool oldest_is_running(QueueId queue) const;
  void reset_header(QueueId queue);
  void advance_read_index(QueueId queue);

  // waves.cpp
  [[nodiscard]] Caches caches() { return {model_, device()}; }
  void keep(const Caches& changed);
  void track_in_flight(DeviceState& state, WaveId wave, Position before, std::uint64_t value);
  [[nodiscard]] WaveId wave_of(ThreadId thread) const { return WaveId{thread.value - host_threads().value}; }
  void start_kernel(LaunchId id);
  void finish_kernel(LaunchId id);
  [[nodiscard]] bool waves_finished(LaunchId id) const;
  void run_wave_ahead(ThreadId thread);
  bool can_execute_wave(ThreadId thread, std::size_t age);
  [[nodiscard]] bool can_pass_barrier(WaveId wave) const;
  void execute_wave(ThreadId thread, std::size_t age);

  const Cast* cast_;
  Processor processor_;
  Reductions reductions_;
  bool probes_;
  bool observing_;
  /// Without kernels no GPU cache can matter.
  bool has_kernels_;
  Model model_;
  Programs programs_;
  StoreBuffers buffers_;
  Bytes buffers_kept_;
  std::vector<Thread> threads_;
  std::vector<QueueState> queues_;
  WordId device_;

  Interner<std::vector<std::uint64_t>> lists_;
  Interner<DeviceState, HashDeviceState> devices_;
  Interner<std::vector<std::uint64_t>> launch_ids_;
  std::deque<Launch> launches_;
  OvertakenLoads overtaken_loads_;
  std::map<std::tuple<KernelId, WaveIdentity, std::size_t>, Position> wave_starts_;

  // These do not outlast a move, or a listing of moves.
  std::optional<Fault> fault_;
  std::uint64_t unsettled_queues_ = 0;
  std::vector<const Op*> landed_headers_;
  Demand demand_;
  std::vector<std::uint64_t> scratch_;
  std::vector<Fingerprint> sorted_threads_;
  std::vector<Step>* log_ = nullptr;
};

inline Position Machine::position(ThreadId thread) const {
  if (thread.value >= threads_.size()) {
    return device().waves[wave_of(thread).value].at;
  }
  return std::bit_cast<Position>(word(threads_[thread.value].position));
}

} // namespace aqlsim::sim
