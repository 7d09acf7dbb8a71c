// A scenario: what to set up, and what each thread and kernel does. One scenario runs on every backend.
#pragma once

#include <aqlsim/core/event_port.hpp>
#include <aqlsim/core/hardware_port.hpp>
#include <aqlsim/core/wave_port.hpp>
#include <aqlsim/core/workload.hpp>

#include <functional>
#include <string>
#include <type_traits>
#include <utility>

namespace aqlsim {

/// Threads that run the same body.
struct ThreadGroup {
  std::string name;
  ThreadCount count{1};
  std::function<void(EventPort&)> as_events;
  /// Empty if the body takes only an EventPort.
  std::function<void(HardwarePort&)> on_hardware;
};

using KernelBody = std::function<void(WavePort&)>;

class Scenario {
public:
  explicit Scenario(std::string title = "scenario") : name(std::move(title)) {}

  GpuId add_gpu(GpuSpec spec = {}) { return append<GpuId>(layout.gpus, spec); }
  QueueId add_queue(QueueSpec spec = {}) { return append<QueueId>(layout.queues, spec); }
  BufferId add_buffer(BufferSpec spec = {}) { return append<BufferId>(layout.buffers, std::move(spec)); }
  SignalId add_signal(SignalSpec spec = {}) { return append<SignalId>(layout.signals, std::move(spec)); }

  KernelId add_kernel(std::string kernel_name, KernelBody body) {
    kernels.push_back(std::move(body));
    return append<KernelId>(layout.kernels, KernelSpec{std::move(kernel_name)});
  }

  /// The simulator follows the machine code of `body(auto& port)`, and keeps its writes from the rest of the process. A
  /// hardware backend really runs it many times, and resets only the scenario's objects.
  template <class Body> void add_threads(std::string group, ThreadCount count, const Body& body) {
    ThreadGroup& added = threads.emplace_back(ThreadGroup{std::move(group), count, fresh_each_run(body), {}});
    if constexpr (std::is_invocable_v<Body&, HardwarePort&>) {
      added.on_hardware = fresh_each_run(body);
    }
  }
  template <class Body> void add_thread(std::string thread, const Body& body) {
    add_threads(std::move(thread), ThreadCount{1}, body);
  }

  [[nodiscard]] ThreadCount thread_count() const;
  [[nodiscard]] Bindings simulated_bindings() const { return bindings ? *bindings : model_bindings(layout); }

  std::string name;
  Layout layout;
  /// Where the simulator puts the layout's objects. If empty, it chooses.
  std::optional<Bindings> bindings;
  std::vector<ThreadGroup> threads;
  /// In the order of `layout.kernels`.
  std::vector<KernelBody> kernels;
  /// Set if make_scenario built it, so that a witness can name its origin.
  std::optional<Workload> workload;
  /// Owns the text of Sites that are not literals.
  TextPool texts;

private:
  template <class Id, class Spec> static Id append(std::vector<Spec>& list, Spec spec) {
    list.push_back(std::move(spec));
    return Id{static_cast<std::uint32_t>(list.size() - 1)};
  }

  /// A mutable body starts every run from its original captures.
  template <class Body> static auto fresh_each_run(const Body& body) {
    return [body](auto& port) {
      if constexpr (std::is_invocable_v<const Body&, decltype(port)>) {
        body(port);
      } else {
        Body copy = body;
        copy(port);
      }
    };
  }
};

/// Throws InputError if the scenario is malformed or past a limit.
void require_valid(const Scenario& scenario);

} // namespace aqlsim
