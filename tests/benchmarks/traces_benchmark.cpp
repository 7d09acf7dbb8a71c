// Replay beside `grep -c Header`, for each format at two sizes.
//   traces_benchmark AQLSIM FOLDER [FILE...]    FOLDER needs 400 MB; further files are measured as they are
#include <aqlsim/core/files.hpp>
#include <aqlsim/traces/recording.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

using namespace aqlsim;
using Seconds = std::chrono::duration<double>;
using Path = std::filesystem::path;

struct Cost {
  /// User and system time. Both programs use one thread and cached files, so on an idle machine it is the time taken.
  Seconds time{};
  double peak_megabytes = 0;
};

/// Output goes to a file: grep stops at the first match if it goes to /dev/null.
Cost run(std::vector<std::string> words, const Path& output) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments.front(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  rusage usage{};
  if (error != 0 || wait4(child, &status, 0, &usage) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) > 1) {
    throw std::runtime_error(words.front() + " failed");
  }
  const auto seconds = [](timeval time) {
    return std::chrono::seconds{time.tv_sec} + std::chrono::microseconds{time.tv_usec};
  };
  return {seconds(usage.ru_utime) + seconds(usage.ru_stime), static_cast<double>(usage.ru_maxrss) / 1024};
}

Cost best_of_three(const std::vector<std::string>& words, const Path& output) {
  return std::ranges::min({run(words, output), run(words, output), run(words, output)}, {}, &Cost::time);
}

/// Two queues; every eighth packet is a barrier on the packet before it, and no signal is used twice.
std::string packet_line(std::uint64_t number) {
  constexpr std::uint64_t kernels = 199;
  const std::uint64_t signal = 0x7f0000000000 + number * 128;
  const std::string start = fmt::format(":4:rocvirtual.cpp           :1076: {0} us: [pid:9216 tid: 0x7fcd43d616c0] "
                                        "SWq=0x7fcf2a56{1}000, HWq=0x7fcbe42{1}0000, id={1}, ",
                                        38724081026 + number, number % 2);
  const std::string end = fmt::format("completion_signal={:#x}, rptr={}, wptr={}\n", signal, number / 2, number / 2);
  if (number % 8 == 7) {
    return fmt::format("{}BarrierAND Header = 0x1503 (type=3, barrier=1, acquire=2, release=2), "
                       "dep_signal=[{:#x}, 0x0, 0x0, 0x0, 0x0], {}",
                       start, signal - 128, end);
  }
  const std::uint64_t kernel = number * number % kernels;
  return fmt::format("{}Dispatch Header = 0xb02 (type=2, barrier=1, acquire=1, release=1), setup=3, grid=[{}, 1, 1], "
                     "workgroup=[{}, 1, 1], private_seg_size=0, group_seg_size={}, kernel_obj={:#x}, "
                     "kernarg_address={:#x}, {}",
                     start, 4096U << kernel % 9, 128U << kernel % 3, kernel % 5 * 1024, 0x7f288fc08880 + kernel * 64,
                     0x7f2090580000 + number % 4096 * 256, end);
}

/// As in a whole log, where a launch prints a dozen lines besides its packet's.
std::string launch_lines(std::uint64_t number) {
  const std::string who = fmt::format("{} us: [pid:9216 tid: 0x7fcd43d616c0]", 38724081026 + number);
  std::string text;
  for (int call = 0; call < 5; ++call) {
    text += fmt::format(":3:hip_module.cpp           :685 : {0} \x1B[32m hipLaunchKernel ( 0x5653d98aedb0, {{4,1,1}}, "
                        "{{64,1,1}}, 0x7ffe6b96bb40, 0, stream:0x5654085064a0 ) \x1B[0m\n"
                        ":3:hip_module.cpp           :686 : {0} hipLaunchKernel: Returned hipSuccess :\n",
                        who);
  }
  if (number % 8 == 7) {
    return text + packet_line(number);
  }
  return text +
         fmt::format(":3:rocvirtual.cpp           :730 : {0} Arg0:   = ptr:0x7f6923000000 obj:[0x7f6923000000]\n"
                     ":3:rocvirtual.cpp           :3058: {0} ShaderName : _Z7producePi\n",
                     who) +
         packet_line(number);
}

std::string csv_row(std::uint64_t number) {
  return fmt::format(
      "{}\"KERNEL_DISPATCH\",\"Agent 4\",{},834304,{},\"scale(float*, float const*, int)\",{},{},64,1024\n",
      number != 0 ? ""
                  : "Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,"
                    "Workgroup_Size_X,Grid_Size_X\n",
      number % 4, number ^ 1U, 1550151853029637 + number * 9000, 1550151853037637 + number * 9000);
}

