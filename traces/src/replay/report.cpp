#include "replay/chains.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace aqlsim::trace {
namespace {

std::string counted(std::uint64_t count, std::string_view one, std::string_view many = "") {
  return count == 1     ? fmt::format("1 {}", one)
         : many.empty() ? fmt::format("{} {}s", count, one)
                        : fmt::format("{} {}", count, many);
}

std::string shortened(std::string_view kernel) {
  constexpr std::size_t longest = 120;
  return fmt::format("{}{}", kernel.substr(0, longest), kernel.size() > longest ? "..." : "");
}

std::string at_line(LineNumber line) { return line.value != 0 ? fmt::format("line {}", line.value) : ""; }

std::string what_it_awaits(const Wait& wait) {
  if (wait.signal.null()) {
    return wait.packet ? "waits for any of no signals, which never happens" : "waits; the trace does not say for what";
  }
  constexpr auto symbols = name_list("==", "!=", "<", ">=");
  const Condition& until = wait.condition;
  std::string text = fmt::format("waits for signal {:#x}", wait.signal.handle.value);
  if (until != equal_to(0) && (until.comparison != Comparison::less || until.operand != 1)) {
    text += fmt::format("{} {} {}", until.mask != Condition{}.mask ? fmt::format(" & {:#x}", until.mask) : "",
                        symbols.at(static_cast<std::size_t>(until.comparison)), until.operand);
  }
  text += wait.value ? fmt::format(", which is {}", *wait.value) : "";
  return wait.holds_up ? fmt::format("{}, and holds up {}", text, to_string(*wait.holds_up)) : text;
}

std::string list_chain(const Chain& chain) {
  std::string text;
  for (const Cause& cause : causes_of(chain)) {
    text += printable(fmt::format("  {} {}{}", cause.actor, cause.action,
                                  cause.where.empty() ? "" : "  [" + cause.where + "]")) +
            '\n';
  }
  return text;
}

std::string list_remarks(std::string_view heading, const std::vector<Remark>& remarks) {
  std::string text = remarks.empty() ? "" : fmt::format("\n{}:\n", heading);
  for (const Remark& remark : remarks) {
    text += fmt::format("  {}{}{}\n", at_line(remark.line), remark.line.value != 0 ? ": " : "", printable(remark.text));
  }
  return text;
}

std::string list_queues(const std::vector<QueueSummary>& queues) {
  constexpr std::size_t most_queues = 16;
  const bool processes =
      std::ranges::any_of(queues, [&](const auto& queue) { return queue.process != queues.front().process; });
  std::string text;
  for (const QueueSummary& queue : std::span{queues}.first(std::min(queues.size(), most_queues))) {
    text += fmt::format("  queue {} ({:#x}{}): {}", queue.created.queue.value, queue.created.address.value,
                        processes ? fmt::format(", process {}", queue.process.value) : "",
                        counted(queue.packets.value, "packet"));
    text += queue.unseen.value != 0 ? fmt::format(", and {} that the trace skips", queue.unseen.value) : "";
    text += queue.stalled.value != 0 ? fmt::format("; {} stalled", queue.stalled.value) : "";
    text +=
        queue.last_kernel.empty() ? "\n" : fmt::format("; last kernel {}\n", printable(shortened(queue.last_kernel)));
  }
  return queues.size() > most_queues ? text + fmt::format("  and {} more\n", queues.size() - most_queues) : text;
}

} // namespace

std::string to_string(NativeThreadId thread) {
  // A pthread handle is an address; a kernel's thread id is small.
  return thread.value == 0          ? "a thread"
         : thread.value >> 32U != 0 ? fmt::format("thread {:#x}", thread.value)
                                    : fmt::format("thread {}", thread.value);
}

std::string to_string(const TracedPacket& packet) {
  if (!packet.queue) {
    return "a copy";
  }
  const std::string_view what = packet.kernel.empty() ? name(packet.kind) : std::string_view{packet.kernel};
  return fmt::format("queue {} packet {} ({})", packet.queue->value, packet.id.value, shortened(what));
}

std::vector<Cause> causes_of(const Chain& chain) {
  std::vector<Cause> causes;
  for (const Wait& wait : chain.waits) {
    const bool last = &wait == &chain.waits.back();
    if (last && chain.omitted != 0) {
      causes.push_back({"...", counted(chain.omitted, "more wait"), ""});
    }
    causes.push_back({wait.packet ? to_string(*wait.packet) : to_string(wait.origin.thread), what_it_awaits(wait),
                      at_line(wait.origin.line)});
    if (wait.setter) {
      const std::string_view outcome = !last                          ? ""
                                       : chain.end == ChainEnd::cycle ? "; its queue is stalled, as above"
                                                                      : "; the trace does not show that it completed";
      causes.push_back(
          {to_string(*wait.setter),
           fmt::format("should set it{}{}", wait.after ? ", after " + to_string(*wait.after) : "", outcome),
           at_line(wait.setter->line)});
    } else if (wait.signal.null()) {
      continue;
    } else if (chain.end == ChainEnd::external) {
      causes.push_back({"something outside the trace", "should set it", ""});
    } else {
      causes.push_back({"the host or a kernel", "would have to set it: no packet that is left does", ""});
    }
  }
  return causes;
}

PacketCount ReplayResult::total() const {
  return PacketCount{std::transform_reduce(packets.begin(), packets.end(), std::uint64_t{0}, std::plus{},
                                           [](PacketCount count) { return count.value; })};
}

std::string ReplayResult::report() const {
  constexpr auto sources = name_list("recording", "HIP log", "profile");
  std::vector<std::string> kinds;
  for (std::size_t kind = 0; kind < packets.size(); ++kind) {
    if (packets.at(kind).value != 0) {
      kinds.push_back(fmt::format("{} {}", packets.at(kind).value, names_of(PacketKind{}).at(kind)));
    }
  }
  std::string text =
      fmt::format("  {} with {}{}{}\n", sources.at(static_cast<std::size_t>(source)), counted(total().value, "packet"),
                  kinds.empty() ? "" : fmt::format(" ({})", fmt::join(kinds, ", ")),
                  copies != 0 ? " and " + counted(copies, "copy", "copies") : "");
  text += list_queues(queues);
  if (external_signals != 0) {
    text += fmt::format("  {} from outside the trace, taken as set\n", counted(external_signals, "external signal"));
  }
  if (source == Source::profile) {
    text += "  a profile shows no barriers or signals, so only the dispatches' sizes are checked\n";
  } else if (verdict == Verdict::clean) {
    text += "  under a correct writer, every packet is valid and can complete\n";
  }
  text += reason.empty() ? "" : fmt::format("  inconclusive: {}\n", printable(reason));
  text += finding ? '\n' + aqlsim::report(*finding) : "";
  const bool explained = finding && finding->kind == FindingKind::deadlock;
  for (const Chain& chain : std::span{chains}.subspan(explained ? 1 : 0)) {
    text += "\nwaiting when the trace ends:\n" + list_chain(chain);
  }
  std::vector<Remark> reported = faults;
  for (const TracedPacket& snapshot : snapshots) {
    reported.push_back({"the queue stopped at " + to_string(snapshot), snapshot.line});
  }
  text += list_remarks("faults", reported);
  if (gap_count > 1 || (gap_count == 1 && !reason.ends_with(gaps.front().text))) {
    text += list_remarks(counted(gap_count, "gap"), gaps);
  }
  return text;
}

} // namespace aqlsim::trace
