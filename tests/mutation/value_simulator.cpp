#include "value_simulator.hpp"

#include <algorithm>
#include <cstring>
#include <random>

namespace aqlsim::test {
namespace {

using Random = std::minstd_rand;

/// How eager something is to move. The range is wide, so that one agent often stalls while the others go far.
std::uint32_t random_weight(Random& random) { return 1U << (3 * (random() / 8 % 5)); }

ProgramAddresses flat_addresses(const ProducerProgram& program) {
  ProgramAddresses addresses{.queue = {.ring = Address{512},
                                       .slots = program.slots,
                                       .write_index = Address{8},
                                       .read_index = Address{16},
                                       .doorbell = Address{24},
                                       .reserved = Address{32},
                                       .committed = Address{40},
                                       .ring_type = program.ring},
                             .kernel = Address{48},
                             .kernargs = Address{256}};
  for (std::size_t signal = 0; signal < most_blocks; ++signal) {
    addresses.signals.at(signal) = Signal{Address{64 + 16 * signal}};
  }
  return addresses;
}

struct PendingStore {
  Address to;
  std::size_t size = 0;
  std::array<std::byte, sizeof(Packet)> bytes{};
  bool weak = false;
  std::uint32_t fences_before = 0;
  std::uint32_t weight = 0;

  [[nodiscard]] bool may_pass(const PendingStore& earlier) const {
    const bool overlap = to.value < earlier.to.value + earlier.size && earlier.to.value < to.value + size;
    return (weak || earlier.weak) && !overlap && fences_before == earlier.fences_before;
  }
};

class FlatMemory {
public:
  template <class T> [[nodiscard]] T read(Address from) const {
    std::array<std::byte, sizeof(T)> bytes{};
    std::memcpy(bytes.data(), &bytes_.at(from.value), sizeof(T));
    return std::bit_cast<T>(bytes);
  }
  template <class T> void write(Address to, T value) { std::memcpy(&bytes_.at(to.value), &value, sizeof value); }
  void land(const PendingStore& store) { std::memcpy(&bytes_.at(store.to.value), store.bytes.data(), store.size); }

private:
  std::array<std::byte, 1024> bytes_{};
};

/// An x86 core: the port of one producer, and its store buffer.
class Core {
public:
  Core(ProducerRun run, const Queue& queue, FlatMemory& memory, Random& random)
      : run_(run), queue_(&queue), memory_(&memory), random_(&random) {}

  [[nodiscard]] bool finished() const { return run_.finished(); }
  [[nodiscard]] const std::vector<PendingStore>& buffer() const { return buffer_; }

  bool try_statement() {
    blocked_ = false;
    ProducerRun next = run_;
    next.perform(*this);
    if (!blocked_) {
      next.advance();
      run_ = next;
    }
    return !blocked_;
  }

  [[nodiscard]] bool may_land(std::size_t position) const {
    return std::ranges::all_of(std::span{buffer_}.first(position),
                               [&](const PendingStore& earlier) { return buffer_[position].may_pass(earlier); });
  }
  void land(std::size_t position) {
    memory_->land(buffer_[position]);
    buffer_.erase(buffer_.begin() + static_cast<std::ptrdiff_t>(position));
  }

  template <class T> void store(Address to, T value) {
    const bool weak_ring = to >= queue_->ring && queue_->ring_type == MemoryType::write_combining;
    issue(to, value, weak_ring || to == queue_->doorbell);
  }
  template <class T> void store_nt(Address to, T value) { issue(to, value, true); }
  void store_direct(Address to, const Packet& packet) { issue(to, packet, true); }
  void sfence() { ++fences_; }

  void wait(Address on, Condition until) {
    auto value = memory_->read<std::uint64_t>(on);
    for (const PendingStore& own : buffer_) {
      if (own.to == on) {
        std::memcpy(&value, own.bytes.data(), sizeof value);
      }
    }
    blocked_ = !until.holds(value);
  }

  std::uint64_t fetch_add(Address at, std::uint64_t amount) {
    blocked_ = !buffer_.empty();
    const auto old = memory_->read<std::uint64_t>(at);
    memory_->write(at, blocked_ ? old : old + amount);
    return old;
  }

private:
  template <class T> void issue(Address to, const T& value, bool weak) {
    buffer_.push_back({to, sizeof value, {}, weak, fences_, random_weight(*random_)});
    std::memcpy(buffer_.back().bytes.data(), &value, sizeof value);
  }

