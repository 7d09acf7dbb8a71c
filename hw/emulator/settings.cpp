#include "settings.hpp"

#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>

namespace aqlsim::emulator {
namespace {

std::string_view variable_text(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? text : "";
}

EmulatedFault parse_fault(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto kind = from_name<EmulatedFaultKind>(text.substr(0, colon));
  const std::string_view count = text.substr(colon + 1);
  PacketCount after;
  const auto [end, error] = std::from_chars(count.begin(), count.end(), after.value);
  if (!kind || error != std::errc{} || end != count.end()) {
    give_up(std::string{emulator_fault_variable} + " must be stall:N, error:N or crash:N");
  }
  return {*kind, after};
}

Settings read_settings() {
  Settings read;
  if (const std::string_view text = variable_text(emulator_gpu_variable); !text.empty()) {
    const auto gpu = from_name<Architecture>(text);
    if (!gpu) {
      give_up(std::string{emulator_gpu_variable} + " must be gfx90a or gfx942");
    }
    read.gpu = *gpu;
  }
  if (const std::string_view text = variable_text(emulator_fault_variable); !text.empty()) {
    read.fault = parse_fault(text);
  }
  return read;
}

} // namespace

const Settings& settings() {
  static const Settings once = read_settings();
  return once;
}

void give_up(const std::string& reason) {
  std::fprintf(stderr, "aqlsim emulated driver: %s\n", reason.c_str());
  _exit(2);
}

} // namespace aqlsim::emulator
