#include "audit/path_scenario.hpp"
#include "process/child.hpp"
#include "process/executable.hpp"
#include "process/shared_library.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>
#include <aqlsim/hw/audit.hpp>

#include <fmt/core.h>

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

namespace aqlsim {
namespace capture {
namespace {

constexpr std::string_view stepper_file = "libaqlsim_stepper.so";

/// An empty log, of which only the pages that are written take memory.
class LogFile {
public:
  LogFile() : file_(memfd_create("aqlsim-capture", MFD_CLOEXEC)) {
    void* mapped = file_ >= 0 && ftruncate(file_, sizeof(Log)) == 0
                       ? mmap(nullptr, sizeof(Log), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0)
                       : MAP_FAILED;
    if (mapped == MAP_FAILED) {
      throw std::system_error(errno, std::generic_category(), "cannot create memory for the capture");
    }
    log_ = static_cast<Log*>(mapped);
  }
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile() {
    munmap(log_, sizeof(Log));
    close(file_);
  }

  [[nodiscard]] Log& log() const { return *log_; }
  /// It works for a program that closes the descriptors it was given.
  [[nodiscard]] std::string path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_); }

private:
  int file_;
  Log* log_ = nullptr;
};

void read_paths(const Log& log, Symbols& symbols, Capture& capture) {
  std::vector<std::pair<CapturedPath, std::uint64_t>> outlined;
  for (const LoggedPath& logged : log.paths.list()) {
    if (logged.submissions > 0) {
      outlined.emplace_back(path_from(logged, symbols), logged.outline);
    }
  }
  // A path that was stepped in part adds nothing to the same one stepped in full.
  std::ranges::stable_partition(outlined, [](const auto& entry) { return !entry.first.best_case; });
  std::map<std::uint64_t, std::size_t> whole_by_outline;
  for (auto& [path, outline] : outlined) {
    const bool whole = !path.best_case;
    if (const auto twin = whole_by_outline.find(outline); !whole && twin != whole_by_outline.end()) {
      capture.paths.at(twin->second).submissions.value += path.submissions.value;
      continue;
    }
    if (whole) {
      whole_by_outline.emplace(outline, capture.paths.size());
    }
    capture.paths.push_back(std::move(path));
  }
}

Capture read_capture(const Log& log) {
  Capture capture{.submissions = SubmissionCount{log.submissions}, .stepped = SubmissionCount{log.stepped}};
  Symbols symbols{log};
  for (std::size_t index = 0; index < log.problems.size(); ++index) {
    if (const LoggedProblem& problem = log.problems.at(index); problem.seen) {
      const std::string where = symbols.locate(problem.code).text();
      capture.problems.push_back(
          fmt::format("{}{}{}", name(static_cast<Problem>(index)), where.empty() ? "" : ": ", where));
    }
  }
  if (log.unfinished != 0) {
    capture.problems.emplace_back("the program ended in the middle of a submission");
  } else if (log.unpublished_ids > 0) {
    // No path shows it, since a path holds only the slots that were written.
    capture.problems.emplace_back("an id was reserved, and no packet was seen to be published for it");
  }
  read_paths(log, symbols, capture);
  if (capture.paths.empty() && capture.problems.empty()) {
    capture.problems.emplace_back(log.queues == 0 ? "nothing was submitted: no queue was created through ROCr"
                                                  : "nothing was submitted: no packet was written to a queue");
  }
  return capture;
}

Environment audit_environment(const RecordOptions& options, const LogFile& file) {
  Environment environment = options.environment;
  const std::filesystem::path stepper = installed_helper(stepper_file);
  prepend_library(environment, "LD_PRELOAD", stepper);
  prepend_library(environment, "HSA_TOOLS_LIB", stepper);
  // With a rocprofiler-sdk tool present, ROCr would otherwise skip HSA_TOOLS_LIB in silence.
  environment["HSA_TOOLS_ROCPROFILER_V1_TOOLS"] = "1";
  // Kernargs get write-protected. If they were the process's own pages, the GPU would lose them as well.
  environment["HSA_USERPTR_FOR_PAGED_MEM"] = "0";
  // AddressSanitizer would refuse to start behind a preloaded library.
  const char* sanitizer = std::getenv("ASAN_OPTIONS");
  environment.try_emplace("ASAN_OPTIONS",
                          fmt::format("verify_asan_link_order=0:{}", sanitizer != nullptr ? sanitizer : ""));
  environment[log_variable] = file.path();
  return options.emulator ? emulator_environment(*options.emulator, std::move(environment)) : environment;
}

ChildExit wait_for_program(Child& program, const std::atomic<bool>* cancel) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds grace{2};
  std::optional<Clock::time_point> cancelled_at;
  while (!program.ended() && !(cancelled_at && Clock::now() - *cancelled_at > grace)) {
    if (!cancelled_at && cancel != nullptr && *cancel) {
      cancelled_at = Clock::now();
      program.send_signal(SIGTERM);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  return program.kill();
}

} // namespace
} // namespace capture

ProgramCapture capture_program(const std::vector<std::string>& program, const RecordOptions& options) {
  const Executable executable{program};
  const capture::LogFile file;
  const Environment environment = capture::audit_environment(options, file);
  Child child{[&] {
    if (options.output_to_stderr) {
      dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    executable.replace_this_process(environment);
  }};
  const ChildExit exit = capture::wait_for_program(child, options.cancel);
  executable.require_started();
  if (file.log().queues == 0 && !options.emulator && exit.code != 0 && access("/dev/kfd", R_OK | W_OK) != 0) {
    throw Unavailable(fmt::format("{} {}, and no AMD GPU is usable (/dev/kfd: {}); --emulate runs it without one",
                                  program.front(), describe(exit), std::strerror(errno)));
  }
  ProgramCapture result{capture::read_capture(file.log()), exit};
  if (exit.by_signal || (options.cancel != nullptr && *options.cancel)) {
    result.capture.problems.push_back(fmt::format("{} was cut short: it {}", program.front(), describe(exit)));
  }
  return result;
}

Capture capture_call(const hsa_queue_s* queue, const std::function<void()>& submit, const CallOptions& options) {
  if (queue == nullptr) {
    throw InputError("there is no queue to capture");
  }
  static const SharedLibrary stepper{installed_helper(capture::stepper_file)};
  const capture::LogFile file;
  std::exception_ptr thrown;
  const std::function<void()> guarded = [&] {
    try {
      submit();
    } catch (...) {
      thrown = std::current_exception();
    }
  };
  stepper.function<void(const capture::CallRequest&)>("aqlsim_stepper_capture")(
      {&file.log(), queue, options, [](const void* call) { (*static_cast<const std::function<void()>*>(call))(); },
       &guarded});
  if (thrown) {
    std::rethrow_exception(thrown);
  }
  return capture::read_capture(file.log());
}

} // namespace aqlsim
