#pragma once

#include <aqlsim/core/native_port.hpp>

#include <chrono>

namespace aqlsim::emulator {

/// A queue as the runtime describes it to the driver.
struct Ring {
  Address base;
  Bytes size;
  Address write_index;
  Address read_index;
  Address doorbell;
};

/// What a doorbell holds until it is rung. Zero would not do: it is the first packet's id.
inline constexpr std::uint64_t silent_doorbell = ~std::uint64_t{0};

/// The one clock of the emulated machine, in nanoseconds.
inline std::uint64_t clock_ticks() {
  return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds{1});
}

/// Works through one ring.
class Engine {
public:
  explicit Engine(const Ring& ring) : ring_(ring) { NativePort::store(ring.doorbell, silent_doorbell); }
  virtual ~Engine() = default;

  /// Does one packet or command, unless it would have to wait. Returns whether it did.
  virtual bool step() = 0;

protected:
  /// Whether a doorbell has announced work at `position`.
  bool announced(std::uint64_t position) {
    if (position >= limit_ && NativePort::load(ring_.doorbell) != silent_doorbell) {
      // Producers may ring out of order and polling misses values, so the write index gives the limit.
      NativePort::exchange(ring_.doorbell, silent_doorbell);
      limit_ = NativePort::load(ring_.write_index);
    }
    return position < limit_;
  }
  [[nodiscard]] const Ring& ring() const { return ring_; }

private:
  Ring ring_;
  std::uint64_t limit_ = 0;
};

} // namespace aqlsim::emulator
