#include "program/simulated_body.hpp"

namespace aqlsim::sim {
namespace {

class SimulatorSink final : public EventSink {
public:
  std::uint64_t perform(const Event& event) override { return x86::perform(event); }
};

template <class Port> struct BodyStart {
  const std::function<void(Port&)>* body;
  const Bindings* bindings;
  WaveIdentity identity;

  static void run(const void* self) {
    const auto& [body, bindings, identity] = *static_cast<const BodyStart*>(self);
    SimulatorSink sink;
    try {
      if constexpr (std::is_same_v<Port, WavePort>) {
        WavePort port{*bindings, sink, identity};
        (*body)(port);
      } else {
        EventPort port{*bindings, sink};
        (*body)(port);
      }
    } catch (const std::exception& error) {
      const std::string requirement = std::string{"no exception is thrown; this one was: "} + error.what();
      sink.perform({.kind = EventKind::fail, .text = requirement.c_str()});
    } catch (...) {
      sink.perform({.kind = EventKind::fail, .text = "no exception is thrown"});
    }
  }

  [[nodiscard]] x86::ThreadCode code() const {
    static_assert(std::has_unique_object_representations_v<BodyStart>);
    const std::span bytes = std::as_bytes(std::span{this, 1});
    return {run, {bytes.begin(), bytes.end()}};
  }
};

} // namespace

x86::ThreadCode code_of(const std::function<void(EventPort&)>& body, const Bindings& bindings) {
  return BodyStart<EventPort>{&body, &bindings}.code();
}

x86::ThreadCode code_of(const KernelBody& body, const Bindings& bindings, WaveIdentity identity) {
  return BodyStart<WavePort>{&body, &bindings, identity}.code();
}

} // namespace aqlsim::sim
