// Runs a thread's or a wavefront's code, answering its loads with chosen values.
#pragma once

#include "memory/address_space.hpp"

#include <aqlsim/core/event_port.hpp>
#include <aqlsim/core/fiber.hpp>

namespace aqlsim::sim {

using Body = std::function<void(EventSink&)>;
/// Called now and then during long work. It may throw.
using Tick = std::function<void()>;

/// What a body is known to do once it is given `value`.
struct Leg {
  std::uint64_t value = 0;
  /// Ends in null.
  const Op* const* ops = nullptr;
  /// The event that then needs a value; null if the body ends.
  const Op* stop = nullptr;
};

class BodyRun final : private EventSink {
public:
  BodyRun(TextPool& texts, const Tick& tick) : texts_(&texts), tick_(&tick) {}

  /// The first value given after this is ignored. `body` must outlive the run.
  void restart(const Body& body);

  /// The events up to and including the next one that needs a value, or to the end. More than `most` means that it
  /// was cut off.
  std::span<const Event> explore(std::uint64_t value, std::size_t most);

  /// Goes along `legs`, `rounds` times over. Returns the position of the first leg on which it does something else.
  std::optional<std::size_t> follow(std::span<const Leg> legs, std::size_t rounds = 1);

  /// How often to go round a loop, by whether each round still changes the thread's stack, as a counter does.
  struct Patience {
    std::size_t if_steady;
    std::size_t if_counting;
  };
  /// The rounds after which the stack is looked at, and so the least that are run.
  static constexpr std::size_t settling_rounds = 64;
  /// Returns how many whole rounds it went, if it then did something else.
  std::optional<std::size_t> wait(std::span<const Leg> round, Patience patience);

private:
  std::uint64_t perform(const Event& event) override;
  std::uint64_t compare(const Event& event);
  std::uint64_t pause();
  void run(const Body& body);

  TextPool* texts_;
  const Tick* tick_;
  Fiber fiber_;
  std::uint64_t answer_ = 0;
  std::vector<Event> events_;
  std::size_t most_ = 0;
  // While following.
  std::span<const Leg> legs_;
  std::size_t leg_ = 0;
  std::size_t rounds_ = 0;
  std::size_t rounds_after_tick_ = 0;
  const Op* const* expected_ = nullptr;
};

} // namespace aqlsim::sim
