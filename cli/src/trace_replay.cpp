#include "trace_replay.hpp"

#include "results.hpp"

#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/traces/rerun.hpp>
#include <aqlsim/traces/timeline.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::cli {
namespace {

/// `check` with the command's options. It adds up the rows of the windows that it is given.
class WindowSearch final : public Backend {
public:
  explicit WindowSearch(CheckOptions options) : options_(std::move(options)) {}

  [[nodiscard]] std::string name() const override { return "sim"; }
  [[nodiscard]] std::optional<std::string> refusal(const Scenario&, const RunOptions&) override { return {}; }
  RunResult run(const Scenario& scenario, const RunOptions& options) override {
    options_.processors = {options.processor};
    options_.time_budget = options.deadline;
    ProcessorResult row = std::move(check(scenario, options_).results.front());
    sum.states.value += row.states.value;
    sum.collision_bound += row.collision_bound;
    sum.packets = std::max(sum.packets, row.packets);
    add_assumptions(sum.assumptions, assumptions_of(row));
    return {row.verdict, std::move(row.finding), std::move(row.witness), std::move(row.reason), {}, row.runs};
  }

  ProcessorResult sum;

private:
  CheckOptions options_;
};

struct SearchedPattern {
  CheckResult result;
  std::optional<trace::WindowPlace> place;
};

SearchedPattern search_pattern(const trace::SubmissionPattern& pattern, const CheckOptions& options) {
  SearchedPattern searched;
  for (const Processor processor : options.processors) {
    WindowSearch backend{options};
    auto [run, windows, place] =
        pattern.search(backend, {.processor = processor, .deadline = options.time_budget, .cancel = options.cancel});
    ProcessorResult& row = searched.result.results.emplace_back(backend.sum);
    row.processor = processor;
    row.verdict = run.verdict;
    row.finding = std::move(run.finding);
    row.witness = std::move(run.witness);
    row.reason = std::move(run.reason);
    row.runs = run.runs;
    row.elapsed = run.elapsed;
    searched.place = searched.place ? searched.place : place;
  }
  return searched;
}

/// What holds for every processor replaces a row that is no worse.
void apply_to_rows(CheckResult& rows, Verdict verdict, const std::optional<Finding>& finding,
                   const std::string& reason) {
  for (ProcessorResult& row : rows.results) {
    if (verdict > row.verdict) {
      row.verdict = verdict;
      row.finding = finding;
      row.reason = reason;
    }
  }
}

Json line_json(LineNumber line) { return line.value != 0 ? Json(line) : Json(); }
Json handle_json(Address address) { return fmt::format("{:#x}", address.value); }

Json traced_json(const std::optional<trace::TracedPacket>& packet) {
  if (!packet) {
    return {};
  }
  return Json::object({{"queue", packet->queue},
                       {"id", packet->queue ? Json(packet->id) : Json()},
                       {"kind", packet->queue ? name(packet->kind) : "copy"},
                       {"kernel", packet->kernel.empty() ? Json() : Json(packet->kernel)},
                       {"line", line_json(packet->line)}});
}

Json chain_json(const trace::Chain& chain) {
  Json waits = Json::array();
  for (const trace::Wait& wait : chain.waits) {
    waits.push(Json::object({{"process", wait.origin.process},
                             {"thread", wait.packet ? Json() : handle_json(Address{wait.origin.thread.value})},
                             {"packet", traced_json(wait.packet)},
                             {"holds_up", traced_json(wait.holds_up)},
                             {"signal", handle_json(wait.signal.handle)},
                             {"value", wait.value},
                             {"setter", traced_json(wait.setter)},
                             {"after", traced_json(wait.after)}}));
  }
  return Json::object({{"end", chain.end}, {"waits", waits}, {"omitted", chain.omitted}});
}

template <class Items, class Convert> Json list_json(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) {
    list.push(convert(item));
  }
  return list;
}