std::string json_row(std::uint64_t number) {
  return fmt::format(
      R"({}{{"size":184,"kind":11,"thread_id":834304,"start_timestamp":{},"end_timestamp":{},)"
      R"("dispatch_info":{{"agent_id":{{"handle":4}},"queue_id":{{"handle":{}}},"kernel_id":1,"dispatch_id":{},)"
      R"("workgroup_size":{{"x":64,"y":1,"z":1}},"grid_size":{{"x":1024,"y":1,"z":1}}}}}})",
      number != 0 ? "," : R"({"rocprofiler-sdk-tool":[{"buffer_records":{"kernel_dispatch":[)",
      1550151853029637 + number * 9000, 1550151853037637 + number * 9000, number % 4, number ^ 1U);
}

void write_text(const Path& path, std::uint64_t size, std::string (*piece)(std::uint64_t), std::string_view end) {
  AtomicFile file{path};
  for (std::uint64_t written = 0, number = 0; written < size;) {
    std::string text;
    while (text.size() < 100'000) {
      text += piece(number++);
    }
    file.write(text);
    written += text.size();
  }
  file.write(end);
  file.commit();
}

void write_recording(const Path& path, std::uint64_t packets) {
  AtomicFile file{path};
  trace::RecordingWriter writer{[&file](std::string_view bytes) { file.write(bytes); }};
  writer.accept({{}, trace::Started{}});
  writer.accept({{}, trace::QueueCreated{QueueId{0}, SlotCount{16384}}});
  writer.accept({{}, trace::KernelNamed{KernelId{0}, "scale"}});
  for (PacketId id; id.value < packets; ++id.value) {
    const trace::Origin origin{ProcessId{7}, NativeThreadId{7},
                               std::chrono::nanoseconds{id.value * 3000 + id.value * id.value % 997}};
    const KernelDispatch dispatch{.kernel_object = Address{0x7f00},
                                  .kernarg_address = Address{0x7f0000 + id.value % 8192 * 128}};
    writer.accept(
        {origin, trace::Submitted{dispatch, QueueId{0}, id, KernelId{0}, PacketId{id.value & ~std::uint64_t{7}}}});
    writer.accept({origin, trace::Doorbell{QueueId{0}, id}});
  }
  writer.finish();
  file.commit();
}

} // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    fmt::print(stderr, "usage: traces_benchmark AQLSIM FOLDER [FILE...]\n");
    return 2;
  }
  const Path input = Path{argv[2]} / "benchmark-input";
  const Path output = Path{argv[2]} / "benchmark-output";
  fmt::print("{:<22} {:>8} {:>9} {:>8} {:>10} {:>6} {:>11} {:>8}\n", "input", "MB", "packets", "grep ms", "replay ms",
             "ratio", "Mpackets/s", "peak MB");
  const auto measure = [&](std::string_view title, const Path& file, std::vector<std::string> words = {}) {
    words.insert(words.begin(), {argv[1], "replay", "--json", file});
    const Seconds grep = best_of_three({"grep", "-c", "Header", file}, output).time;
    const auto [command, peak] = best_of_three(words, output);
    const std::string json = read_file(output, Bytes{1U << 20U});
    const double packets = std::stod(json.substr(json.find("\"packets\":") + 10));
    fmt::print("{:<22} {:>8.1f} {:>9} {:>8.1f} {:>10.1f} {:>6.1f} {:>11.2f} {:>8.1f}\n", title,
               static_cast<double>(std::filesystem::file_size(file)) / 1e6, packets, grep.count() * 1e3,
               command.count() * 1e3, command / grep, packets / command.count() / 1e6, peak);
  };
  for (const char* file : std::span{argv + 3, argv + argc}) {
    measure(Path{file}.filename().string(), file);
  }
  for (const std::uint64_t size : {40'000'000U, 400'000'000U}) {
    write_text(input, size, launch_lines, "");
    measure("log", input);
    write_text(input, size, packet_line, "");
    measure("log of packets only", input);
    write_text(input, size, csv_row, "");
    measure("rocprofv3 CSV", input);
    write_text(input, size, json_row, "]}}]}");
    measure("rocprofv3 JSON", input);
    write_recording(input, size / 20);
    measure("recording", input);
    measure("recording, timed", input, {"--time"});
    measure("recording, full pace", input, {"--pace", "full"});
  }
  std::filesystem::remove(input);
  std::filesystem::remove(output);
}
