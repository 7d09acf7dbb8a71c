#include "harness/crew.hpp"

#include "harness/player.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

/// Each answer stands for 251 reads by a thread that spins without `wait`.
constexpr std::uint64_t answers_until_spin_is_stuck = 256;

} // namespace

/// The threads that share one core.
class Crew::Seat {
public:
  struct alignas(128) Report {
    std::atomic<std::uint64_t> ended_run{0};
    std::atomic<std::uint64_t> answered{0};
    /// These three are written before either of the above.
    std::atomic<std::uint64_t> moves{0};
    std::atomic<bool> spinning{false};
    std::atomic<bool> failed{false};
  };

  explicit Seat(const Orders& orders) : orders_(&orders) {}

  void occupy(Core core) {
    thread_ = std::jthread{[this, core] {
      const Pinned pinned{core};
      for (Backoff backoff; !orders_->leave.load(std::memory_order_acquire);) {
        take_turn() ? backoff.reset() : backoff.idle();
      }
    }};
  }

  /// Gives each thread one turn. Returns whether anything happened.
  bool take_turn() {
    if (const std::uint64_t ordered = orders_->run.load(std::memory_order_acquire); ordered != run_) {
      run_ = ordered;
      playing_ = true;
      std::ranges::for_each(players, &Player::begin_run);
    }
    if (!playing_) {
      return false;
    }
    const std::uint64_t question = orders_->question.load(std::memory_order_acquire);
    const std::uint64_t moves_before = moves_;
    if (orders_->stopped_run.load(std::memory_order_relaxed) != run_) {
      for (Player* player : players) {
        moves_ += !player->ended() && player->resume() ? 1U : 0U;
      }
      if (!any(Player::State::failed) && !std::ranges::all_of(players, &Player::ended)) {
        if (moves_ == moves_before && question != report.answered.load(std::memory_order_relaxed)) {
          publish(report.answered, question);
        }
        return moves_ != moves_before;
      }
    }
    std::ranges::for_each(players, &Player::stop);
    playing_ = false;
    publish(report.ended_run, run_);
    return true;
  }

  Report report;
  std::vector<Player*> players;

private:
  [[nodiscard]] bool any(Player::State state) const { return std::ranges::count(players, state, &Player::state) != 0; }

  // No fence: a player drains its stores whenever it gives way.
  void publish(std::atomic<std::uint64_t>& field, std::uint64_t value) {
    report.moves.store(moves_, std::memory_order_relaxed);
    report.spinning.store(any(Player::State::spinning), std::memory_order_relaxed);
    report.failed.store(any(Player::State::failed), std::memory_order_relaxed);
    field.store(value, std::memory_order_release);
  }

  const Orders* orders_;
  std::uint64_t run_ = 0;
  bool playing_ = false;
  std::uint64_t moves_ = 0;
  std::jthread thread_;
};

std::optional<std::string> crew_refusal(const Scenario& scenario) {
  for (const ThreadGroup& group : scenario.threads) {
    if (!group.on_hardware) {
      return fmt::format("thread '{}' takes only the simulator's port", group.name);
    }
  }
  return std::nullopt;
}

Crew::Crew(const Scenario& scenario, const Bindings& bindings, const MemoryMap& memory, const Seating& seating) {
  for (const ThreadGroup& group : scenario.threads) {
    for (std::uint32_t member = 0; member < group.count.value; ++member) {
      std::string name = group.count.value == 1 ? group.name : fmt::format("{} {}", group.name, member);
      players_.push_back(std::make_unique<Player>(std::move(name), group.on_hardware, bindings, memory));
    }
  }
  const std::size_t own = seating.with_caller || seating.cores.empty() ? 1 : 0;
  while (seats_.size() < std::min(players_.size(), own + seating.cores.size())) {
    seats_.push_back(std::make_unique<Seat>(orders_));
  }
  for (std::size_t index = 0; index < players_.size(); ++index) {
    seats_[index % seats_.size()]->players.push_back(players_[index].get());
  }
  if (own != 0) {
    own_seat_ = seats_.front().get();
    std::ranges::for_each(own_seat_->players, [](Player* player) { player->unattended = true; });
  }
  try {
    for (std::size_t index = own; index < seats_.size(); ++index) {
      seats_[index]->occupy(seating.cores[index - own]);
    }
  } catch (...) {
    orders_.leave = true;
    throw;
  }
}

Crew::~Crew() {
  stop();
  orders_.leave = true;
}

Pacing& Crew::pacing(ThreadId thread) { return players_.at(thread.value)->pacing; }

Tick Crew::ticks(ThreadId thread) const { return players_.at(thread.value)->ticks(); }

void Crew::start() {
  disturb();
  orders_.run.store(orders_.run.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

void Crew::disturb() {
  still_answers_ = 0;
  orders_.question.store(orders_.question.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

// Two answers in a row with the same moves prove that all threads waited at the moment of the second question.
CrewState Crew::poll() {
  if (own_seat_ != nullptr) {
    own_seat_->take_turn();
  }
  const std::uint64_t run = orders_.run.load(std::memory_order_relaxed);
  const std::uint64_t question = orders_.question.load(std::memory_order_relaxed);
  bool all_ended = true;
  bool all_answered = true;
  bool spinning = false;
  std::uint64_t moves = 0;
  for (const auto& seat : seats_) {
    const Seat::Report& report = seat->report;
    const bool ended = report.ended_run.load(std::memory_order_acquire) == run;
    if (ended && report.failed.load(std::memory_order_relaxed)) {
      return CrewState::failed;
    }
    all_ended = all_ended && ended;
    all_answered = all_answered && (ended || report.answered.load(std::memory_order_acquire) == question);
    spinning = spinning || report.spinning.load(std::memory_order_relaxed);
    moves += report.moves.load(std::memory_order_relaxed);
  }
  if (all_ended || !all_answered) {
    return all_ended ? CrewState::finished : CrewState::running;
  }
  const std::uint64_t still = std::exchange(moves_, moves) == moves ? still_answers_ + 1 : 1;
  disturb();
  still_answers_ = still;
  if (still < 2) {
    return CrewState::running;
  }
  return spinning && still < answers_until_spin_is_stuck ? CrewState::waiting : CrewState::stuck;
}

void Crew::stop() {
  const std::uint64_t run = orders_.run.load(std::memory_order_relaxed);
  Backoff backoff;
  for (const auto& seat : seats_) {
    while (seat->report.ended_run.load(std::memory_order_acquire) != run) {
      if (orders_.stopped_run.load(std::memory_order_relaxed) != run) {
        orders_.stopped_run.store(run, std::memory_order_relaxed);
      }
      std::ranges::for_each(seat->players, &Player::interrupt);
      seat.get() == own_seat_ ? static_cast<void>(seat->take_turn()) : backoff.idle();
    }
  }
}

std::optional<Finding> Crew::failure() const {
  return (*std::ranges::find(players_, Player::State::failed, &Player::state))->failure();
}

std::vector<Cause> Crew::waits() const {
  std::vector<Cause> causes;
  for (const auto& player : players_) {
    if (player->state() == Player::State::stopped) {
      causes.push_back(player->wait());
    }
  }
  return causes;
}

void Crew::list_rings(QueueId queue, std::vector<PacketId>& values) const {
  for (const auto& player : players_) {
    for (const DoorbellRing* ring = player->last_ring(); ring != nullptr; ring = ring->previous) {
      if (ring->queue == queue) {
        values.push_back(ring->value);
      }
    }
  }
}

} // namespace aqlsim
