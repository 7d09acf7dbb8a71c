#include "program/thread_bodies.hpp"

#include "program/simulated_body.hpp"

#include <aqlsim/exec/debug_file.hpp>
#include <aqlsim/sim/check.hpp>

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

// A host thread has the same area in every copy of the graph, since what they learn names addresses in it.
constexpr std::uint32_t first_thread_area = 1;
constexpr std::uint32_t first_group_area = first_thread_area + limits::threads.value;
constexpr std::uint32_t first_wave_area = first_group_area + limits::threads.value;

x86::LineMask objects_in(const RegionMap& map, Address line) {
  const std::span<const Region> regions = map.regions();
  const Address end = line + Bytes{x86::line_size};
  x86::LineMask bytes = 0;
  for (auto region = std::ranges::upper_bound(regions, line, {}, &Region::end);
       region != regions.end() && region->base < end; ++region) {
    const auto offset_of = [&](Address at) {
      return static_cast<std::uint32_t>((std::clamp(at, line, end) - line).value);
    };
    bytes |= x86::low_bytes(offset_of(region->end())) & ~x86::low_bytes(offset_of(region->base));
  }
  return bytes;
}

std::string name_of(const x86::SharedWord& word, std::size_t number) {
  if (word.address == x86::ThreadGraph::unchanging_word) {
    return "memory that no other thread writes";
  }
  const std::string variable = variable_at(word.cause);
  return !variable.empty() ? variable : fmt::format("shared word {}", number);
}

} // namespace

ThreadBodies::ThreadBodies(const Scenario& scenario, const Bindings& at, Options options)
    : title(scenario.name), layout(std::shared_ptr<void>{}, &scenario.layout), scenario_(&scenario), options_(options),
      objects_(std::make_shared<const Objects>(Objects{at, RegionMap{scenario.layout, at}})) {
  bindings = {objects_, &objects_->bindings};
  for (const ThreadGroup& group : scenario.threads) {
    add_group(group.name, group.count, code_of(group.as_events, objects_->bindings));
  }
}

ThreadBodies::ThreadBodies(const Witness& witness)
    : title(witness.scenario), layout(std::shared_ptr<void>{}, &witness.layout),
      bindings(std::shared_ptr<void>{}, &witness.bindings), scripted(true), witness_(&witness) {
  for (const Script& script : std::span{witness.scripts}.first(witness.host_threads.value)) {
    groups.push_back({script.thread, ThreadCount{1}, {&script}});
  }
}

ThreadBodies::~ThreadBodies() = default;

x86::ThreadGraph& ThreadBodies::graph() const {
  if (!graph_) {
    const RegionMap& regions = objects_->regions;
    // Only a doorbell's highest value counts.
    const auto rings = [&regions](const Event& event) {
      return event.width == 8 && regions.find(event.address, RegionKind::doorbell) != nullptr;
    };
    graph_ = std::make_unique<x86::ThreadGraph>(
        x86::GraphOptions{.watch = [&regions](Address line) { return objects_in(regions, line); },
                          .is_idempotent = rings,
                          .merges = options_.merges,
                          .patient = options_.patient,
                          .most_events = limits::events_per_thread,
                          .most_rounds = limits::spin_rounds});
  }
  return *graph_;
}

void ThreadBodies::add_group(std::string name, ThreadCount count, x86::ThreadCode code) {
  code.area = {first_thread_area + host_threads().value};
  code.may_loop_with_writes = true;
  groups.push_back({std::move(name), count, {.code = std::move(code)}});
}

void ThreadBodies::take_in_lessons() {
  ++restarts_;
  const std::vector<x86::ThreadCode> children = graph().children();
  for (std::size_t known = groups.size() - scenario_->threads.size(); known < children.size(); ++known) {
    if (host_threads() == limits::threads) {
      throw Undecided(fmt::format("a run has more than the limit of {} threads", limits::threads.value));
    }
    add_group(fmt::format("started thread {}", known), ThreadCount{1}, children[known]);
  }
  take_in_shared_memory();
}

void ThreadBodies::take_in_shared_memory() {
  const std::span<const x86::SharedWord> words = graph().shared_words();
  if (words.size() == shared_words_.size()) {
    return;
  }
  if (words.size() > limits::shared_words) {
    throw Undecided(
        fmt::format("threads share more than {} words outside the scenario's objects", limits::shared_words));
  }
  const auto wider = std::make_shared<Layout>(*layout);
  const auto placed = std::make_shared<Bindings>(*bindings);
  for (std::size_t number = shared_words_.size(); number < words.size(); ++number) {
    wider->buffers.push_back(
        {.name = name_of(words[number], number), .size = Bytes{8}, .initial = {words[number].initial}});
  }
  const Bindings model = model_bindings(*wider);
  for (const x86::SharedWord& word : words.subspan(shared_words_.size())) {
    shared_words_[word.address] = placed->buffers.emplace_back(model.buffers[placed->buffers.size()]);
  }
  outdated_ = {std::exchange(layout, wider), std::exchange(bindings, placed)};
}

void ThreadBodies::try_harder(bool hangs) {
  if (graph_) {
    graph_->try_harder(hangs);
  }
}

std::unique_ptr<ThreadBodies> ThreadBodies::copy() const {
  auto made = std::make_unique<ThreadBodies>(*scenario_, objects_->bindings, options_);
  made->learn_from(*this);
  made->take_in_lessons();
  return made;
}

