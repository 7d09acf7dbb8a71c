#include "x86/graph_builder.hpp"

#include <fmt/core.h>

namespace aqlsim::x86 {

ThreadGraph::Builder::Builder(GraphOptions with) : options(std::move(with)) { clear(); }

void ThreadGraph::Builder::clear() {
  nodes_.assign(1, {});
  starts_.clear();
  peers_.clear();
  loops_.clear();
  endless_loops.clear();
  writing_loops.clear();
  live_.forget_ignored();
  node_bytes_ = {};
  events_gone_back = 0;
  has_new_repeat_ = has_set_thread_aside_ = false;
  runtime.simplifications.clear();
  memory_.set_watch([this](Address line) { return options.watch(line) | sharing.shared_in(line); });
}

void ThreadGraph::Builder::restart_from_nothing() {
  clear();
  throw Restart{};
}

NodeId ThreadGraph::Builder::add(Node made) {
  node_bytes_.value += sizeof made + made.state.capacity() * sizeof(Snapshot::value_type);
  nodes_.push_back(std::move(made));
  return NodeId{static_cast<std::uint32_t>(nodes_.size() - 1)};
}

const Stretch& ThreadGraph::Builder::start(const ThreadCode& code, const Tick& tick) {
  const ThreadArea area = code.area;
  if (area.number >= ThreadArea::count) {
    throw Unavailable(fmt::format("there are more than about {} different wavefronts", ThreadArea::count));
  }
  if (!starts_.contains(area.number)) {
    Executor& executor = runtime.executor;
    runtime.start(area, code.function, code.argument);
    const Sharing::User user{area, code.has_copies, code.may_loop_with_writes};
    starts_[area.number] =
        add({user, live_.point_at(user, executor.place(), executor.stack_pointer()), memory_.save()});
  }
  return follow(starts_[area.number], 0, tick);
}

const Stretch& ThreadGraph::Builder::follow(NodeId from, std::uint64_t value, const Tick& tick) {
  std::vector<Edge>& edges = node(from).edges;
  auto edge = std::ranges::find(edges, value, &Edge::value);
  if (edge == edges.end()) {
    edge = edges.insert(edges.end(), explore(from, value, tick));
    node_bytes_.value += sizeof(Edge) + edge->stretch.events.capacity() * sizeof(Emitted);
    restart_if_wrong();
  }
  if (!edge->placed) {
    edge->stretch.to = edge->arrival != NodeId{} ? place(edge->arrival) : NodeId{};
    edge->placed = true;
    const std::uint32_t events = node(edge->arrival).events_before;
    events_gone_back += events - std::min(events, node(edge->stretch.to).events_before);
  }
  return edge->stretch;
}

void ThreadGraph::Builder::restart_if_wrong() {
  if (sharing.take_news() || has_new_repeat_ || (live_.ignores_live_cells() && !loops_.empty())) {
    restart_from_nothing();
  }
  if (live_.ignores_live_cells()) {
    // Only merges were wrong, so what the code does need not be run again.
    for (Node& each : nodes_) {
      for (Edge& edge : each.edges) {
        edge.placed = false;
      }
    }
    peers_.clear();
    writing_loops.clear();
    live_.forget_ignored();
    throw Restart{};
  }
}

void ThreadGraph::Builder::try_harder(bool hangs) {
  if (has_set_thread_aside_) {
    options.patient = true;
    restart_from_nothing();
  }
  if (hangs && runtime.simplifications.contains(Simplification::clock_stopped)) {
    if (std::exchange(runtime.most_clock_jumps, highest_clock_jumps) == highest_clock_jumps) {
      throw Unavailable(
          fmt::format("a run hangs after {} timeouts of one thread, and more might end it", highest_clock_jumps));
    }
    restart_from_nothing();
  }
}

Bytes ThreadGraph::Builder::footprint() const {
  return Bytes{node_bytes_.value + live_.footprint().value + memory_.footprint().value};
}

ThreadGraph::ThreadGraph(GraphOptions options) : builder_(std::make_unique<Builder>(std::move(options))) {}
ThreadGraph::~ThreadGraph() = default;

const Stretch& ThreadGraph::start(const ThreadCode& code, const Tick& tick) { return builder_->start(code, tick); }
const Stretch& ThreadGraph::follow(NodeId from, std::uint64_t value, const Tick& tick) {
  return builder_->follow(from, value, tick);
}
void ThreadGraph::try_harder(bool hangs) { builder_->try_harder(hangs); }

bool ThreadGraph::learn_from(const ThreadGraph& other) {
  Sharing& sharing = builder_->sharing;
  for (const SharedWord& word : other.shared_words()) {
    sharing.share(word);
  }
  for (const Address child : other.builder_->sharing.children()) {
    sharing.add_child(child);
  }
  sharing.tell_copies_apart(other.copies_differ());
  builder_->options.patient = builder_->options.patient || other.builder_->options.patient;
  builder_->runtime.most_clock_jumps = std::max(runtime().most_clock_jumps, other.runtime().most_clock_jumps);
  const bool learned = sharing.take_news();
  if (learned) {
    builder_->clear();
  }
  return learned;
}

std::span<const SharedWord> ThreadGraph::shared_words() const { return builder_->sharing.words(); }
bool ThreadGraph::copies_differ() const { return builder_->sharing.copies_differ(); }
bool ThreadGraph::depends_on_limits() const { return builder_->depends_on_limits; }
std::uint64_t ThreadGraph::longest_cycle() const { return builder_->events_gone_back; }
std::span<const Emitted> ThreadGraph::writing_loops() const { return builder_->writing_loops; }

std::vector<ThreadCode> ThreadGraph::children() const {
  std::vector<ThreadCode> codes;
  for (const Address& place : builder_->sharing.children()) {
    const std::span bytes = std::as_bytes(std::span{&place, 1});
    codes.push_back({Runtime::run_child, {bytes.begin(), bytes.end()}});
  }
  return codes;
}

std::span<const Emitted> ThreadGraph::endless_loops() const { return builder_->endless_loops; }
const Runtime& ThreadGraph::runtime() const { return builder_->runtime; }
Bytes ThreadGraph::footprint() const { return builder_->footprint(); }

} // namespace aqlsim::x86
