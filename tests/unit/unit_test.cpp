// Code with no port, through the entry for unit tests.
#include <aqlsim/testing/doctest.hpp>

#include <emmintrin.h>

#include <mutex>

static_assert(__cplusplus == 201703L);

namespace {

using aqlsim::unit::PlainQueue;
using aqlsim::unit::Program;

constexpr std::uint32_t dispatch_header = 0x1'1502;

[[gnu::always_inline]] inline void publish(PlainQueue::Slot& slot) {
  slot.header.store(dispatch_header, std::memory_order_release);
}

class Submitter {
public:
  Submitter(bool locks, bool fences) : locks_(locks), fences_(fences) {}

  void submit() {
    std::unique_lock lock{mutex_, std::defer_lock};
    if (locks_) {
      lock.lock();
    }
    const std::uint64_t id = next_++;
    while (id - queue.read_index.load() >= queue.size()) {
    }
    PlainQueue::Slot& slot = queue.slot(id);
    const std::uint32_t body[15] = {0x1'0040, 1, 64, 1, 1, 0, 0, 0x1000};
    for (int index = 0; index < 15; ++index) {
      _mm_stream_si32(reinterpret_cast<int*>(&slot.body[index]), static_cast<int>(body[index]));
    }
    if (fences_) {
      _mm_sfence();
    }
    publish(slot);
    queue.write_index.store(id + 1, std::memory_order_release);
    _mm_sfence();
    queue.doorbell.store(id, std::memory_order_relaxed);
  }
  static constexpr int header_line = __LINE__ - 5;

  Program program() {
    return Program{"submitter"}.add_queue(queue).add_threads("producer", 2, [this] { submit(); });
  }

  PlainQueue queue{2};

private:
  bool locks_;
  bool fences_;
  std::mutex mutex_;
  std::uint64_t next_ = 0;
};

bool mentions(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

TEST_CASE("a writer with a mutex and its fences is clean, and its queue stays as it was") {
  Submitter submitter{true, true};
  CHECK_AQL_CLEAN(submitter.program());
  CHECK(submitter.queue.write_index == 0);
}

TEST_CASE("without the mutex two threads take one id") {
  Submitter submitter{false, true};
  CHECK(aqlsim::unit::check(submitter.program()).verdict == "violation");
}

TEST_CASE("without the fence the packet is torn, and the finding and the advice name the writer's own line") {
  Submitter submitter{true, false};
  const std::string line = " in publish (from unit_test.cpp:" + std::to_string(Submitter::header_line) + " in submit";
  const aqlsim::unit::Result result = aqlsim::unit::check(submitter.program());
  const std::string advice = aqlsim::unit::advise(submitter.program());
  INFO(result.report, advice);
  CHECK(result.finding == "torn-packet");
  CHECK(mentions(result.report, line));
  CHECK(mentions(advice, "the header store at unit_test.cpp:"));
  CHECK(mentions(advice, line));
  CHECK(mentions(advice, "add sfence between the slot store-nt at unit_test.cpp:"));
}

TEST_CASE("a busy queue and an unknown processor are refused") {
  Submitter submitter{true, true};
  CHECK(mentions(*aqlsim::why_not_clean(submitter.program(), {{"vax"}}), "no processor 'vax'"));
  submitter.queue.write_index = 1;
  CHECK(mentions(*aqlsim::why_not_clean(submitter.program()), "must be idle"));
}

} // namespace
