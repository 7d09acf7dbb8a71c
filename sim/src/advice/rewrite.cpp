#include "advice/rewrite.hpp"

#include <aqlsim/exec/x86/runtime.hpp>

#include <algorithm>

namespace aqlsim {
namespace fencing {
namespace {

struct Rewrite {
  explicit Rewrite(const Scenario& scenario)
      : layout(scenario.layout), regions(layout, scenario.simulated_bindings()) {}

  Layout layout;
  RegionMap regions;
  /// What is added at one point stands in the order in which it must run.
  std::vector<FenceChange> changes;
  Coverage* coverage = nullptr;
  TextPool texts;
};

/// Stores go out before loads come in: a release precedes an acquire, and an mfence a read-back.
int turn_of(const FenceChange& change) { return change.event == EventKind::load || change.event == EventKind::acquire; }

bool writes_memory(const Event& event) { return is_store(event.kind) || is_locked(event.kind); }

Header header_in(const Event& event) { return Header{static_cast<std::uint16_t>(event.value)}; }

bool stores_valid_header(const Event& event, const Region& region) {
  return writes_memory(event) && event.kind != EventKind::fetch_add && region.kind == RegionKind::ring &&
         (event.address - region.base).value % packet_size.value == 0 && event.width >= sizeof(Header) &&
         header_in(event).published();
}

/// `region` is what the event accesses, or null.
Instruction instruction_of(const Event& event, const Region* region) {
  Instruction instruction{.site = event.site, .kind = event.kind, .scope = event.scope};
  if (region != nullptr) {
    instruction.region = region->kind;
    instruction.object = event.site.line == 0 ? std::optional{region->object} : std::nullopt;
    instruction.publishes = stores_valid_header(event, *region);
  }
  return instruction;
}

void widen_packet(Event& store, const FenceChange& change) {
  const Header header = header_in(store);
  HeaderOptions options{header.barrier(), header.acquire(), header.release()};
  const Header before = make_header(header.type(), options);
  FenceScope& scope = change.kind == ChangeKind::packet_acquire ? options.acquire : options.release;
  scope = std::max(scope, change.scope == Scope::system ? FenceScope::system : FenceScope::agent);
  store.value ^= static_cast<std::uint64_t>(before.bits ^ make_header(header.type(), options).bits);
}

/// Part of the simulated thread that runs the body.
class Rewriter final : public EventSink {
public:
  Rewriter(const Rewrite& rewrite, EventSource& simulator, Runner runner, bool in_kernel)
      : rewrite_(&rewrite), simulator_(&simulator), runner_(runner), now_{.in_kernel = in_kernel} {}

  std::uint64_t perform(const Event& event) override {
    if (event.kind == EventKind::fail || (last_load_ && event == last_load_->event)) {
      report_value_judged();
    }
    if (event.kind == EventKind::observe || event.kind == EventKind::size_kernargs || event.kind == EventKind::fail) {
      return simulator_->perform(event);
    }
    const Region* region = is_access(event.kind) ? rewrite_->regions.find(event.address) : nullptr;
    const Point point{instruction_of(event, region), last_access_};
    if (!event.same_instruction) {
      arrive(point, event);
    }
    const std::uint64_t result = perform_changed(point, event);
    remember(event, region);
    if (!event.same_instruction && !is_fence(event.kind)) {
      last_access_ = point.at;
      last_load_ = event.kind == EventKind::load ? std::optional{Load{point, event}} : std::nullopt;
    }
    return result;
  }

  void end_kernel() { arrive({std::nullopt, last_access_}, {}); }

private:
  struct Visits {
    std::uint32_t count = 0;
    std::uint32_t stores_at_last = 0;
  };

  struct Load {
    Point point;
    Event event;
  };

  void arrive(const Point& point, const Event& event) {
    if (rewrite_->coverage != nullptr) {
      report(point, event);
    }
    for (const FenceChange& change : rewrite_->changes) {
      if (change.kind != ChangeKind::add || change.at != point.at || change.after != point.after) {
        continue;
      }
      const Site site = point.at ? event.site : point.after.value_or(Instruction{}).site;
      if (change.event != EventKind::load) {
        simulator_->perform({.kind = change.event, .scope = change.scope, .site = site});
      } else if (now_.device_store) {
        simulator_->perform({.kind = EventKind::load, .width = 1, .address = read_back_, .site = site});
      }
    }
  }

  void report(const Point& point, const Event& event) {
    PointContext context = now_;
    if (point.at && point.at->publishes) {
      context.acquire = header_in(event).acquire();
      context.release = header_in(event).release();
    }
    if (const std::size_t index = visit(point, context); index < limits::advice_places) {
      if (Visits& visits = visits_[index]; visits.count == 0 || visits.stores_at_last != stores_) {
        visits = {visits.count + 1, stores_};
        x86::outside([=, coverage = rewrite_->coverage, runner = runner_, count = visits.count] {
          return coverage->count(index, runner, count), 0U;
        });
      }
    }
  }