  ProducerRun run_;
  const Queue* queue_;
  FlatMemory* memory_;
  Random* random_;
  std::vector<PendingStore> buffer_;
  std::uint32_t fences_ = 0;
  bool blocked_ = false;
};

/// Each `try_` function makes one move if it can.
class PacketProcessor {
public:
  PacketProcessor(const ProducerProgram& program, const ProgramAddresses& addresses, FlatMemory& memory, Random& random)
      : model_(program.processor), addresses_(&addresses), queue_(&addresses.queue), memory_(&memory),
        ran_(program.launches()), early_fetches_(random() / 8 % 2 * program.launches()) {}

  [[nodiscard]] std::optional<Failure> failure() const { return failure_; }
  [[nodiscard]] bool ran_everything() const { return std::ranges::count(ran_, false) == 0; }
  [[nodiscard]] std::size_t fetched() const { return dispatches_.size(); }

  void hear_doorbell() {
    rung_ = std::max(rung_, memory_->read<std::int64_t>(queue_->doorbell));
    awake_ = true;
  }

  /// What it owes: after a doorbell, to go on until it finds nothing to take.
  bool try_look() {
    if (!awake_ || !has_room()) {
      return false;
    }
    awake_ = next_id() <= rung_ && (model_ == Processor::hsa || write_index_covers_next()) && fetch();
    return true;
  }

  /// What it may do unasked. In half of the runs it never does.
  bool try_early_fetch() {
    const bool took = early_fetches_ != 0 && may_read_next() && fetch();
    early_fetches_ -= took ? 1 : 0;
    return took;
  }

  bool try_read_back_half() {
    if (model_ != Processor::amd_split || back_half_ || !may_read_next()) {
      return false;
    }
    back_half_ = memory_->read<Packet>(next_slot());
    return true;
  }

  /// Launches the packet, lets its kernel read one word of kernargs, or completes it.
  bool try_run(std::size_t position) {
    Dispatch& dispatch = dispatches_[position];
    const KernelDispatch& packet = dispatch.packet;
    if (dispatch.complete || position > launched_) {
      return false;
    }
    if (position == launched_) {
      const bool held =
          packet.header.barrier() && !std::ranges::all_of(std::span{dispatches_}.first(position), &Dispatch::complete);
      launched_ += held ? 0 : 1;
      return !held;
    }
    if (const std::uint32_t word = dispatch.words_read++; word < kernarg_words) {
      if (memory_->read<std::uint64_t>(packet.kernarg_address + Bytes{std::uint64_t{8} * word}) !=
          argument(LaunchNumber{packet.grid_size[0]}, word)) {
        failure_ = Failure::wrong_kernargs;
      }
      return true;
    }
    dispatch.complete = true;
    if (const Signal signal = packet.completion_signal; !signal.null()) {
      memory_->write(signal.value(), memory_->read<std::int64_t>(signal.value()) - 1);
    }
    return true;
  }

  /// Resets the oldest launched packet's header, or moves the read index past it.
  bool try_give_back() {
    const auto read_index = memory_->read<std::uint64_t>(queue_->read_index);
    if (read_index < headers_reset_) {
      memory_->write(queue_->read_index, read_index + 1);
    } else if (headers_reset_ < launched_) {
      memory_->write(queue_->slot(PacketId{headers_reset_++}), Header{});
    } else {
      return false;
    }
    return true;
  }

private:
  struct Dispatch {
    KernelDispatch packet;
    std::uint32_t words_read = 0;
    bool complete = false;
  };

  [[nodiscard]] std::int64_t next_id() const { return std::ssize(dispatches_); }
  [[nodiscard]] Address next_slot() const { return queue_->slot(PacketId{fetched()}); }
  [[nodiscard]] bool has_room() const {
    return fetched() - memory_->read<std::uint64_t>(queue_->read_index) < queue_->slots.value;
  }
  [[nodiscard]] bool write_index_covers_next() const {
    return next_id() < memory_->read<std::int64_t>(queue_->write_index);
  }
  [[nodiscard]] bool may_read_next() const {
    return has_room() && (model_ == Processor::hsa || write_index_covers_next() || next_id() <= rung_);
  }

  bool fetch() {
    auto slot = memory_->read<Packet>(next_slot());
    if (!slot.header().published()) {
      return false;
    }
    if (const std::optional<Packet> earlier = std::exchange(back_half_, std::nullopt)) {
      std::ranges::copy(std::span{earlier->words}.subspan(4), slot.words.begin() + 4);
    }
    const auto packet = slot.as<KernelDispatch>();
    const std::size_t launch = packet.grid_size[0] - 1;
    if (launch >= ran_.size() || packet.kernel_object != addresses_->kernel) {
      failure_ = Failure::garbled_packet;
    } else if (ran_[launch]) {
      failure_ = Failure::ran_twice;
    } else {
      ran_[launch] = true;
    }
    dispatches_.push_back({packet});
    return true;
  }

