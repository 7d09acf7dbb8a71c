// Programs that are wrong with `right` false, and clean with it true, however they are compiled. Stores whose order
// matters are volatile, since g++ without optimisation makes every store to a std::atomic a locked one.
#include <aqlsim/testing/unit.hpp>

#include <emmintrin.h>

#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>

namespace {

using aqlsim::unit::PlainQueue;
using aqlsim::unit::Program;
using aqlsim::unit::Result;

Result search(const Program& program) { return aqlsim::unit::check(program, {{"hsa", "amd"}}); }

void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

template <class T> void store(std::atomic<T>& to, T value) { *reinterpret_cast<volatile T*>(&to) = value; }

Result streamed_packets(bool right) {
  PlainQueue queue{2};
  return search(Program{}.add_queue(queue).add_threads("producer", 3, [&] {
    const std::uint64_t id = queue.write_index.fetch_add(1);
    while (id - queue.read_index.load() >= queue.size()) {
    }
    for (std::uint32_t& word : queue.slot(id).body) {
      _mm_stream_si32(reinterpret_cast<int*>(&word), 0);
    }
    if (right) {
      _mm_sfence();
    }
    constexpr std::uint32_t barrier_header = 0x1503;
    store(queue.slot(id).header, barrier_header);
    _mm_sfence();
    store(queue.doorbell, id);
  }));
}

Result crossed_flags(bool right) {
  std::atomic<int> first{0};
  std::atomic<int> second{0};
  std::atomic<int> inside{0};
  const auto enter = [&](std::atomic<int>& own, const std::atomic<int>& other) {
    store(own, 1);
    if (right) {
      _mm_mfence();
    }
    require(other.load() != 0 || ++inside == 1);
  };
  return search(
      Program{}.add_thread("first", [&] { enter(first, second); }).add_thread("second", [&] { enter(second, first); }));
}

Result growing_vector(bool right) {
  std::mutex mutex;
  std::vector<int> items;
  items.reserve(4);
  std::atomic<int> done{0};
  return search(Program{}.add_threads("thread", 2, [&] {
    std::unique_lock lock{mutex, std::defer_lock};
    if (right) {
      lock.lock();
    }
    items.push_back(*std::make_unique<int>(1));
    require(++done < 2 || items.size() == 2);
  }));
}

Result timed_wait(bool right) {
  std::mutex mutex;
  std::condition_variable changed;
  bool ready = false;
  const auto wait = [&] {
    std::unique_lock lock{mutex};
    require(changed.wait_for(lock, std::chrono::seconds{10}, [&] { return ready; }) || right);
  };
  return search(Program{}.add_thread("waiter", wait).add_thread("setter", [&] {
    const std::lock_guard lock{mutex};
    ready = true;
    changed.notify_one();
  }));
}

bool differ_by(const char* finding, Result (*program)(bool)) {
  const Result wrong = program(false);
  const Result right = program(true);
  std::printf("Expected %s:\n%s\nExpected clean:\n%s\n", finding, wrong.report.c_str(), right.report.c_str());
  return wrong.finding == finding && right.verdict == "clean";
}

} // namespace

int main() {
  const bool passed = differ_by("torn-packet", streamed_packets) && differ_by("assertion-failed", crossed_flags) &&
                      differ_by("assertion-failed", growing_vector) && differ_by("assertion-failed", timed_wait);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