void add_trace_json(Json& json, const trace::ReplayResult& result) {
  Json packets = Json::object();
  for (const std::string_view kind_name : names_of(PacketKind{})) {
    const PacketKind kind = *from_name<PacketKind>(kind_name);
    const bool always =
        kind == PacketKind::kernel_dispatch || kind == PacketKind::barrier_and || kind == PacketKind::barrier_value;
    if (always || result.count(kind).value != 0) {
      packets.set(kind_name, result.count(kind));
    }
  }
  const auto queue_json = [](const trace::QueueSummary& queue) {
    return Json::object({{"queue", queue.created.queue},
                         {"process", queue.process},
                         {"address", handle_json(queue.created.address)},
                         {"packets", queue.packets},
                         {"unseen", queue.unseen},
                         {"stalled", queue.stalled},
                         {"last_kernel", queue.last_kernel.empty() ? Json() : Json(queue.last_kernel)}});
  };
  const auto remark_json = [](const trace::Remark& remark) {
    return Json::object({{"text", remark.text}, {"line", line_json(remark.line)}});
  };
  json.set("source", result.source)
      .set("packets", packets)
      .set("copies", result.copies)
      .set("queues", list_json(result.queues, queue_json))
      .set("external_signals", result.external_signals)
      .set("chains", list_json(result.chains, chain_json))
      .set("snapshots", list_json(result.snapshots, traced_json))
      .set("faults", list_json(result.faults, remark_json))
      .set("gaps", list_json(result.gaps, remark_json))
      .set("gap_count", result.gap_count);
}

/// What the command prints, part by part.
struct ReplayReport {
  CheckResult rows;
  std::string text;
  std::vector<std::pair<std::string_view, Json>> extras;

  void add_search(const trace::SubmissionPattern& pattern, const CheckOptions& options,
                  const std::optional<std::filesystem::path>& witness_path, const Console& console) {
    auto [result, place] = search_pattern(pattern, options);
    text += fmt::format("\nordering: {}\n  {}\n{}", console.paint(result.verdict()), pattern.scope(), result.report());
    const KeptWitnesses witnesses = keep_witnesses(result.results, console, false, witness_path);
    if (place) {
      text +=
          fmt::format("\n  numbered within the window that starts at packet {} of queue {}{}\n", place->first.value,
                      place->queue.value, place->line.value != 0 ? fmt::format(", line {}", place->line.value) : "");
      text += how_to_replay(witnesses);
    }
    const Json window =
        place ? Json::object({{"queue", place->queue}, {"first", place->first}, {"line", line_json(place->line)}})
              : Json();
    extras.emplace_back(
        "search",
        Json::object(
            {{"writer_assumed", true}, {"scope", pattern.scope()}, {"windows", pattern.size()}, {"window", window}}));
    extras.emplace_back("witness", first_file_json(witnesses));
    rows = std::move(result);
  }

  void add_timing(TimedReplay& timed) {
    const std::vector<Timing> timings = timed.finish();
    const TimedReplayOptions& options = timed.options();
    text +=
        fmt::format("\ntime, at {} pace: {}{}", name(options.pace), heading_of(options.profile), side_by_side(timings));
    extras.emplace_back("time", Json::object({{"profile", options.profile.name},
                                              {"pace", options.pace},
                                              {"processor", options.processor},
                                              {"timings", json_of(timings)}}));
  }

  void add_rerun(const trace::RerunResult& rerun, const Backend& backend) {
    const RunResult& run = rerun.run;
    const std::string outcome = rerun.submitted.value == 0 ? "no packet can complete, so nothing was submitted\n"
                                : run.finding              ? report(*run.finding)
                                : !rerun.complete          ? "it did not finish: " + printable(run.reason) + '\n'
                                                  : fmt::format("all completed; nothing was observed in {} run{}\n",
                                                                run.runs.value, run.runs.value == 1 ? "" : "s");
    text += fmt::format("\non {}{}: {} packets with harmless kernels\n  {}", backend.name(),
                        run.emulated ? " (emulated driver)" : "", rerun.submitted.value, outcome);
    extras.emplace_back("backend", Json::object({{"name", backend.name()},
                                                 {"emulated", run.emulated},
                                                 {"submitted", rerun.submitted},
                                                 {"taken", run.packets},
                                                 {"runs", run.runs},
                                                 {"observed", run.observed},
                                                 {"finding", run.finding}}));
    if (run.finding || !rerun.complete) {
      apply_to_rows(rows, run.finding ? Verdict::violation : Verdict::inconclusive, run.finding,
                    run.finding ? "" : run.reason);
    }
  }
};

} // namespace

