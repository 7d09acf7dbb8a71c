// NativePort's instructions, with the little that running a stranger's thread needs around them: it can be held up,
// found waiting, stopped, and kept from wild addresses. None of that can reorder anything. It also stores nothing
// between two of the thread's stores unless it must: on Intel, one such store keeps MOVDIR64B from passing earlier
// ones.
#pragma once

#include <aqlsim/core/bindings.hpp>
#include <aqlsim/core/native_port.hpp>

#include <atomic>

namespace aqlsim {

struct AddressRange {
  Address start;
  Bytes size;

  [[nodiscard]] constexpr bool contains(Address address) const { return address - start < size; }
};

/// The port that a scenario's threads get on hardware. Any operation may be the last: the thread is then dropped.
class HardwarePort : public BoundPort {
public:
  using BoundPort::BoundPort;
  HardwarePort(const HardwarePort&) = delete;
  HardwarePort& operator=(const HardwarePort&) = delete;
  virtual ~HardwarePort() = default;

  template <Word T = std::uint64_t> [[gnu::always_inline]] T load(Address from, Site site = Site::here()) {
    admit(from, Bytes{sizeof(T)}, site);
    const T value = NativePort::load<T>(from);
    after_read(from, site);
    return value;
  }

  template <Word T = std::uint64_t> void wait(Address on, Condition until, Site site = Site::here()) {
    admit(on, Bytes{sizeof(T)}, site);
    for (unsigned tries = 1; !until.holds(static_cast<std::make_unsigned_t<T>>(NativePort::load<T>(on))); ++tries) {
      if (tries % tries_before_waiting == 0) {
        on_waiting(on, late(site));
      }
    }
  }

  template <Word T> [[gnu::always_inline]] void store(Address to, T value, Site site = Site::here()) {
    write(to, value, site, [&] { NativePort::store(to, value); });
  }
  template <Word T> [[gnu::always_inline]] void store_release(Address to, T value, Site site = Site::here()) {
    write(to, value, site, [&] { NativePort::store_release(to, value); });
  }
  template <Word T>
    requires(sizeof(T) >= 4)
  [[gnu::always_inline]] void store_nt(Address to, T value, Site site = Site::here()) {
    write(to, value, site, [&] { NativePort::store_nt(to, value); });
  }
  [[gnu::always_inline]] void store_nt(Address to, WordPair value, Site site = Site::here()) {
    require(to.value % sizeof value == 0, "a 16-byte non-temporal store needs a 16-byte aligned address", site);
    write(to, value, site, [&] { NativePort::store_nt(to, value); });
  }
  [[gnu::always_inline]] void store_direct(Address to, const Packet& packet, Site site = Site::here()) {
    if (!has_movdir64b_ || to.value % sizeof packet != 0) [[unlikely]] {
      on_impossible_direct_store(to, late(site));
    }
    write(to, packet, site, [&] { NativePort::store_direct(to, packet); });
  }

  void copy(Address to, std::span<const std::byte> bytes, Site site = Site::here()) {
    if (!bytes.empty()) {
      admit(to + Bytes{bytes.size() - 1}, Bytes{1}, site);
      write(to, bytes.front(), site, [&] { NativePort::copy(to, bytes); });
    }
  }

  template <Word T> T fetch_add(Address at, T amount, Site site = Site::here()) {
    using Bits = std::make_unsigned_t<T>;
    const auto sum = [amount](T old) { return static_cast<T>(static_cast<Bits>(old) + static_cast<Bits>(amount)); };
    return locked<T>(at, site, [&] { return NativePort::fetch_add(at, amount); }, sum);
  }
  template <Word T> T exchange(Address at, T value, Site site = Site::here()) {
    return locked<T>(at, site, [&] { return NativePort::exchange(at, value); }, [value](T) { return value; });
  }
  template <Word T> T compare_exchange(Address at, T expected, T desired, Site site = Site::here()) {
    const auto result = [=](T old) { return old == expected ? desired : old; };
    return locked<T>(at, site, [&] { return NativePort::compare_exchange(at, expected, desired); }, result);
  }

