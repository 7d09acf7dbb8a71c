#include "witness/story.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

/// Why a read did not see a store that had been issued.
Rule why_missed(const Story& story, EntryIndex read) {
  const Entry& entry = story.run.journal[read];
  const Entry& store = story.run.journal[*entry.missed];
  if (entry.step.index != 0) {
    return Rule::stale_cache;
  }
  const auto since = std::span{story.run.journal}.first(read).subspan(*entry.missed + 1);
  if (store.thread.value >= story.machine.host_threads().value) {
    const bool went_on = std::ranges::any_of(since, [&](const Entry& later) {
      return !later.ops.empty() && later.thread == store.thread &&
             (later.step.action == Action::write_back || !is_store(later.ops.front()->kind));
    });
    return entry.missed_in_cache ? Rule::dirty_l2 : went_on ? Rule::unordered_wave_stores : Rule::interleaving;
  }
  // A pending store is an ordering matter only if something later of its thread has taken effect.
  Rule rule = Rule::interleaving;
  for (const Entry& later : since) {
    const bool own = !later.ops.empty() && later.thread == store.thread;
    if (own && later.step.action == Action::drain && later.source >= entry.missed) {
      return store.ops.front()->data_path   ? Rule::host_data_path
             : later.source == entry.missed ? Rule::wide_store_pieces
                                            : Rule::weak_stores;
    }
    rule = own && later.step.action == Action::execute && later.ops.front()->reads() ? Rule::store_buffering : rule;
  }
  return rule;
}

Finding explain_assertion(Story& story) {
  constexpr std::size_t most_reads = 3;
  const std::vector<Entry>& journal = story.run.journal;
  Rule rule = Rule::interleaving;
  std::size_t reads = 0;
  for (EntryIndex index = story.final_entry(); index-- > 0;) {
    const Entry& entry = journal[index];
    if (entry.step.action != Action::execute || entry.thread != story.fault.thread || !entry.ops.front()->reads()) {
      continue;
    }
    const Rule missed = entry.missed && rule == Rule::interleaving ? why_missed(story, index) : Rule::interleaving;
    if (missed != Rule::interleaving) {
      rule = missed;
      story.tell(entry.missed, ", which the read below misses");
      story.tell(index);
    } else if ((entry.source || entry.ops.front()->kind == EventKind::load) && ++reads <= most_reads) {
      story.tell(index);
      story.tell_with_source(entry.source);
    }
  }
  story.tell(story.final_entry());
  const bool on_device = rule >= Rule::host_data_path && rule != Rule::interleaving;
  return story.finding(
      on_device ? FindingKind::stale_read : FindingKind::assertion_failed,
      fmt::format("{} requires that {}", thread_name(story.machine, story.fault.thread), story.fault.op->event.text),
      rule);
}

} // namespace

Finding explain(Run& run) {
  Story story{run};
  const Fault& fault = story.fault;
  switch (fault.kind) {
  case Fault::Kind::kernarg_pending:
  case Fault::Kind::kernarg_overwritten: return explain_kernargs(story);
  case Fault::Kind::stuck: return explain_stuck(story);
  case Fault::Kind::assertion: return explain_assertion(story);
  case Fault::Kind::bad_address:
    story.tell(story.final_entry());
    return story.finding(FindingKind::bad_address, "an access lies outside the scenario's queues, buffers and signals",
                         std::nullopt);
  case Fault::Kind::doorbell_too_far:
    story.tell(story.final_entry());
    return story.finding(
        FindingKind::doorbell_past_write_index,
        fmt::format("the doorbell is rung with {} while the write index is {}", fault.op->event.value, fault.id.value),
        Rule::doorbell_protocol);
  case Fault::Kind::write_index_backwards:
    story.tell_with_source(story.last([&](const Entry& entry) {
      return &entry != &run.journal.back() && entry.lands() && entry.ops.front()->cell == fault.op->cell;
    }));
    story.tell_with_source(story.final_entry());
    return story.finding(FindingKind::doorbell_past_write_index,
                         fmt::format("the write index moves back from {} to {}, behind packets that it had covered",
                                     fault.id.value, run.machine.write_index(fault.queue).value),
                         Rule::doorbell_protocol);
  default: return explain_slot(story);
  }
}

} // namespace aqlsim::sim