void TraceReplay::declare(const Command& command) {
  command.option("--timeline", timeline_, "Write a timeline for ui.perfetto.dev");
  pattern_flags_ = {
      command.option("--writer", pattern_.writer.kind, "The writer to assume (default plain)"),
      command.option("--reserve", pattern_.writer.reservation, "How a slot is claimed (default fetch-add)"),
      command.option("--omit", omitted_, "A fence to leave out; may be repeated"),
      command.option("--processor", processors_, "The packet processor to model"),
      command.option("--ring", pattern_.ring, "The rings' memory type (default: the trace's, or wb)"),
      command.option("--window", pattern_.window, "Consecutive packets to search together (default 4)"),
      command.option("--witness", witness_, "Where to save a finding's witness (default: in aqlsim-witnesses/)"),
  };
  for (const Option& flag : pattern_flags_) {
    flag.group("Any of these searches a trace for ordering bugs");
  }
  search_.declare(command);
  timing_.declare(command);
  const std::string hardware = "A trace on hardware, with harmless kernels";
  const Option backend = command.option("--backend", backend_, "Where to submit it").group(hardware);
  command.flag("--emulate", backend_options_.emulate, "Use the emulated driver in place of a GPU")
      .needs(backend)
      .group(hardware);
  command.flag("--allow-malformed", run_options_.allow_malformed, "Use a writer that may tear packets on a real GPU")
      .needs(backend)
      .group(hardware);
  command.option("--runs", run_options_.runs, "How often to submit it (default 1)").needs(backend).group(hardware);
  command.examples("  AMD_LOG_LEVEL=4 ./app 2> app.log; aqlsim replay app.log\n"
                   "  aqlsim replay app.log --writer nt --omit doorbell-fence --processor amd\n"
                   "  aqlsim replay run.aqltrace --timeline run.json");
}

bool TraceReplay::searches() const { return std::ranges::any_of(pattern_flags_, &Option::given); }

void TraceReplay::require_unused() const {
  if (searches() || backend_ || timing_.given()) {
    throw InputError("a witness names its own writer and processor, so it takes only --timeline; to run it on "
                     "hardware, use validate");
  }
}

trace::PatternOptions TraceReplay::pattern_options() const {
  trace::PatternOptions options = pattern_;
  options.writer.omit = omitted_fences(omitted_);
  return options;
}

ExitStatus TraceReplay::run(const std::filesystem::path& file, const Console& console) const {
  std::vector<trace::Observer*> observers;
  std::optional<trace::SubmissionPattern> pattern;
  if (searches()) {
    observers.push_back(&pattern.emplace(pattern_options()));
  }
  std::unique_ptr<Backend> backend;
  std::optional<trace::Rerun> rerun;
  if (backend_) {
    backend = make_backend(*backend_, backend_options_);
    const Writer writer = searches() ? pattern_options().writer : Writer{.reservation = Reservation::ordered};
    RunOptions options = run_options_;
    if (options.runs.value == 0) {
      throw InputError("--runs must be at least 1");
    }
    options.processor = processors_.empty() ? Processor::hsa : processors_.front();
    observers.push_back(&rerun.emplace(*backend, writer, options));
  }
  std::optional<TimedReplay> timed;
  if (timing_.given()) {
    TimedReplayOptions options = timing_.options();
    options.writers = each_writer(pattern_options().writer);
    options.ring = pattern_.ring;
    options.processor = processors_.empty() ? options.processor : processors_.front();
    observers.push_back(&timed.emplace(std::move(options)));
  }
  std::optional<trace::TimelineFile> drawing;
  std::optional<trace::TraceTimeline> drawer;
  if (timeline_) {
    observers.push_back(&drawer.emplace(drawing.emplace(*timeline_).timeline()));
  }

  const trace::ReplayResult result = trace::replay(file, observers);
  if (drawer) {
    drawer->finish(result);
    drawing->commit();
  }
  ReplayReport report{.text = result.report()};
  if (pattern) {
    pattern->finish();
    report.add_search(*pattern, search_.options(console, distinct_processors(processors_)), witness_, console);
  } else {
    for (const Processor processor : all_processors) {
      report.rows.results.push_back({.processor = processor, .verdict = Verdict::clean, .packets = result.total()});
    }
  }
  apply_to_rows(report.rows, result.verdict, result.finding, result.reason);
  if (timed) {
    report.add_timing(*timed);
  }
  if (rerun) {
    report.add_rerun(rerun->finish(), *backend);
  }

  const Verdict verdict = report.rows.verdict();
  console.print(fmt::format("{}: {}\n{}", printable(file.string()), console.paint(verdict), report.text));
  if (console.json()) {
    Json json = json_of(report.rows);
    add_trace_json(json, result);
    for (const auto& [key, value] : report.extras) {
      json.set(key, value);
    }
    console.print_json(json);
  }
  return exit_status(verdict);
}

} // namespace aqlsim::cli
