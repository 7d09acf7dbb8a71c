#include "process/supervised_job.hpp"

#include <aqlsim/core/error.hpp>

#include <unistd.h>

#include <csignal>
#include <mutex>
#include <thread>

namespace aqlsim {
namespace {

class SupervisedJob final : public DeviceRun {
public:
  SupervisedJob(ParentLine parent, const RunOptions& options) : parent_(parent), options_(options) {
    options_.cancel = &cancel_;
  }

  [[nodiscard]] const RunOptions& options() const override { return options_; }

  void watch(std::span<const Queue> queues) override {
    const std::lock_guard lock{mutex_};
    queues_.assign(queues.begin(), queues.end());
    queues_.resize(std::min(queues.size(), limits::queues));
    send_rings();
  }

  void report(const RunResult& so_far) override { parent_.send(to_wire(JobMessage::report, so_far)); }

  [[noreturn]] void fail(FindingKind kind, const std::string& summary) override {
    mutex_.lock();
    send_rings();
    end_with(to_wire(JobMessage::failed, Finding{kind, summary}));
  }

  [[noreturn]] void end_with(std::string_view message) const {
    parent_.send(message);
    // Shutting a runtime down can hang, and the driver cleans up after any process.
    _exit(0);
  }

  [[noreturn]] void keep_in_touch() {
    constexpr std::chrono::milliseconds period{50};
    for (;;) {
      if (cancel_) {
        std::this_thread::sleep_for(period);
      } else {
        cancel_ = parent_.asked_to_stop(period);
      }
      const std::lock_guard lock{mutex_};
      send_rings();
    }
  }

  /// Allocates nothing and takes no lock, for the sake of the signal handler.
  void send_rings() const {
    struct {
      JobMessage kind = JobMessage::rings;
      RingStates states;
    } message;
    for (const Queue& queue : queues_) {
      RingState& state = message.states.rings[message.states.count++];
      state.read_index.value = NativePort::load(queue.read_index);
      state.write_index.value = NativePort::load(queue.write_index);
      for (std::size_t word = 0; word < state.next.size(); ++word) {
        state.next[word] = NativePort::load(queue.slot(state.read_index) + Bytes{8 * word});
      }
    }
    parent_.send({reinterpret_cast<const char*>(&message), sizeof message});
  }

private:
  ParentLine parent_;
  RunOptions options_;
  std::atomic<bool> cancel_;
  std::mutex mutex_;
  std::vector<Queue> queues_;
};

void send_rings_before_dying(const SupervisedJob& job) {
  static const SupervisedJob* dying = nullptr;
  dying = &job;
  struct sigaction action{};
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  action.sa_handler = [](int number) {
    dying->send_rings();
    std::raise(number);
  };
  for (const int number : {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
    sigaction(number, &action, nullptr);
  }
}

} // namespace

void run_supervised_job(ParentLine parent, const RunOptions& options, const std::function<RunResult(DeviceRun&)>& job) {
  SupervisedJob supervised{parent, options};
  send_rings_before_dying(supervised);
  try {
    std::thread{[&supervised] { supervised.keep_in_touch(); }}.detach();
    supervised.end_with(to_wire(JobMessage::finished, job(supervised)));
  } catch (const Unavailable& error) {
    supervised.end_with(to_wire(JobMessage::unavailable, std::string{error.what()}));
  } catch (const InputError& error) {
    supervised.end_with(to_wire(JobMessage::bad_input, std::string{error.what()}));
  } catch (const std::exception& error) {
    supervised.end_with(to_wire(JobMessage::exception, std::string{error.what()}));
  }
}

} // namespace aqlsim
