#include <aqlsim/core/error.hpp>
#include <aqlsim/sim/litmus.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

#include <algorithm>
#include <random>

namespace aqlsim::test {
namespace {

/// "Allowed: state | state", or the refusal.
std::string answer_text(std::string_view test) {
  try {
    const LitmusAnswer answer = answer_litmus(test);
    std::string text = std::string{name(answer.verdict)} + ":";
    for (const FinalState& state : answer.states) {
      text += (text.ends_with(':') ? " " : " | ") + state.text;
    }
    return text;
  } catch (const InputError& error) {
    return error.what();
  }
}

std::string one_thread(const std::string& initial, const std::string& code, const std::string& condition) {
  return "X86_64 one\n{ " + initial + " }\nP0;\n" + code + ";\n" + condition;
}

/// P0 writes the body and then the flag; P1 reads them the other way round.
std::string message_passing(const std::string& types, const std::string& store, const std::string& write_fence,
                            const std::string& read_fence = "") {
  return "X86_64 flag\n" + types + "\n{ 0:rbx=1; }\n P0 | P1 ;\n " + store + " %ebx,(body) | movl (flag),%eax ;\n " +
         write_fence + " | " + read_fence + " ;\n movl $1,(flag) | movl (body),%ebx ;\nexists (1:rax=1 /\\ 1:rbx=0)\n";
}

const std::string in_order = "Forbidden: 1:rax=0; 1:rbx=0; | 1:rax=0; 1:rbx=1; | 1:rax=1; 1:rbx=1;";
const std::string reordered = "Allowed: 1:rax=0; 1:rbx=0; | 1:rax=0; 1:rbx=1; | 1:rax=1; 1:rbx=0; | 1:rax=1; 1:rbx=1;";

std::string repeated(const std::string& text, std::size_t count) {
  std::string all;
  while (count-- > 0) {
    all += text;
  }
  return all;
}

} // namespace

TEST_CASE("a flag passes a weak store unless a fence is between them") {
  CHECK(answer_text(message_passing("", "movl", "")) == in_order);
  for (const char* store : {"movntil", "movdiri"}) {
    CHECK(answer_text(message_passing("", store, "")) == reordered);
    CHECK(answer_text(message_passing("", store, "lfence")) == reordered);
    CHECK(answer_text(message_passing("", store, "sfence")) == in_order);
  }
}

TEST_CASE("a write-combining load passes an earlier load unless a fence is between them") {
  CHECK(answer_text(message_passing("MT=body:WC", "movl", "mfence")) == reordered);
  CHECK(answer_text(message_passing("MT=body:WC", "movl", "mfence", "sfence")) == reordered);
  CHECK(answer_text(message_passing("MT=body:WC", "movl", "mfence", "lfence")) == in_order);
  CHECK(answer_text(message_passing("MT=body:WC", "movl", "mfence", "lock incl (z)")) == in_order);
  CHECK(answer_text(message_passing("MT=flag:WC", "movl", "mfence")) == in_order);
  CHECK(answer_text(message_passing("MT=body:UC", "movl", "mfence")) == in_order);
}

TEST_CASE("a write-combining load through a computed address is inconclusive") {
  CHECK(answer_text("X86_64 t\nMT=x:WC\n{p=x;}\nP0;movq (p),%rax;movl (%rax),%ebx;exists 0:rbx=0") == "inconclusive:");
}

TEST_CASE("many write-combining loads in a row are answered") {
  std::string types = "MT=";
  std::string loads;
  for (const std::string variable : {"a", "b", "c", "d", "e", "f", "g", "h"}) {
    types += variable + ":WC,";
    loads += "movl (" + variable + "),%eax;";
  }
  CHECK(answer_text("X86_64 t\n" + types + "\n{}\nP0;" + loads + "exists 0:rax=0").starts_with("Allowed"));
}

TEST_CASE("instructions compute what a CPU does") {
  for (const auto& [initial, code, locations, state] : {
           std::tuple{"x=5;", "movl $3,%eax; xchgl (x),%eax", "0:rax; x", "0:rax=5; [x]=3;"},
           {"x=5;", "movl $3,%eax; lock xaddl %eax,(x)", "0:rax; x", "0:rax=5; [x]=8;"},
           {"x=5;", "lock subl $7,(x); decl (x)", "x", "[x]=-3;"},
           {"x=-1;", "lock incl (x)", "x", "[x]=0;"},
           {"x=6;", "movl (x),%eax; movl %eax,%ebx; xorl $3,%ebx; andl $2,%eax; orl $8,(x)", "x; 0:rbx; 0:rax",
            "0:rax=2; 0:rbx=5; [x]=14;"},
           {"uint64_t 0:rax=0x1ffffffff;", "movb $0,%al", "0:rax", "0:rax=8589934336;"},
           {"uint64_t 0:rax=0x1ffffffff;", "incl %eax", "0:rax", "0:rax=0;"},
           {"uint64_t x; 0:rdi=x;", "movw $1,6(%rdi)", "x", "[x]=281474976710656;"},
           {"p=x; x=4;", "movq (p),%rax; movl (%rax),%ebx", "0:rax; 0:rbx", "0:rax=x; 0:rbx=4;"},
       }) {
    CHECK(answer_text(one_thread(initial, code, std::string{"locations ["} + locations + "] exists true")) ==
          std::string{"Allowed: "} + state);
  }
  CHECK(answer_text(one_thread("", "movq (p),%rax; movl (%rax),%ebx", "exists 0:rbx=0")) == "inconclusive:");
}

TEST_CASE("conditions") {
  const auto holds = [](const std::string& condition) {
    return answer_litmus("X86_64 race\n{}\nP0|P1;\nincl (x)|incl (x);\n" + condition).condition_holds().value();
  };
  CHECK(holds("exists x=1"));
  CHECK_FALSE(holds("~exists x=1"));
  CHECK_FALSE(holds("forall x=1"));
  CHECK(holds("forall (x=1 \\/ x=2 /\\ true)"));
  CHECK_FALSE(holds("forall ((x=1 \\/ x=2) /\\ false)"));
  CHECK(holds("forall (x!=1 => not (x=1) /\\ ~x=3)"));
  CHECK(holds("filter x=2 forall x=2"));
}

TEST_CASE("a test reads the same however it was saved") {
  const std::string clean = message_passing("MT=z:UC", "movntil", "");
  for (const std::string line_end : {"\r\n", "\r", " \t\n\n", " (* a comment; with | signs *)\n"}) {
    std::string saved = "\xEF\xBB\xBFx86 tests for the ring\n";
    for (const std::string& line : split(clean)) {
      saved += line + line_end;
    }
    CHECK(answer_text(saved) == reordered);
  }
  std::string shouted = clean;
  std::ranges::transform(shouted, shouted.begin(), [](unsigned char letter) { return std::toupper(letter); });
  CHECK(answer_text(shouted) == reordered);
}

TEST_CASE("the X86 syntax puts the target first") {
  CHECK(answer_text("X86 SB\n{ x=0; y=0; }\nP0|P1;\nMOV [x],$1|MOV [y],$1;\nMFENCE|MFENCE;\nMOV EAX,[y]|MOV EAX,[x];\n"
                    "exists (0:EAX=0 /\\ 1:EAX=0)") ==
        "Forbidden: 0:EAX=0; 1:EAX=1; | 0:EAX=1; 1:EAX=0; | 0:EAX=1; 1:EAX=1;");
  CHECK(contains(answer_text("X86 t\n{}\nP0;\nmovl (x),%eax;\nexists x=0"), "line 4: this is AT&T syntax"));
}

TEST_CASE("a malformed test is refused with its line") {
  for (const auto& [test, message] : {
           std::pair<std::string, std::string>{"", "not an x86 litmus test"},
           {"AArch64 MP\n{}\n", "not an x86 litmus test"},
           {"\xFF\xFEX", "UTF-16"},
           {"X86_64 t\nMT=x:WT\n{}", "line 2: expected WB, WC or UC, not 'WT'"},
           {"X86_64 t\n(* open\n{}", "line 2: this (* has no closing *)"},
           {"X86_64 t\n{}\nP0|P1;\nmfence;\nexists true", "line 4: expected '|'"},
           {one_thread("1:rax=1;", "mfence", "exists true"), "names thread 1"},
           {one_thread("", "jmp L0", "exists true"), "line 4: 'jmp' is not supported"},
           {one_thread("", "movq $1,%eax", "exists true"), "line 4: the register's size"},
           {one_thread("", "movl $1,(%rax)", "exists true"), "line 4: the access is not within"},
           {one_thread("0:rax=x;", "movq $1,4(%rax)", "exists true"), "line 4: the access is not within"},
           {one_thread("", "lock movl $1,(x)", "exists true"), "line 4: only an update"},
           {one_thread("", "\x1b[1mmfence", "exists true"), "colour code"},
           {one_thread("", "movl $1,(x)", ""), "expected exists, ~exists or forall"},
           {one_thread("", "movl $1,(x)", "exists y=1"), "line 5: the test has no variable 'y'"},
           {one_thread("", "movl $1,(x)", "exists 1:rax=1"), "line 5: the test has no thread 1"},
           {one_thread("", "movl $1,(x)", "exists x=1 x=2"), "line 5: expected the end"},
           {one_thread("", repeated("mfence;", limits::litmus_instructions + 1), "exists true"), "past the limit"},
           {one_thread("", "mfence", "exists " + repeated("(", 100'000)), "past the limit"},
           {one_thread("", "mfence", "exists " + repeated("true /\\ ", limits::litmus_terms) + "true"),
            "past the limit"},
           {std::string(limits::litmus_file.value + 1, ' '), "past the limit"},
       }) {
    const std::string given = answer_text(test);
    CHECK_MESSAGE(contains(given, message), given, " lacks ", message);
  }
}

TEST_CASE("a damaged test is answered or refused, and nothing else") {
  const std::string clean = message_passing("MT=body:WC", "movntil", "lock addl $1,(z)", "incl (z)");
  std::mt19937 random{1};
  std::size_t answered = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = clean;
    const std::size_t from = random() % clean.size();
    const std::size_t place = random() % clean.size();
    const std::string piece = clean.substr(from, random() % 6);
    damaged.replace(place, random() % 4, piece);
    const std::string given = answer_text(damaged);
    const bool answers = given.starts_with("Allowed: ") || given.starts_with("Forbidden: ");
    answered += answers ? 1 : 0;
    CHECK_MESSAGE((answers || given.starts_with("line ") || contains(given, "not an x86")), given, "\n", damaged);
  }
  CHECK(answered > 100);
}

} // namespace aqlsim::test
