// What rocprof's CSV and JSON files have in common.
#pragma once

#include <aqlsim/core/trace.hpp>

#include <map>

namespace aqlsim::trace {

/// One kernel's run. Zero stands for what the file leaves out.
struct ProfileRow {
  LineNumber line;
  std::uint64_t dispatch = 0;
  std::uint64_t process = 0;
  std::uint64_t thread = 0;
  std::uint64_t agent = 0;
  std::uint64_t queue = 0;
  std::uint64_t submitted = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t private_size = 0;
  std::uint64_t group_size = 0;
  std::array<std::uint64_t, 3> workgroup{1, 1, 1};
  std::array<std::uint64_t, 3> grid{1, 1, 1};
  std::optional<KernelId> kernel;
  /// The file's own number for the kernel.
  std::uint64_t symbol = 0;
};

/// Puts rows in the order of their dispatch ids and turns them into records.
class ProfileRows {
public:
  /// `complete` may fill in a row when it leaves, from what the file has said since.
  explicit ProfileRows(Sink& sink, std::function<void(ProfileRow&)> complete = {});

  KernelId kernel(std::string_view name) { return kernels_.id_of(name, {}, *sink_); }
  void add(const ProfileRow& row);
  /// Ends a process's rows: the next ones have dispatch and queue ids of their own.
  void flush();

private:
  struct ProfiledQueue {
    QueueId id;
    PacketId next;
  };

  void emit_first();

  Sink* sink_;
  std::function<void(ProfileRow&)> complete_;
  KernelTable kernels_;
  /// By dispatch id. Most rows belong at the end, where a tree takes them in constant time and a heap does not.
  std::multimap<std::uint64_t, ProfileRow> rows_;
  std::map<std::array<std::uint64_t, 3>, ProfiledQueue> queues_;
  std::map<std::uint64_t, GpuId> gpus_;
  std::uint32_t queue_count_ = 0;
};

} // namespace aqlsim::trace
