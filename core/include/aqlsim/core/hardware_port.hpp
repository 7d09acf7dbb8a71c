#pragma once

#include <aqlsim/core/bindings.hpp>
#include <aqlsim/core/native_port.hpp>

namespace aqlsim {

/// The port that a scenario's threads get on hardware.
class HardwarePort : public BoundPort, public NativePort {
public:
  using BoundPort::BoundPort;

  void require(bool holds, const char* what, Site site = Site::here()) {
    if (!holds && failed_ == nullptr) {
      failed_ = what;
      failed_at_ = site;
    }
  }
  static void observe(std::uint64_t, Site = {}) {}

private:
  const char* failed_ = nullptr;
  Site failed_at_;
};

} // namespace aqlsim
