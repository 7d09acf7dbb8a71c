#include "process/worker.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <system_error>
#include <vector>

namespace aqlsim {
namespace {

/// The parent's end of the line.
class WorkerLine {
public:
  WorkerLine(int socket, const std::function<void(std::string_view)>& on_message,
             const std::function<WorkerOrder()>& decide)
      : socket_(context_, socket), on_message_(on_message), decide_(decide) {}

  /// Returns when the worker has closed the line, or is to die.
  void serve() {
    receive();
    tick();
    context_.run();
  }

private:
  void receive() {
    socket_.async_read_some(boost::asio::buffer(message_), [this](boost::system::error_code error, std::size_t size) {
      if (error) {
        context_.stop();
        return;
      }
      on_message_({message_.data(), size});
      receive();
    });
  }

  void tick() {
    timer_.expires_after(std::chrono::milliseconds{20});
    timer_.async_wait([this](boost::system::error_code) {
      switch (decide_()) {
      case WorkerOrder::go_on: break;
      case WorkerOrder::stop: shutdown(socket_.native_handle(), SHUT_WR); break;
      case WorkerOrder::die: context_.stop(); break;
      }
      tick();
    });
  }

  boost::asio::io_context context_{1};
  boost::asio::posix::stream_descriptor socket_;
  boost::asio::steady_timer timer_{context_};
  std::vector<char> message_ = std::vector<char>(ParentLine::longest_message);
  const std::function<void(std::string_view)>& on_message_;
  const std::function<WorkerOrder()>& decide_;
};

} // namespace

void ParentLine::send(std::string_view message) const {
  // If the parent is gone, so is this process in a moment.
  TEMP_FAILURE_RETRY(::send(socket_, message.data(), message.size(), MSG_NOSIGNAL));
}

bool ParentLine::asked_to_stop(std::chrono::milliseconds longest) const {
  pollfd line{socket_, POLLIN, 0};
  return poll(&line, 1, static_cast<int>(longest.count())) > 0;
}

ChildExit run_worker(const std::function<void(ParentLine)>& work,
                     const std::function<void(std::string_view)>& on_message,
                     const std::function<WorkerOrder()>& decide) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open a line to a child process");
  }
  WorkerLine line{ends[0], on_message, decide};
  Child child{[&] {
    setpgid(0, 0); // Ctrl-C is then for the parent alone, and one signal ends all that the worker starts
    work(ParentLine{ends[1]});
  }};
  close(ends[1]);
  line.serve();
  // A process that is already exiting keeps its own status.
  return child.kill();
}

} // namespace aqlsim
