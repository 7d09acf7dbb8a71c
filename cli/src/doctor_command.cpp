#include "command.hpp"

#include <aqlsim/hw/diagnosis.hpp>

#include <fmt/core.h>

namespace aqlsim::cli {
namespace {

std::string doctor_line(std::string_view label, std::string_view text) {
  return fmt::format("  {:<16}{}\n", label, printable(text));
}

const char* yes_or_no(bool holds) { return holds ? "yes" : "no"; }

std::string availability_lines(const std::vector<Availability>& items) {
  std::string lines;
  for (const Availability& item : items) {
    lines += doctor_line(item.name, (item.available ? "" : "unavailable: ") + item.detail);
  }
  return lines;
}

std::string diagnosis_text(const Diagnosis& found) {
  std::string text = "CPU\n" + doctor_line("model", found.cpu) +
                     doctor_line("usable CPUs", std::to_string(found.usable_cpus)) +
                     doctor_line("MOVDIR64B", yes_or_no(found.has_movdir64b)) +
                     doctor_line("writer", fmt::format("{}: {}", name(found.writer.kind), found.writer.reason)) +
                     "Runtimes\n" + availability_lines(found.runtimes);
  for (std::size_t index = 0; const RocrGpu& gpu : found.gpus) {
    text += fmt::format("GPU {}\n", index++) + doctor_line("model", gpu.product) +
            doctor_line("architecture", gpu.architecture) + doctor_line("probe kernel", yes_or_no(gpu.probe)) +
            doctor_line("large BAR", yes_or_no(gpu.visible_memory)) +
            doctor_line("device rings", yes_or_no(gpu.device_rings)) +
            doctor_line("HDP flush", yes_or_no(gpu.hdp_flush)) +
            doctor_line("barrier-value", yes_or_no(gpu.barrier_value));
  }
  return text + "Backends\n" + doctor_line("sim", "the simulator, which needs none of the above") +
         availability_lines(found.backends);
}

Json availability_json(const std::vector<Availability>& items) {
  Json list = Json::array();
  for (const Availability& item : items) {
    list.push(Json::object({{"name", item.name}, {"available", item.available}, {"detail", item.detail}}));
  }
  return list;
}

Json diagnosis_json(const Diagnosis& found) {
  Json gpus = Json::array();
  for (const RocrGpu& gpu : found.gpus) {
    gpus.push(Json::object({{"product", gpu.product},
                            {"architecture", gpu.architecture},
                            {"probe_kernel", gpu.probe},
                            {"large_bar", gpu.visible_memory},
                            {"device_rings", gpu.device_rings},
                            {"hdp_flush", gpu.hdp_flush},
                            {"barrier_value", gpu.barrier_value}}));
  }
  return Json::object({{"cpu", found.cpu},
                       {"usable_cpus", found.usable_cpus},
                       {"movdir64b", found.has_movdir64b},
                       {"writer", found.writer.kind},
                       {"writer_reason", found.writer.reason},
                       {"runtimes", availability_json(found.runtimes)},
                       {"gpus", gpus},
                       {"backends", availability_json(found.backends)}});
}

} // namespace

void add_doctor_command(CommandLine& line) {
  line.add("doctor", "Say what this machine can run, and why not the rest", [](const Console& console) {
    const Diagnosis found = diagnose();
    console.print(diagnosis_text(found));
    console.print_json(diagnosis_json(found));
    return ExitStatus::clean;
  });
}

} // namespace aqlsim::cli
