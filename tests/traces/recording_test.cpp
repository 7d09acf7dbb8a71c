#include "support.hpp"

#include <random>

namespace aqlsim::test {
namespace {

/// The same records as a recording and as JSON lines.
struct BothForms final : Sink {
  std::string file;
  std::string text;
  RecordingWriter writer{[this](std::string_view bytes) { file += bytes; }};
  JsonLinesWriter lines{[this](std::string_view bytes) { text += bytes; }};

  void accept(const Record& record) override {
    writer.accept(record);
    lines.accept(record);
  }
  void finish() {
    writer.finish();
    lines.flush();
  }
};

std::string recording_in_blocks(std::size_t blocks) {
  BothForms forms;
  Traced{}.send_to(forms);
  for (std::size_t block = 0; block < blocks; ++block) {
    forms.accept({{}, Submitted{dispatch(), first_queue, PacketId{block}}});
    forms.writer.flush();
  }
  forms.finish();
  return forms.file;
}

TEST_CASE("every kind of record comes back from a recording as it went in") {
  std::mt19937_64 random{1};
  const auto number = [&random] { return random() >> (random() % 64); };
  const auto value = [&] { return static_cast<std::int64_t>(random() % 2 == 0 ? number() : 0 - number()); };
  const auto signal = [&] { return Signal{Address{number()}}; };
  BothForms forms;
  Traced{}.send_to(forms);
  Packet packet;
  for (int round = 0; round < 3000; ++round) {
    packet.words.at(random() % 8) = number();
    const std::array signals{signal(), signal(), signal()};
    const std::string text(random() % 40, static_cast<char>(random()));
    const std::chrono::nanoseconds time{value()};
    const std::array<Body, 14> bodies{
        Submitted{packet, second_queue, PacketId{number()}},
        Submitted{packet, first_queue, PacketId{number()}, KernelId{0}, PacketId{number()},
                  Interval{time, std::chrono::nanoseconds{value()}}},
        Doorbell{second_queue, PacketId{number()}},
        Snapshot{packet, first_queue, KernelId{0}, PacketId{number()}, PacketId{number()}},
        SignalChanged{signal(), SignalChange::added, value()},
        CopySubmitted{std::span{signals}.first(random() % 4), signal()},
        HostWaited{signal(), {Comparison::at_least, value(), number()}},
        SignalSeen{signal(), value()},
        Faulted{text},
        Gap{text},
        QueueDestroyed{first_queue},
        Ended{},
        QueueSeen{second_queue, PacketId{number()}, PacketId{number()}, PacketId{number()}},
        HandlerChanged{signal(), round % 2 == 0}};
    for (const Body& body : bodies) {
      forms.accept({{ProcessId{static_cast<std::uint32_t>(random() % 2)}, NativeThreadId{random() % 2}, time}, body});
    }
  }
  forms.finish();
  CHECK(forms.file.size() > 200'000); // several blocks
  CHECK((dump(forms.file) == forms.text));
}

TEST_CASE("a recording cut at any byte gives its whole blocks, and says so") {
  const std::string file = recording_in_blocks(4);
  CHECK(replay_bytes(file).verdict == Verdict::clean);
  std::uint64_t packets = 0;
  for (std::size_t size = 12; size < file.size(); ++size) {
    const ReplayResult result = replay_bytes(file.substr(0, size));
    CHECK(result.verdict == Verdict::inconclusive);
    CHECK(contains(result.reason, "cut off"));
    CHECK(result.total().value >= packets);
    packets = result.total().value;
  }
  CHECK(packets == 4);
  CHECK(contains(refusal_of(file.substr(0, 10)), "cut off"));
}

TEST_CASE("no changed bit of a recording changes its records unnoticed") {
  const std::string file = recording_in_blocks(2);
  const std::string whole = dump(file);
  for (std::size_t bit = 0; bit < file.size() * 8; ++bit) {
    std::string damaged = file;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    CHECK((!refusal_of(damaged).empty() || dump(damaged) == whole));
  }
  CHECK(contains(refusal_of(file + file), "follows the recording's end"));
  CHECK(contains(refusal_of(std::string{file}.replace(8, 1, "\x03")), "has version 3"));
}

TEST_CASE("a recording that breaks the rules of a trace is refused") {
  for (const Body& body :
       {Body{Doorbell{QueueId{2}}}, Body{QueueCreated{QueueId{1}}}, Body{QueueCreated{QueueId{2}, SlotCount{3}}},
        Body{Submitted{dispatch(), first_queue, {}, KernelId{1}}}, Body{Started{}}}) {
    BothForms forms;
    Traced{}.add(body).send_to(forms);
    forms.finish();
    CHECK(contains(refusal_of(forms.file), "malformed record"));
  }
}

TEST_CASE("a record past a limit is refused, and the recording stays sound") {
  BothForms forms;
  Traced{}.submit(first_queue, dispatch()).send_to(forms);
  const std::string text(limits::trace_text.value + 1, 'x');
  CHECK_THROWS_AS(forms.writer.accept({{ProcessId{9}}, Faulted{text}}), InputError);
  forms.accept({{}, Faulted{std::string_view{text}.substr(1)}});
  forms.finish();
  CHECK((dump(forms.file) == forms.text));
}

TEST_CASE("JSON lines name a packet's fields and keep text as text") {
  BothForms forms;
  Traced{}
      .submit(first_queue, barrier(signal_a))
      .submit(first_queue, dispatch())
      .add(Faulted{"\"\x1B\xFF"})
      .send_to(forms);
  forms.finish();
  CHECK(contains(forms.text, R"("kind":"barrier_and","header":"0x1503","dep_signal":["0x7f00aa001000","0x0")"));
  CHECK(contains(forms.text, R"("setup":1,"workgroup_size":[1,1,1],"grid_size":[1,1,1],"private_segment_size":0)"));
  CHECK(contains(forms.text, "\"message\":\"\\\"\\u001b\xEF\xBF\xBD\""));
}

} // namespace
} // namespace aqlsim::test