  Processor model_;
  const ProgramAddresses* addresses_;
  const Queue* queue_;
  FlatMemory* memory_;
  std::vector<bool> ran_;
  std::uint64_t early_fetches_;
  std::vector<Dispatch> dispatches_;
  std::optional<Packet> back_half_;
  std::optional<Failure> failure_;
  std::int64_t rung_ = -1;
  bool awake_ = false;
  std::size_t launched_ = 0;
  std::uint64_t headers_reset_ = 0;
};

class RandomRun {
public:
  RandomRun(const ProducerProgram& program, Random& random)
      : addresses_(flat_addresses(program)), random_(&random), processor_(program, addresses_, memory_, random) {
    for (PacketId id; id.value < program.slots.value; ++id.value) {
      memory_.write(addresses_.queue.slot(id), Header{});
    }
    for (std::uint32_t producer = 0; producer < program.producers; ++producer) {
      cores_.emplace_back(ProducerRun{program, addresses_, producer}, addresses_.queue, memory_, random);
    }
    std::ranges::generate(weights_, [&random] { return random_weight(random); });
  }

  std::optional<Failure> finish() {
    while (!processor_.failure() && step()) {
      if ((*random_)() / 8 % 4 == 0) {
        weights_.at((*random_)() / 8 % weights_.size()) = random_weight(*random_);
      }
    }
    if (processor_.failure()) {
      return processor_.failure();
    }
    if (!processor_.ran_everything()) {
      return Failure::never_ran;
    }
    return std::ranges::all_of(cores_, &Core::finished) ? std::nullopt : std::optional{Failure::hang};
  }

private:
  enum class Kind : std::uint8_t { look, early_fetch, read_back_half, give_back, run, statement, land };
  struct Move {
    Kind kind{};
    std::size_t agent = 0;
    std::size_t position = 0;
    std::uint32_t weight = 0;
  };

  void list_moves() {
    moves_.clear();
    const auto add = [this](Kind kind, std::size_t agent = 0) {
      moves_.push_back({kind, agent, 0, weights_.at((static_cast<std::size_t>(kind) + 7 * agent) % weights_.size())});
    };
    for (const Kind kind : {Kind::look, Kind::early_fetch, Kind::read_back_half, Kind::give_back}) {
      add(kind);
    }
    for (std::size_t packet = 0; packet < processor_.fetched(); ++packet) {
      add(Kind::run, packet);
    }
    for (std::size_t index = 0; index < cores_.size(); ++index) {
      const Core& core = cores_[index];
      if (!core.finished()) {
        add(Kind::statement, index);
      }
      for (std::size_t position = 0; position < core.buffer().size(); ++position) {
        if (core.may_land(position)) {
          moves_.push_back({Kind::land, index, position, core.buffer()[position].weight});
        }
      }
    }
  }

  bool try_move(const Move& move) {
    switch (move.kind) {
    case Kind::look: return processor_.try_look();
    case Kind::early_fetch: return processor_.try_early_fetch();
    case Kind::read_back_half: return processor_.try_read_back_half();
    case Kind::give_back: return processor_.try_give_back();
    case Kind::run: return processor_.try_run(move.agent);
    case Kind::statement: return cores_[move.agent].try_statement();
    case Kind::land: break;
    }
    const bool rings = cores_[move.agent].buffer()[move.position].to == addresses_.queue.doorbell;
    cores_[move.agent].land(move.position);
    if (rings) {
      processor_.hear_doorbell();
    }
    return true;
  }

  /// False if nothing can move.
  bool step() {
    list_moves();
    std::uint64_t total = 0;
    for (const Move& move : moves_) {
      total += move.weight;
    }
    while (total != 0) {
      auto move = moves_.begin();
      for (std::uint64_t ticket = (*random_)() % total; ticket >= move->weight; ++move) {
        ticket -= move->weight;
      }
      if (try_move(*move)) {
        return true;
      }
      total -= std::exchange(move->weight, 0);
    }
    return false;
  }

  ProgramAddresses addresses_;
  Random* random_;
  FlatMemory memory_;
  PacketProcessor processor_;
  std::vector<Core> cores_;
  std::array<std::uint32_t, 16> weights_{};
  std::vector<Move> moves_;
};

} // namespace

std::optional<Failure> simulate_values(const ProducerProgram& program, RunCount runs) {
  Random random; // the same runs every time
  std::optional<Failure> failure;
  for (RunCount done; done < runs && !failure; ++done.value) {
    failure = RandomRun{program, random}.finish();
  }
  return failure;
}

} // namespace aqlsim::test
