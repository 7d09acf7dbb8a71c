#include "program/body_run.hpp"

namespace aqlsim::sim {

void BodyRun::restart(const Body& body) {
  fiber_.restart([this, &body] { run(body); });
}

void BodyRun::run(const Body& body) {
  const char* thrown = nullptr;
  try {
    body(*this);
  } catch (const std::exception& error) {
    thrown = texts_->keep(std::string{"no exception is thrown; this one was: "} + error.what());
  } catch (...) {
    thrown = "no exception is thrown";
  }
  // Outside the handler, so that the exception is freed.
  if (thrown != nullptr) {
    perform({.kind = EventKind::fail, .text = thrown});
  }
  if (!legs_.empty() && *expected_ == nullptr && legs_[leg_].stop == nullptr) {
    rounds_ = 0;
  }
  while (true) {
    pause();
  }
}

std::span<const Event> BodyRun::explore(std::uint64_t value, std::size_t most) {
  legs_ = {};
  events_.clear();
  most_ = most;
  answer_ = value;
  fiber_.resume();
  return events_;
}

std::optional<std::size_t> BodyRun::follow(std::span<const Leg> legs, std::size_t rounds) {
  // A round may sleep, so the first turns are short.
  constexpr std::size_t longest_turn = 1024;
  legs_ = legs;
  rounds_after_tick_ = rounds;
  for (std::size_t turn = 16;; turn = std::min(2 * turn, longest_turn)) {
    rounds_ = std::min(turn, rounds_after_tick_);
    rounds_after_tick_ -= rounds_;
    leg_ = 0;
    expected_ = legs.front().ops;
    answer_ = legs.front().value;
    fiber_.resume();
    if (rounds_ != 0 || rounds_after_tick_ == 0) {
      return rounds_ == 0 ? std::nullopt : std::optional{leg_};
    }
    if (*tick_) {
      (*tick_)();
    }
  }
}

std::optional<std::size_t> BodyRun::wait(std::span<const Leg> round, Patience patience) {
  std::size_t done = 0;
  const auto goes_on = [&](std::size_t rounds) {
    const bool whole = !follow(round, rounds);
    done += rounds - rounds_ - rounds_after_tick_;
    return whole;
  };
  // Two like turns, so that they leave the same litter on the stack.
  if (!goes_on(settling_rounds - 2) || !goes_on(1)) {
    return done;
  }
  const std::uint64_t before = fiber_.stack_hash();
  if (!goes_on(1)) {
    return done;
  }
  const std::size_t rounds = fiber_.stack_hash() == before ? patience.if_steady : patience.if_counting;
  return rounds <= done || goes_on(rounds - done) ? std::nullopt : std::optional{done};
}

std::uint64_t BodyRun::perform(const Event& event) {
  if (!legs_.empty()) {
    return compare(event);
  }
  events_.push_back(event);
  return yields_value(event.kind) || event.kind == EventKind::fail || events_.size() > most_ ? pause() : 0;
}

std::uint64_t BodyRun::compare(const Event& event) {
  const Op* expected = *expected_ != nullptr ? *expected_ : legs_[leg_].stop;
  if (expected == nullptr || expected->event != event) {
    return pause();
  }
  if (event.kind == EventKind::fail) {
    rounds_ = 0;
    return pause();
  }
  if (*expected_ != nullptr) {
    ++expected_;
    return 0;
  }
  if (++leg_ == legs_.size()) {
    leg_ = 0;
    if (--rounds_ == 0) {
      return pause();
    }
  }
  expected_ = legs_[leg_].ops;
  return legs_[leg_].value;
}

std::uint64_t BodyRun::pause() {
  fiber_.suspend();
  return answer_;
}

} // namespace aqlsim::sim
