#include "harness/thread_fiber.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/writer_choice.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace aqlsim {
namespace {

/// A prime, so that the samples of a loop over several addresses soon repeat.
constexpr std::uint32_t reads_per_sample = 251;
constexpr std::size_t most_samples = 64;
/// A thread that only ever writes still has to notice that the run is over.
constexpr std::uint64_t ticks_per_turn = 1U << 16U;

} // namespace

ThreadFiber::ThreadFiber(std::string thread, const std::function<void(HardwarePort&)>& body, const Bindings& bindings,
                         const MemoryMap& memory, KernargSizes& kernarg_sizes)
    : HardwarePort(bindings), name_(std::move(thread)), body_(&body), memory_(&memory), kernarg_sizes_(&kernarg_sizes) {
  has_movdir64b_ = cpu_has_movdir64b();
}

void ThreadFiber::begin_run() {
  ordinary_ = memory_->ordinary();
  watched_ = memory_->watched();
  next_tick_ = {};
  ticking_.store(true, std::memory_order_relaxed);
  interrupted_.store(false, std::memory_order_relaxed);
  reads_left_ = reads_per_sample;
  if (std::exchange(state_, State::running) != State::finished) {
    fiber_.restart([this] { run_body_forever(); });
  }
  next_stall_ = 0;
  sampled_.clear();
  last_ring_.store(nullptr, std::memory_order_relaxed);
  rings_.clear();
  for (const Stall& stall : pacing.stalls) {
    for (const ColdLine& line : std::span{cold_lines_}.first(stall.backlog)) {
      _mm_clflush(&line);
    }
  }
  for (const Address line : pacing.shared_lines) {
    NativePort::load<std::uint8_t>(line);
  }
  for (const Address line : pacing.owned_lines) {
    asm volatile("prefetchw %0" : : "m"(*pointer_to<char>(line)));
  }
}

void ThreadFiber::run_body_forever() {
  for (;;) {
    try {
      on_tick();
      (*body_)(*this);
    } catch (...) {
      thrown_ = std::current_exception();
    }
    give_way(thrown_ ? State::failed : State::finished);
  }
}

bool ThreadFiber::resume() {
  wrote_ = false;
  fiber_.resume();
  // Whatever runs next on this core would read this thread's pending stores before any other core could.
  NativePort::mfence();
  return wrote_ || (state_ != State::waiting && state_ != State::spinning);
}

void ThreadFiber::stop() {
  state_ = ended() ? state_ : State::stopped;
  length_ = length_.value_or(next_tick_);
}

void ThreadFiber::give_way(State state) {
  if (wrote_) {
    sampled_.clear();
  }
  state_ = state;
  fiber_.suspend();
}

void ThreadFiber::fail(std::optional<FindingKind> kind, const char* what, Address at, Site site) {
  failure_ = kind;
  assertion_ = what;
  address_ = at;
  site_ = site;
  give_way(State::failed);
}

void ThreadFiber::on_unusual(Address at, Bytes size, Site site) {
  const Region* region = memory_->holding(at, size);
  if (region == nullptr) {
    fail(FindingKind::bad_address, "", at, site);
  }
  if (region->type == MemoryType::uncached) {
    // The memory is really cached, and would allow reorderings that the scenario's does not.
    NativePort::mfence();
  }
}

void ThreadFiber::on_watched_store(Address to, std::uint64_t value) {
  const Region* region = memory_->find(to);
  if (region != nullptr && region->type == MemoryType::uncached) {
    NativePort::mfence(); // as in on_unusual
  }
  if (region != nullptr && region->kind == RegionKind::doorbell) {
    rings_.push_back({QueueId{region->object}, PacketId{value}, last_ring()});
    last_ring_.store(&rings_.back(), std::memory_order_release);
  }
}

void ThreadFiber::on_tick() {
  const Tick now{next_tick_.value++};
  const std::size_t first = next_stall_;
  while (next_stall_ < pacing.stalls.size() && pacing.stalls[next_stall_].at <= now) {
    ++next_stall_;
  }
  const std::span<const Stall> due = std::span{pacing.stalls}.subspan(first, next_stall_ - first);
  if (next_stall_ == pacing.stalls.size() && length_ && !unattended) {
    ticking_.store(false, std::memory_order_relaxed);
  }
  std::uint32_t backlog = 0;
  bool gives_way = (wrote_ && next_tick_.value % ticks_per_turn == 0) || interrupted_.load(std::memory_order_relaxed);
  for (const Stall& stall : due) {
    spin_for(stall.length);
    backlog = std::max(backlog, stall.backlog);
    gives_way = gives_way || stall.gives_way;
  }
  if (gives_way) {
    give_way(State::running);
  }
  for (ColdLine& line : std::span{cold_lines_}.first(backlog)) {
    NativePort::store(address_of(&line), now.value);
  }
}

void ThreadFiber::interrupt() {
  interrupted_.store(true, std::memory_order_relaxed);
  ticking_.store(true, std::memory_order_relaxed);
}

void ThreadFiber::on_many_reads(Address last, Site site) {
  reads_left_ = reads_per_sample;
  const bool again = !wrote_ && std::ranges::count(sampled_, last) != 0;
  if (!again) {
    sampled_.resize(sampled_.size() % most_samples);
    sampled_.push_back(last);
  }
  address_ = last;
  site_ = site;
  give_way(again ? State::spinning : State::running);
}

void ThreadFiber::on_waiting(Address on, Site site) {
  address_ = on;
  site_ = site;
  give_way(State::waiting);
}

void ThreadFiber::on_failed(const char* what, Site site) { fail(FindingKind::assertion_failed, what, {}, site); }

void ThreadFiber::on_impossible_direct_store(Address to, Site site) {
  try {
    require_runnable(WriterKind::movdir64b);
  } catch (const Unavailable&) {
    thrown_ = std::current_exception(); // the body may be noexcept
  }
  fail(FindingKind::assertion_failed, "MOVDIR64B needs a 64-byte aligned address", to, site);
}

void ThreadFiber::abandon_run() { fail(std::nullopt, "", {}, {}); }

std::optional<Finding> ThreadFiber::failure() const {
  if (thrown_) {
    std::rethrow_exception(thrown_);
  }
  if (!failure_) {
    return std::nullopt;
  }
  const std::string action = failure_ == FindingKind::bad_address
                                 ? fmt::format("accesses {:#x}, which is not the scenario's memory", address_.value)
                                 : fmt::format("failed its assertion: {}", assertion_);
  return Finding{.kind = *failure_, .summary = name_ + " " + action, .causes = {{name_, action, to_string(site_)}}};
}

Cause ThreadFiber::wait() const { return {name_, "waits on " + memory_->describe(address_), to_string(site_)}; }

} // namespace aqlsim
