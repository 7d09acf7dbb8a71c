// Real hipLaunchKernel and real ROCr, on the emulated driver.
#include <aqlsim/hw/emulator.hpp>
#include <aqlsim/testing/doctest.hpp>

#include <hsa/hsa.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

void* new_stream();
bool launch(void* stream);
bool finish(void* stream);
bool is_hip_5_2();

namespace aqlsim::test {
namespace {

/// HIP's own thread tidies up after the last signal, and may hold a lock meanwhile.
void wait_until_other_threads_sleep() {
  const auto is_running = [](const std::filesystem::directory_entry& task) {
    std::string status;
    std::getline(std::ifstream{task.path() / "stat"}, status);
    return status.find(") R ") != std::string::npos;
  };
  for (int calm = 0; calm < 3;) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    calm =
        std::ranges::count_if(std::filesystem::directory_iterator{"/proc/self/task"}, is_running) == 1 ? calm + 1 : 0;
  }
}

/// Two streams on one ring, each of which has launched the kernel once.
class WarmStreams {
public:
  static const WarmStreams& get() {
    static const WarmStreams streams;
    return streams;
  }

  [[nodiscard]] hsa_queue_t* queue() const { return pointer_to<hsa_queue_t>(ring_.load()); }

  [[nodiscard]] unit::Program launching(std::size_t threads) const {
    unit::Program program{"launches"};
    program.add_queue(unit::rocr_queue(queue()));
    for (std::size_t index = 0; index < threads; ++index) {
      program.add_thread("launcher " + std::to_string(index),
                         [stream = streams_.at(index)] { launch(stream) ? void() : std::abort(); });
    }
    return program;
  }

private:
  WarmStreams() {
    setenv("GPU_MAX_HW_QUEUES", "1", 1);
    attach_emulated_driver({}, [](const EmulatedLaunch& launched) { ring_ = launched.queue; });
    for (void*& stream : streams_) {
      stream = new_stream();
      REQUIRE((launch(stream) && finish(stream)));
    }
    wait_until_other_threads_sleep();
  }

  static inline std::atomic<Address> ring_;
  std::array<void*, 2> streams_{};
};

/// Replaces the prefix of each `lock xadd %rax, (%rdx)` in ROCr, one of which adds to a write index. Returns how many.
int set_reservation_prefix(std::uint8_t from, std::uint8_t to) {
  struct Patch {
    std::array<std::uint8_t, 5> code;
    std::uint8_t prefix;
    int count = 0;
  } patch{{from, 0x48, 0x0F, 0xC1, 0x02}, to};
  const auto in_module = [](dl_phdr_info* module, std::size_t, void* argument) {
    auto& [code, prefix, count] = *static_cast<Patch*>(argument);
    for (const Elf64_Phdr& segment : std::span{module->dlpi_phdr, module->dlpi_phnum}) {
      if (std::string_view{module->dlpi_name}.find("libhsa-runtime") == std::string_view::npos ||
          (segment.p_flags & PF_X) == 0) {
        continue;
      }
      std::span rest{pointer_to<std::uint8_t>(Address{module->dlpi_addr + segment.p_vaddr}), segment.p_filesz};
      while (const auto found = std::ranges::search(rest, code)) {
        constexpr std::uint64_t page = 4096;
        mprotect(pointer_to<void>(Address{address_of(found.data()).value / page * page}), page,
                 PROT_READ | PROT_WRITE | PROT_EXEC);
        found.front() = prefix;
        ++count;
        rest = {found.end(), rest.end()};
      }
    }
    return 0;
  };
  dl_iterate_phdr(in_module, &patch);
  return patch.count;
}

TEST_CASE("one thread's launch is clean, unless a fetch is split") {
  const unit::Program program = WarmStreams::get().launching(1);
  CHECK_AQL_CLEAN(program, {{"hsa", "amd"}});
  CHECK(unit::check(program, {{"amd-split"}}).finding == "torn-packet");
}

TEST_CASE("two threads' launches on one ring are torn by a split fetch, and can hang in HIP's own lock") {
  const unit::Program program = WarmStreams::get().launching(2);
  CHECK(unit::check(program, {{"amd-split"}}).finding == "torn-packet");
  if (is_hip_5_2()) {
    // The manual's page on unit tests tells how.
    CHECK(unit::check(program, {{"amd"}}).finding == "deadlock");
  }
}

TEST_CASE("ROCr's reservation is clean, and only with its lock prefix") {
  hsa_queue_t* const queue = WarmStreams::get().queue();
  unit::Program program{"barriers"};
  program.add_queue(unit::rocr_queue(queue)).add_threads("producer", 2, [queue] {
    const std::uint64_t id = hsa_queue_add_write_index_screlease(queue, 1);
    auto* const slot = static_cast<std::uint32_t*>(queue->base_address) + id % queue->size * 16;
    std::fill_n(slot + 1, 15, 0);
    std::atomic_ref{*slot}.store(HSA_PACKET_TYPE_BARRIER_AND, std::memory_order_release);
    hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(id));
  });
  CHECK_AQL_CLEAN(program, {{"amd"}});
  constexpr std::uint8_t lock = 0xF0;
  constexpr std::uint8_t nop = 0x90;
  if (set_reservation_prefix(lock, nop) == 0) {
    MESSAGE("Skipped: this build of ROCr reserves with other registers.");
    return;
  }
  CHECK(unit::check(program, {{"amd"}}).verdict == "violation");
  set_reservation_prefix(nop, lock);
}

} // namespace
} // namespace aqlsim::test
