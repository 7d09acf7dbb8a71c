#pragma once

#include <aqlsim/core/packet.hpp>

namespace aqlsim::test {

/// The same launch in AMD's extended format, which may wait for one signal by itself.
inline Packet extended(KernelDispatch dispatch, Signal dependency = {}) {
  const Header plain = dispatch.header;
  dispatch.header = make_header(PacketType::vendor, {plain.barrier(), plain.acquire(), plain.release()});
  dispatch.setup = static_cast<std::uint16_t>(static_cast<unsigned>(VendorFormat::extended_dispatch) |
                                              unsigned{dispatch.setup} << 8U);
  dispatch.reserved2 = dependency.handle.value;
  return dispatch;
}

} // namespace aqlsim::test
