// Who runs on a machine: a scenario's code, or a witness's scripts.
#pragma once

#include "memory/undecided.hpp"

#include <aqlsim/core/region_map.hpp>
#include <aqlsim/core/scenario.hpp>
#include <aqlsim/core/witness.hpp>
#include <aqlsim/exec/x86/thread_graph.hpp>

#include <map>

namespace aqlsim::sim {

using x86::Tick;

/// A script if it has one, and otherwise machine code.
struct Body {
  const Script* script = nullptr;
  x86::ThreadCode code;
  bool is_kernel = false;
};

/// What a thread does from one value to the next, in the model's addresses.
struct Leg {
  std::vector<Event> events;
  /// If not null, the model lacks what comes after the events, which is at `obstacle_site`.
  const char* obstacle = nullptr;
  Site obstacle_site;
  /// Where the last event yields its value. Zero if the thread ends.
  x86::NodeId to;
};

/// It refers to the scenario or witness that it was made from. Machines that share it share the graph of its code, and
/// must be on one thread.
class ThreadBodies {
public:
  struct Group {
    std::string name;
    ThreadCount count;
    Body body;
  };
  /// As in x86::GraphOptions.
  struct Options {
    bool merges = true;
    bool patient = false;
  };

  ThreadBodies(const Scenario& scenario, const Bindings& at, Options options);
  explicit ThreadBodies(const Witness& witness);
  ThreadBodies(const ThreadBodies&) = delete;
  ThreadBodies& operator=(const ThreadBodies&) = delete;
  ~ThreadBodies();

  /// Calls `work` until it learns nothing about the code that makes its machines void. It must make new ones each time.
  /// Throws Undecided if the code cannot be followed in this process.
  template <class Work> auto until_settled(const Work& work) {
    while (true) {
      try {
        return work();
      } catch (const x86::Restart&) {
        take_in_lessons();
      } catch (const Unavailable& error) {
        throw Undecided(std::string{"the threads' code cannot be followed: "} + error.what());
      }
    }
  }
  [[nodiscard]] std::size_t restarts() const { return restarts_; }
  /// Before a finding is reported. Throws x86::Restart if it may come only from a limit.
  void try_harder(bool hangs);

  /// For another thread.
  [[nodiscard]] std::unique_ptr<ThreadBodies> copy() const;
  /// Returns whether the copy knew of more that threads share.
  bool learn_from(const ThreadBodies& other);

  [[nodiscard]] ThreadCount host_threads() const;
  [[nodiscard]] Body body_of(const Group& group, std::uint32_t member) const;
  /// `ordinal` counts wavefronts in order of launch.
  [[nodiscard]] Body wave_body(KernelId kernel, WaveIdentity identity, std::size_t ordinal) const;

  /// For machine code. These throw x86::Restart.
  [[nodiscard]] Leg start(const Body& body, const Tick& tick) const;
  [[nodiscard]] Leg follow(x86::NodeId from, std::uint64_t value, bool is_kernel, const Tick& tick) const;

  /// What a clean verdict rests on.
  [[nodiscard]] std::vector<std::string> endless_loops() const;
  [[nodiscard]] std::vector<std::string> assumptions() const;
  [[nodiscard]] std::uint64_t longest_cycle() const { return graph_ ? graph_->longest_cycle() : 0; }
  [[nodiscard]] bool has_writing_loops() const { return graph_ && !graph_->writing_loops().empty(); }
  [[nodiscard]] bool depends_on_limits() const { return graph_ && graph_->depends_on_limits(); }
  [[nodiscard]] Bytes footprint() const { return graph_ ? graph_->footprint() : Bytes{}; }

  std::string title;
  /// The scenario's objects, and after its buffers one for each word of other memory that threads share.
  std::shared_ptr<const Layout> layout;
  std::shared_ptr<const Bindings> bindings;
  /// The scenario's, and then one for each thread that a thread starts.
  std::vector<Group> groups;
  /// Whether a wavefront's body depends on its ordinal, and loops are already unrolled.
  const bool scripted = false;

private:
  /// The scenario's objects as its code sees them.
  struct Objects {
    Bindings bindings;
    RegionMap regions;
  };

  x86::ThreadGraph& graph() const;
  void take_in_lessons();
  void take_in_shared_memory();
  void add_group(std::string name, ThreadCount count, x86::ThreadCode code);
  [[nodiscard]] std::vector<std::string> sites_of(std::span<const x86::Emitted> events) const;
  [[nodiscard]] Leg leg_of(const x86::Stretch& stretch, bool is_kernel) const;
  [[nodiscard]] Site site_of(const x86::Emitted& emitted) const;

  const Scenario* scenario_ = nullptr;
  const Witness* witness_ = nullptr;
  Options options_;
  std::shared_ptr<const Objects> objects_;
  /// Made on first use, so that a failure is a reason and not an error.
  mutable std::unique_ptr<x86::ThreadGraph> graph_;
  mutable std::map<std::pair<KernelId, WaveIdentity>, x86::ThreadArea> wave_areas_;
  /// Where the model has each shared word. Real addresses would differ from one process to the next.
  std::map<Address, Address> shared_words_;
  /// Machines that are void may still refer to these.
  std::vector<std::shared_ptr<const void>> outdated_;
  std::size_t restarts_ = 0;
};

} // namespace aqlsim::sim
