#include "record/collector.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/steady_timer.hpp>

#include <unistd.h>

#include <csignal>
#include <list>
#include <system_error>

namespace aqlsim {
namespace {

using LocalStream = boost::asio::local::stream_protocol;

class Collector {
public:
  Collector(Recording& recording, const std::function<void(const std::string&)>& launch,
            const std::atomic<bool>* cancel)
      : recording_(recording), cancel_(cancel), program_([&, name = acceptor_.local_endpoint().path().substr(1)] {
          close(acceptor_.native_handle());
          launch(name);
        }) {}

  void run() {
    accept();
    tick(period);
    context_.run();
    recording_.summary.exit = program_.kill();
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds period{5};
  static constexpr std::chrono::seconds grace{2};

  struct Connection {
    Connection(LocalStream::socket connected, Recording& recording, ProcessId id, int file)
        : socket(std::move(connected)), process(recording, id, file) {}

    LocalStream::socket socket;
    RecordedProcess process;
    bool closed = false;
  };

  void accept() {
    acceptor_.async_accept([this](boost::system::error_code error, LocalStream::socket socket) {
      if (error) {
        throw std::system_error(error.value(), std::generic_category(), "cannot take a recorded process's connection");
      }
      ucred peer{};
      socklen_t size = sizeof peer;
      // An abstract socket has no permissions of its own.
      if (getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
          (peer.uid == geteuid() || peer.uid == 0)) {
        open_channel(std::move(socket), ProcessId{static_cast<std::uint32_t>(peer.pid)});
      }
      accept();
    });
  }

  void open_channel(LocalStream::socket socket, ProcessId id) {
    const int file = memfd_create("aqlsim-recording", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, channel::file_size) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot create memory to share with the program");
    }
    Connection& connection = connections_.emplace_back(std::move(socket), recording_, id, file);
    sendmsg(connection.socket.native_handle(), channel::FileMessage{file}.get(), MSG_NOSIGNAL);
    close(file);
    // The recorder sends nothing, so the socket becomes readable when its process is gone.
    connection.socket.async_wait(LocalStream::socket::wait_read,
                                 [&connection](boost::system::error_code) { connection.closed = true; });
  }

  void tick(Clock::duration delay) {
    timer_.expires_after(delay);
    timer_.async_wait([this](boost::system::error_code) {
      obey_cancel();
      const std::optional<ChildExit> exit = program_.ended();
      bool busy = false;
      for (Connection& connection : connections_) {
        busy |= connection.process.collect();
      }
      retire_closed(exit);
      if (exit && connections_.empty()) {
        context_.stop();
      }
      tick(busy ? Clock::duration{} : period);
    });
  }

  void retire_closed(std::optional<ChildExit> exit) {
    connections_.remove_if([&](Connection& connection) {
      // Only the program's own status shows whether it left through _exit, which tells the recorder nothing.
      const bool is_program = connection.process.id().value == static_cast<std::uint32_t>(program_.pid());
      if (!connection.closed || (is_program && !exit)) {
        return false;
      }
      connection.process.finish(is_program && !exit->by_signal);
      return true;
    });
  }

  void obey_cancel() {
    if (!cancelled_at_ && cancel_ != nullptr && *cancel_) {
      cancelled_at_ = Clock::now();
      signal_all(SIGTERM);
    }
    if (cancelled_at_ && Clock::now() - *cancelled_at_ > grace) {
      signal_all(SIGKILL);
    }
  }

  /// A launcher may not pass a signal on. An open connection shows that its process id is still that process's.
  void signal_all(int number) {
    program_.send_signal(number);
    for (const Connection& connection : connections_) {
      const auto process = static_cast<pid_t>(connection.process.id().value);
      if (!connection.closed && process > 0 && process != program_.pid()) {
        kill(process, number);
      }
    }
  }

  Recording& recording_;
  const std::atomic<bool>* cancel_;
  std::optional<Clock::time_point> cancelled_at_;
  boost::asio::io_context context_{1};
  /// Given no name, the kernel picks an unused abstract one.
  LocalStream::acceptor acceptor_{context_, LocalStream::endpoint{}};
  boost::asio::steady_timer timer_{context_};
  std::list<Connection> connections_;
  Child program_;
};

} // namespace

void collect_recording(Recording& recording, const std::function<void(const std::string& socket)>& launch,
                       const std::atomic<bool>* cancel) {
  Collector{recording, launch, cancel}.run();
}

} // namespace aqlsim
