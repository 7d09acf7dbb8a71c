// The ring in shared memory through which one recorded process sends entries to the collector.
#pragma once

#include <aqlsim/core/trace.hpp>

#include <sys/mman.h>
#include <sys/socket.h>

#include <atomic>
#include <cstring>

namespace aqlsim::channel {

/// The name of the collector's abstract socket, which answers a connection with the channel's file.
inline constexpr const char* collector_variable = "AQLSIM_COLLECTOR";

/// The comments say what follows an entry's head. Queues are numbered within their process.
enum class Kind : std::uint32_t {
  queue_created,   // trace::QueueCreated
  queue_destroyed, // trace::QueueDestroyed
  kernel_loaded,   // its kernel object as an Address, then its name
  submitted,       // Slot
  rung,            // Slot, the last of its batch
  stuck,           // Slot, with the write index as its id and the packet at the read index
  signal_changed,  // trace::SignalChanged
  copy_submitted,  // Signal of completion, then those that it waits for
  host_waited,     // trace::HostWaited
  signal_seen,     // trace::SignalSeen
  queue_seen,      // trace::QueueSeen
  handler_changed, // trace::HandlerChanged
  faulted,         // text
  gap,             // text
};

struct Head {
  Kind kind;
  /// Of what follows.
  std::uint32_t size;
  NativeThreadId thread;
  std::chrono::nanoseconds time;

  /// Entries start at multiples of eight.
  [[nodiscard]] std::uint64_t entry_size() const { return sizeof(Head) + (size + std::uint64_t{7}) / 8 * 8; }
};

struct Slot {
  std::array<std::uint64_t, 8> words;
  PacketId id;
  PacketId read_index;
  QueueId queue;
};

inline constexpr std::size_t most_live_queues = 1024;

/// Kept here so that they outlive a process that is killed.
struct alignas(64) Indices {
  /// The write index as the program sees it.
  std::atomic<std::uint64_t> reserved;
  PacketId rung_until;
  QueueId queue;
  std::atomic<bool> in_use;
};

/// The start of the file. The ring follows it.
struct Control {
  /// Bytes so far. Only whole entries count.
  alignas(64) std::atomic<std::uint64_t> written;
  alignas(64) std::atomic<std::uint64_t> collected;
  /// The process has shut ROCr down or begun to exit.
  std::atomic<bool> ended;
  /// Entries were dropped, because a POSIX signal's handler made them in the middle of another.
  std::atomic<bool> interrupted;
  std::array<Indices, most_live_queues> indices;
};

inline constexpr std::size_t page_size = 4096;
inline constexpr std::size_t control_size = (sizeof(Control) / page_size + 1) * page_size;
inline constexpr std::size_t ring_size = std::size_t{4} << 20U;
inline constexpr std::size_t file_size = control_size + ring_size;

/// The ring is mapped twice in a row, so no entry wraps.
class Mapping {
public:
  explicit Mapping(int file)
      : base_(static_cast<char*>(mmap(nullptr, mapped_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    constexpr int access = PROT_READ | PROT_WRITE;
    constexpr int flags = MAP_SHARED | MAP_FIXED | MAP_POPULATE;
    usable_ = base_ != MAP_FAILED && mmap(base_, file_size, access, flags, file, 0) != MAP_FAILED &&
              mmap(base_ + file_size, ring_size, access, flags, file, control_size) != MAP_FAILED;
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(base_, mapped_size); }

  [[nodiscard]] bool usable() const { return usable_; }
  [[nodiscard]] Control& control() const { return *reinterpret_cast<Control*>(base_); }
  [[nodiscard]] char* at(std::uint64_t position) const { return base_ + control_size + position % ring_size; }

private:
  static constexpr std::size_t mapped_size = file_size + ring_size;

  char* base_;
  bool usable_;
};

/// One byte with a file descriptor attached, for sendmsg or recvmsg.
class FileMessage {
public:
  explicit FileMessage(int file = -1) {
    *first() = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(first()), &file, sizeof file);
  }
  FileMessage(const FileMessage&) = delete;
  FileMessage& operator=(const FileMessage&) = delete;

  msghdr* get() { return &header_; }
  int file() {
    int attached = -1;
    std::memcpy(&attached, CMSG_DATA(first()), sizeof attached);
    return attached;
  }

private:
  cmsghdr* first() { return reinterpret_cast<cmsghdr*>(control_.data()); }

  char byte_ = 0;
  iovec data_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr header_{.msg_iov = &data_, .msg_iovlen = 1, .msg_control = control_.data(), .msg_controllen = control_.size()};
};

} // namespace aqlsim::channel
