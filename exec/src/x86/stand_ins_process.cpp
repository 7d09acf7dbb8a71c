// Time, output, and the end of the process.
#include "x86/stand_ins.hpp"

#include <sys/time.h>

#include <csignal>
#include <cstdio>

namespace aqlsim::x86 {
namespace {

int read_timespec(clockid_t /*clock*/, timespec* time) {
  *time = {.tv_sec = seconds_now()};
  return 0;
}

int read_timeval(timeval* time) {
  *time = {.tv_sec = seconds_now()};
  return 0;
}

time_t read_seconds(time_t* copy) {
  const time_t now = seconds_now();
  return copy != nullptr ? *copy = now : now;
}

int idle() { return static_cast<int>(ask(Request::idle)); }

void aborts() { ask(Request::crash, "abort", ""); }
void raises(int signal) {
  if (signal == SIGABRT) {
    aborts();
  }
  ask(Request::refuse, "a signal that the thread raises");
}
void exits() { ask(Request::crash, "an exit of the whole process", ""); }
void fails_assertion(const char* condition) { ask(Request::crash, "a failed assert: ", condition); }
void smashes_stack() { ask(Request::crash, "a write past a buffer on the stack", ""); }
void offends_sanitizer() { ask(Request::crash, "an access that AddressSanitizer forbids", ""); }

int succeed() { return 0; }

/// Frames that an exception leaves do not clear their marks in AddressSanitizer's shadow.
__attribute__((no_sanitize("address"))) void clear_stack_shadow() {
  const Address end = sanitizer_shadow(own_area()->stack_top());
  for (Address at = sanitizer_shadow(address_of(__builtin_frame_address(0))); at < end; ++at.value) {
    *pointer_to<volatile char>(at) = 0;
  }
}

// A search would print the same lines many times over, so output is dropped.
std::size_t drop_items(const void* /*items*/, std::size_t /*size*/, std::size_t count) { return count; }
int drop_character(int character) { return static_cast<unsigned char>(character); }

} // namespace

// All clocks show the same time.
time_t seconds_now() { return static_cast<time_t>(ask(Request::clock)); }

bool has_passed(const timespec& deadline) {
  const time_t now = seconds_now();
  return now > deadline.tv_sec || (now == deadline.tv_sec && deadline.tv_nsec == 0);
}

std::uint64_t perform(const Event& event) { return ask(Request::event, &event); }

std::uint64_t outside(std::uint64_t (*function)(const void*), const void* argument, std::size_t size) {
  return own_area() ? ask(Request::outside, function, argument, size) : function(argument);
}

std::vector<StandIn> process_stand_ins() {
  std::vector<StandIn> all{{"clock_gettime", read_timespec},
                           {"gettimeofday", read_timeval},
                           {"time", read_seconds},

                           {"abort", aborts},
                           {"raise", raises},
                           {"__assert_fail", fails_assertion},
                           {"__stack_chk_fail", smashes_stack},

                           {"__asan_handle_no_return", clear_stack_shadow},
                           {"fwrite", drop_items}};
  const auto add = [&all](auto* function, std::initializer_list<const char*> symbols) {
    for (const char* symbol : symbols) {
      all.emplace_back(symbol, function);
    }
  };
  add(idle, {"nanosleep", "clock_nanosleep", "usleep", "sleep", "sched_yield"});
  add(exits, {"exit", "_exit", "quick_exit"});
  add(drop_character, {"putc", "fputc", "putchar"});
  add(succeed, {"printf", "fprintf", "vprintf", "vfprintf", "__printf_chk", "__fprintf_chk", "__vfprintf_chk", "puts",
                "fputs", "fflush", "perror", "__cxa_atexit"});
  // This check of UndefinedBehaviorSanitizer probes memory through a pipe.
  add(succeed, {"__ubsan_handle_dynamic_type_cache_miss", "__ubsan_handle_dynamic_type_cache_miss_abort"});
  add(offends_sanitizer,
      {"__asan_report_load1", "__asan_report_load2", "__asan_report_load4", "__asan_report_load8",
       "__asan_report_load16", "__asan_report_load_n", "__asan_report_store1", "__asan_report_store2",
       "__asan_report_store4", "__asan_report_store8", "__asan_report_store16", "__asan_report_store_n"});
  return all;
}

} // namespace aqlsim::x86