  void sfence(Site = {}) {
    between_ticks([] { NativePort::sfence(); });
  }
  void mfence(Site = {}) {
    between_ticks([] { NativePort::mfence(); });
  }
  void lfence(Site = {}) {
    between_ticks([] { NativePort::lfence(); });
  }
  static void pause() { NativePort::pause(); }

  void ring(const Queue& queue, PacketId last, Site site = Site::here()) {
    if (queue.runtime_doorbell.ring != nullptr) {
      between_ticks([&] { NativePort::ring(queue, last); });
      wrote_ = true;
    } else {
      sfence();
      store(queue.doorbell, last.value, site);
    }
  }

  [[gnu::always_inline]] void require(bool holds, const char* what, Site site = Site::here()) {
    if (!holds) [[unlikely]] {
      on_failed(what, late(site));
    }
  }
  static void observe(std::uint64_t, Site = {}) {}
  void size_kernargs(Address kernargs, Bytes size, Site = {}) { on_kernargs_sized(kernargs, size); }
  /// Ends the run without a finding. It does not return.
  virtual void abandon_run() = 0;

protected:
  /// Before an access outside `ordinary_`.
  virtual void on_unusual(Address at, Bytes size, Site site) = 0;
  /// After a store inside `watched_`.
  virtual void on_watched_store(Address to, std::uint64_t value) = 0;
  /// While `ticking_`: before and after everything but a load or wait.
  virtual void on_tick() = 0;
  /// When `reads_left_` reaches zero.
  virtual void on_many_reads(Address last, Site site) = 0;
  virtual void on_waiting(Address on, Site site) = 0;
  virtual void on_kernargs_sized(Address kernargs, Bytes size) = 0;
  /// These two do not return.
  virtual void on_failed(const char* what, Site site) = 0;
  virtual void on_impossible_direct_store(Address to, Site site) = 0;

  AddressRange ordinary_;
  AddressRange watched_;
  std::atomic<bool> ticking_{false};
  std::uint32_t reads_left_ = 0;
  bool wrote_ = false;
  bool has_movdir64b_ = false;

private:
  static constexpr unsigned tries_before_waiting = 256;

  /// A copy by fields, so that the compiler stores the site only on the rare path that needs it.
  [[gnu::always_inline]] static Site late(Site site) { return {site.file, site.function, site.line}; }

  [[gnu::always_inline]] void admit(Address at, Bytes size, Site site) {
    if (!ordinary_.contains(at)) [[unlikely]] {
      on_unusual(at, size, late(site));
    }
  }

  [[gnu::always_inline]] void after_read(Address from, Site site) {
    if (--reads_left_ == 0) [[unlikely]] {
      on_many_reads(from, late(site));
    }
  }

  template <class T> [[gnu::always_inline]] void after_write(Address to, const T& value) {
    if (watched_.contains(to)) [[unlikely]] {
      std::uint64_t first_word = 0;
      __builtin_memcpy(&first_word, &value, sizeof value < sizeof first_word ? sizeof value : sizeof first_word);
      on_watched_store(to, first_word);
    }
  }

  [[gnu::always_inline]] void tick() {
    if (ticking_.load(std::memory_order_relaxed)) [[unlikely]] {
      on_tick();
    }
  }

  template <class Instruction> [[gnu::always_inline]] void between_ticks(Instruction instruction) {
    tick();
    instruction();
    tick();
  }

  template <class T, class Instruction>
  [[gnu::always_inline]] void write(Address to, const T& value, Site site, Instruction instruction) {
    tick();
    admit(to, Bytes{sizeof value}, site);
    if (!wrote_) {
      wrote_ = true;
    }
    instruction();
    after_write(to, value);
    tick();
  }

  /// One that changes nothing counts as a read, so that a thread spinning on a lock is found waiting.
  template <class T, class Instruction, class Result>
  [[gnu::always_inline]] T locked(Address at, Site site, Instruction instruction, Result result) {
    tick();
    admit(at, Bytes{sizeof(T)}, site);
    const T old = instruction();
    if (result(old) != old || watched_.contains(at)) {
      wrote_ = true;
      after_write(at, result(old));
    } else {
      after_read(at, site);
    }
    tick();
    return old;
  }
};

} // namespace aqlsim