bool ThreadBodies::learn_from(const ThreadBodies& other) { return other.graph_ && graph().learn_from(*other.graph_); }

ThreadCount ThreadBodies::host_threads() const {
  ThreadCount count;
  for (const Group& group : groups) {
    count.value += group.count.value;
  }
  return count;
}

Body ThreadBodies::body_of(const Group& group, std::uint32_t member) const {
  Body body = group.body;
  body.code.has_copies = group.count.value > 1 && !(graph_ && graph_->copies_differ());
  body.code.area.number += body.code.has_copies ? first_group_area - first_thread_area : member;
  return body;
}

Body ThreadBodies::wave_body(KernelId kernel, WaveIdentity identity, std::size_t ordinal) const {
  if (!scripted) {
    Body body{.code = code_of(scenario_->kernels[kernel.value], objects_->bindings, identity), .is_kernel = true};
    const x86::ThreadArea fresh{first_wave_area + static_cast<std::uint32_t>(wave_areas_.size())};
    body.code.area = wave_areas_.try_emplace({kernel, identity}, fresh).first->second;
    // Two dispatches may run the same wavefront at once.
    body.code.has_copies = true;
    return body;
  }
  if (witness_->host_threads.value + ordinal >= witness_->scripts.size()) {
    throw Undecided(fmt::format("the witness has no script for wavefront {}", ordinal));
  }
  return {&witness_->scripts[witness_->host_threads.value + ordinal]};
}

Leg ThreadBodies::start(const Body& body, const Tick& tick) const {
  return leg_of(graph().start(body.code, tick), body.is_kernel);
}

Leg ThreadBodies::follow(x86::NodeId from, std::uint64_t value, bool is_kernel, const Tick& tick) const {
  return leg_of(graph().follow(from, value, tick), is_kernel);
}

Leg ThreadBodies::leg_of(const x86::Stretch& stretch, bool is_kernel) const {
  Leg leg;
  const auto end_at = [&](const x86::Emitted& emitted, const char* obstacle) {
    leg.obstacle = obstacle;
    leg.obstacle_site = site_of(emitted);
    return std::move(leg);
  };
  leg.events.reserve(stretch.events.size());
  for (const x86::Emitted& emitted : stretch.events) {
    Event event = emitted.event;
    if (emitted.place != x86::CodePlace{}) {
      // A kernel's body is C++ that runs on the CPU, whose own fences say nothing about the GPU.
      if (is_kernel && is_fence(event.kind)) {
        continue;
      }
      if (is_kernel && event.kind != EventKind::fail && event.kind != EventKind::wait) {
        return end_at(emitted, "a kernel that reads a clock, or shares memory other than through its port");
      }
      event.site = site_of(emitted);
    }
    if (const auto shared = shared_words_.find(Address{event.address.value & ~std::uint64_t{7}});
        shared != shared_words_.end()) {
      event.address = shared->second + (event.address - shared->first);
    }
    leg.events.push_back(event);
  }
  leg.to = stretch.to;
  return stretch.obstacle != nullptr ? end_at(stretch.end, stretch.obstacle) : std::move(leg);
}

Site ThreadBodies::site_of(const x86::Emitted& emitted) const {
  return emitted.place == x86::CodePlace{} ? emitted.event.site : graph_->runtime().site_of(emitted.place);
}

std::vector<std::string> ThreadBodies::sites_of(std::span<const x86::Emitted> events) const {
  std::set<std::string> sites;
  for (const x86::Emitted& event : events) {
    sites.insert(to_string(site_of(event)));
  }
  return {sites.begin(), sites.end()};
}

std::vector<std::string> ThreadBodies::endless_loops() const {
  return graph_ ? sites_of(graph_->endless_loops()) : std::vector<std::string>{};
}

std::vector<std::string> ThreadBodies::assumptions() const {
  std::vector<std::string> clauses;
  if (!graph_) {
    return clauses;
  }
  for (const std::string& loop : sites_of(graph_->writing_loops())) {
    clauses.push_back(fmt::format("the loop at {}, which writes in each round, comes to an end", loop));
  }
  const x86::Runtime& runtime = graph_->runtime();
  bool frees_what_others_see = false;
  for (const x86::Simplification simplification : runtime.simplifications) {
    switch (simplification) {
    case x86::Simplification::no_spurious_wakes:
      clauses.emplace_back("a thread that waits on a condition variable or a futex does not wake without cause");
      break;
    case x86::Simplification::clock_jumps:
      clauses.emplace_back("between two readings of a clock either no time passes, or every timeout does");
      break;
    case x86::Simplification::clock_stopped:
      clauses.push_back(fmt::format("no thread meets more than {} timeouts", runtime.most_clock_jumps));
      break;
    case x86::Simplification::own_block_freed:
      frees_what_others_see = std::ranges::any_of(
          shared_words_, [](const auto& word) { return x86::ThreadArea::holding(word.first).has_value(); });
      break;
    case x86::Simplification::other_block_freed: break;
    }
  }
  if (frees_what_others_see || runtime.simplifications.contains(x86::Simplification::other_block_freed)) {
    clauses.emplace_back("no thread uses memory that has been freed");
  }
  const auto runs_as_one = [this](const Group& group) { return body_of(group, 0).code.has_copies; };
  if (!shared_words_.empty() && std::ranges::any_of(groups, runs_as_one)) {
    clauses.emplace_back("copies of one body do not tell each other apart by a hash of a stack or heap address");
  }
  return clauses;
}

} // namespace aqlsim::sim
