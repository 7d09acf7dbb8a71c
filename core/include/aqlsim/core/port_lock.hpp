#pragma once

#include <aqlsim/core/site.hpp>
#include <aqlsim/core/types.hpp>

namespace aqlsim {

/// A scenario's stand-in for std::lock_guard, on a 32-bit word that starts at zero. Unlike a real mutex, it
/// is part of the scenario, so a hardware backend can steer it and reset it between runs.
template <class Port> class PortLock {
public:
  PortLock(Port& port, Address word, Site site = Site::here()) : port_(&port), word_(word), site_(site) {
    while (port.exchange(word, std::uint32_t{1}, site) != 0) {
      port.pause();
    }
  }
  PortLock(const PortLock&) = delete;
  PortLock& operator=(const PortLock&) = delete;
  /// No fence, as in the weakest real unlock: weakly ordered stores may outlast the lock.
  ~PortLock() { port_->store_release(word_, std::uint32_t{0}, site_); }

private:
  Port* port_;
  Address word_;
  Site site_;
};

} // namespace aqlsim