  /// A body's writes stay in its simulated thread, so the coverage is kept by the real one.
  std::size_t visit(const Point& point, const PointContext& context) {
    return x86::outside(
        [=, coverage = rewrite_->coverage] { return coverage->visit(point, context).value_or(limits::advice_places); });
  }

  void report_value_judged() {
    if (rewrite_->coverage != nullptr && last_load_) {
      visit(last_load_->point, {.in_kernel = now_.in_kernel, .value_judged = true});
    }
  }

  std::uint64_t perform_changed(const Point& point, Event event) {
    bool dropped = false;
    for (const FenceChange& change : rewrite_->changes) {
      if (change.kind == ChangeKind::add || change.at != point.at ||
          (is_told_by_predecessor(*point.at) && change.after != point.after)) {
        continue;
      }
      if (change.kind == ChangeKind::remove) {
        dropped = true;
      } else if (change.kind != ChangeKind::replace) {
        widen_packet(event, change);
      } else if (is_fence(event.kind)) {
        simulator_->perform({.kind = change.event, .scope = change.scope, .site = event.site});
        dropped = true;
      } else {
        event.scope = change.scope;
      }
    }
    return dropped ? 0 : simulator_->perform(event);
  }

  void remember(const Event& event, const Region* region) {
    if (is_store(event.kind)) {
      ++stores_;
      now_.unfenced_store = now_.undrained_store = true;
    } else if (event.kind == EventKind::mfence || is_locked(event.kind)) {
      now_.unfenced_store = now_.undrained_store = false;
    } else if (event.kind == EventKind::sfence) {
      now_.unfenced_store = false;
    }
    if (writes_memory(event) && region != nullptr && region->home) {
      // Of a published slot, only the header may be read.
      const std::uint64_t in_slot = (event.address - region->base).value % packet_size.value;
      read_back_ = Address{event.address.value - (region->kind == RegionKind::ring ? in_slot : 0)};
      now_.device_store = true;
    }
  }

  const Rewrite* rewrite_;
  EventSource* simulator_;
  Runner runner_;
  PointContext now_;
  std::optional<Instruction> last_access_;
  /// Set if that access was a load.
  std::optional<Load> last_load_;
  Address read_back_;
  std::uint32_t stores_ = 0;
  std::array<Visits, limits::advice_places> visits_{};
};

class FenceDropper final : public EventSink {
public:
  explicit FenceDropper(EventSource& simulator) : simulator_(&simulator) {}

  std::uint64_t perform(const Event& event) override { return is_fence(event.kind) ? 0 : simulator_->perform(event); }
  static void end_kernel() {}

private:
  EventSource* simulator_;
};

/// `make_sink(simulator, runner, in_kernel)` gives the sink through which one run of a body goes.
template <class MakeSink> Scenario wrapping_bodies(Scenario scenario, const MakeSink& make_sink) {
  std::size_t bodies = 0;
  for (ThreadGroup& group : scenario.threads) {
    const Runner runner{.body = bodies++, .copies = group.count};
    group.on_hardware = nullptr;
    group.as_events = [=, body = std::move(group.as_events)](EventPort& simulator) {
      auto sink = make_sink(simulator, runner, false);
      EventPort port{simulator.bindings(), sink};
      const x86::Diversion machine_code{sink};
      body(port);
    };
  }
  for (KernelBody& kernel : scenario.kernels) {
    kernel = [make_sink, index = bodies++, body = std::move(kernel)](WavePort& simulator) {
      const WaveIdentity identity{simulator.workgroup(), simulator.wavefront(), simulator.kernargs()};
      auto sink = make_sink(simulator, Runner{index, identity}, true);
      WavePort port{simulator.bindings(), sink, identity};
      body(port);
      sink.end_kernel();
    };
  }
  scenario.workload.reset();
  return scenario;
}

} // namespace

Scenario rewritten(const Scenario& scenario, std::span<const FenceChange> changes, Coverage* coverage) {
  const auto rewrite = std::make_shared<Rewrite>(scenario);
  rewrite->changes.assign(changes.begin(), changes.end());
  rewrite->coverage = coverage;
  std::ranges::stable_sort(rewrite->changes, {}, turn_of);
  for (FenceChange& change : rewrite->changes) {
    keep_text(change.at, rewrite->texts);
    keep_text(change.after, rewrite->texts);
  }
  return wrapping_bodies(scenario, [rewrite](EventSource& simulator, Runner runner, bool in_kernel) {
    return Rewriter{*rewrite, simulator, runner, in_kernel};
  });
}

} // namespace fencing

Scenario with_changes(const Scenario& scenario, std::span<const FenceChange> changes) {
  return fencing::rewritten(scenario, changes, nullptr);
}

Scenario without_fences(const Scenario& scenario) {
  return fencing::wrapping_bodies(
      scenario, [](EventSource& simulator, fencing::Runner, bool) { return fencing::FenceDropper{simulator}; });
}

} // namespace aqlsim
