#include "explain/reads.hpp"

#include "memory/gpu_mapping.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

const WaveCaches& caches_of(const Machine& machine, ThreadId wave) {
  return machine.caches.state().waves[machine.waves.wave_of(wave).value];
}

/// Whether the wavefront's access asked to pass an L2 cache that cannot be passed.
bool stops_at_l2(const Machine& machine, const Entry& access) {
  if (machine.is_host(access.thread)) {
    return false;
  }
  const Op& op = *access.ops.front();
  const GpuSpec gpu = machine.memory.layout.gpus[caches_of(machine, access.thread).gpu.value];
  return op.event.scope == Scope::system && !can_bypass_l2(gpu) &&
         is_cached_in_l2(gpu, op.region->coherence, op.region->home);
}

/// A barrier that the store's workgroup passed between the store and the read.
std::optional<EntryIndex> barrier_after(const Account& account, EntryIndex store, EntryIndex read) {
  const Machine& machine = account.machine;
  const ThreadId writer = account.journal[store].thread;
  for (EntryIndex index = store + 1; index < read && !machine.is_host(writer); ++index) {
    const Entry& entry = account.journal[index];
    if (entry.is_instruction() && entry.ops.front()->kind == EventKind::workgroup_barrier &&
        are_in_one_workgroup(machine, entry.thread, writer)) {
      return index;
    }
  }
  return std::nullopt;
}

/// The read took an old copy although its wavefront had acquired, since the write had not arrived by then.
struct EarlyAcquire {
  EntryIndex acquire;
  EntryIndex arrival;
};

std::optional<EarlyAcquire> early_acquire(const Account& account, EntryIndex read) {
  const Journal& journal = account.journal;
  const Entry& entry = journal[read];
  const auto acquire = account.last([&](const Entry& other) {
    return &other < &entry && other.is_instruction() && other.thread == entry.thread &&
           other.ops.front()->kind == EventKind::acquire;
  });
  const auto arrival = account.last([&](const Entry& other) { return &other < &entry && other.issue == entry.missed; });
  const bool found = entry.miss == Miss::behind_old_value && acquire > entry.missed && arrival > acquire;
  return found ? std::optional{EarlyAcquire{*acquire, *arrival}} : std::nullopt;
}

/// Whether `reader` is another thread's read of something that followed the access in its thread.
bool sees_past(const Journal& journal, const Entry& reader, EntryIndex access) {
  const ThreadId thread = journal[access].thread;
  return reader.source && !reader.ops.empty() && reader.thread != thread && !journal[*reader.source].ops.empty() &&
         journal[*reader.source].thread == thread && journal.issue_of(*reader.source) > access;
}

/// A store on its way is an ordering matter only if something later of its thread has taken effect.
Rule why_missed(const Account& account, EntryIndex read) {
  const Machine& machine = account.machine;
  const Entry& entry = account.journal[read];
  const Entry& store = account.journal[*entry.missed];
  if (const std::optional<EarlyAcquire> early = early_acquire(account, read); early && !machine.is_host(store.thread)) {
    const Entry& arrival = account.journal[early->arrival];
    return arrival.step.action == Action::serve                        ? Rule::accesses_in_flight
           : arrival.value == static_cast<std::uint64_t>(Level::agent) ? Rule::dirty_l2
                                                                       : Rule::unordered_wave_stores;
  }
  if (entry.miss == Miss::behind_old_value) {
    return machine.is_host(entry.thread) ? Rule::early_wc_load
           : stops_at_l2(machine, entry) ? Rule::no_l2_bypass
                                         : Rule::stale_cache;
  }
  if (entry.miss == Miss::in_cache) {
    return stops_at_l2(machine, store) ? Rule::no_l2_bypass : Rule::dirty_l2;
  }
  const auto since = std::span{account.journal.entries()}.first(read).subspan(*entry.missed + 1);
  const auto is_own = [&store](const Entry& later) { return !later.ops.empty() && later.thread == store.thread; };
  if (!machine.is_host(store.thread)) {
    const auto shows_progress = [&](const Entry& later) {
      return entry.miss == Miss::unserved
                 ? sees_past(account.journal, later, *entry.missed)
                 : is_own(later) && (!later.is_instruction() || !is_store(later.ops.front()->kind));
    };
    const bool went_on = barrier_after(account, *entry.missed, read) || std::ranges::any_of(since, shows_progress);
    return !went_on                       ? Rule::interleaving
           : entry.miss == Miss::unserved ? Rule::accesses_in_flight
                                          : Rule::unordered_wave_stores;
  }
  Rule rule = Rule::interleaving;
  for (const Entry& later : since) {
    if (is_own(later) && later.step.action == Action::drain && later.issue >= entry.missed) {
      return store.ops.front()->data_path  ? Rule::host_data_path
             : later.issue == entry.missed ? Rule::wide_store_pieces
                                           : Rule::weak_stores;
    }
    rule = is_own(later) && later.reads() ? Rule::store_buffering : rule;
  }
  return rule;
}

bool was_loaded_by_its_gpu(const Account& account, EntryIndex read) {
  const Machine& machine = account.machine;
  const Entry& entry = account.journal[read];
  return std::ranges::any_of(std::span{account.journal.entries()}.first(read), [&](const Entry& earlier) {
    return earlier.is_instruction() && !machine.is_host(earlier.thread) &&
           earlier.ops.front()->cell == entry.ops.front()->cell && earlier.ops.front()->reads() &&
           caches_of(machine, earlier.thread).gpu == caches_of(machine, entry.thread).gpu;
  });
}

void tell_miss(Account& account, EntryIndex read) {
  const Entry& entry = account.journal[read];
  constexpr std::array remarks{
      ", which has not landed at the read below", ", which is still in flight at the read below",
      ", which stays in a cache, out of sight of the read below", ", which the read below misses"};
  account.tell(entry.missed, remarks.at(static_cast<std::size_t>(entry.miss)));
  account.tell(barrier_after(account, *entry.missed, read), ", which waits for no access");
  if (const std::optional<EarlyAcquire> early = early_acquire(account, read)) {
    account.tell(early->acquire, ", before the write above has arrived");
    account.tell(early->arrival);
    account.tell(read, " from a cache");
  } else if (entry.miss != Miss::behind_old_value) {
    account.tell(read);
  } else if (account.machine.is_host(entry.thread)) {
    account.tell(read, " ahead of its earlier loads");
  } else {
    account.tell(read, was_loaded_by_its_gpu(account, read)
                           ? " from a cache"
                           : " from a cache; that its GPU never loaded the word promises nothing without an acquire");
  }
}

/// It was served after later accesses of its wavefront, and read what it would not have read at its issue.
bool is_overtaken(const Journal& journal, const Entry& read) {
  if (!read.issue || !journal[*read.issue].superseded || read.source < read.issue) {
    return false;
  }
  // An atomic could as well have been issued later, unless someone has seen what came after it.
  return std::any_of(&journal[*read.issue] + 1, &read, [&](const Entry& later) {
    if (read.ops.front()->kind == EventKind::load) {
      return later.is_instruction() && later.thread == read.thread;
    }
    return sees_past(journal, later, *read.issue);
  });
}

/// The read was served after later accesses of its wavefront.
void tell_overtaken(Account& account, EntryIndex read) {
  const Entry& entry = account.journal[read];
  account.tell(entry.issue);
  for (EntryIndex index = *entry.issue + 1; index < read; ++index) {
    if (const Entry& later = account.journal[index]; later.is_instruction() && later.thread == entry.thread) {
      account.mention(index);
    }
  }
  if (entry.source) {
    const EntryIndex store = account.journal.issue_of(*entry.source);
    account.tell(store, store > *entry.issue ? ", too early: the access above is still in flight" : "");
    account.mention(entry.source);
  }
  account.tell(read);
}

/// The store that the read's source replaced, if the reader never saw it.
std::optional<EntryIndex> replaced_unread(const Account& account, EntryIndex read) {
  const Journal& journal = account.journal;
  const Entry& entry = journal[read];
  const EntryIndex source = journal.issue_of(*entry.source);
  if (entry.ops.front()->kind != EventKind::load || journal[source].ops.empty() ||
      !is_store(journal[source].ops.front()->kind)) {
    return std::nullopt;
  }
  std::optional<EntryIndex> replaced;
  for (const EntryIndex write : journal.writes_to(entry.ops.front()->range())) {
    replaced = write < *entry.source && journal.issue_of(write) < source ? journal.issue_of(write) : replaced;
  }
  const bool seen = account
                        .last([&](const Entry& other) {
                          return other.thread == entry.thread && other.source && !other.ops.empty() &&
                                 journal.issue_of(*other.source) == replaced;
                        })
                        .has_value();
  return seen || journal[source].thread == entry.thread ? std::nullopt : replaced;
}

/// An older store of a wavefront has arrived after a newer one, and so replaced it.
Rule tell_late_landing(Account& account, EntryIndex read) {
  const Journal& journal = account.journal;
  const Entry& entry = journal[read];
  if (!entry.source || journal[*entry.source].step.action != Action::write_back) {
    return Rule::interleaving;
  }
  const EntryIndex older = journal.issue_of(*entry.source);
  for (const EntryIndex write : journal.writes_to(entry.ops.front()->range())) {
    if (write < *entry.source && journal.issue_of(write) > older && journal[write].thread != journal[older].thread) {
      account.tell(older);
      account.tell(journal.issue_of(write));
      account.tell(entry.source, ", and replaces the newer one");
      account.tell(read);
      return journal[*entry.source].value == static_cast<std::uint64_t>(Level::wave) ? Rule::unordered_wave_stores
                                                                                     : Rule::dirty_l2;
    }
  }
  return Rule::interleaving;
}

void tell_stores_to_come(Account& account, const Entry& read) {
  for (ThreadId other; other.value < account.machine.thread_count().value; ++other.value) {
    const std::vector<const Op*> next = account.journal.upcoming(other);
    const auto store =
        std::ranges::find_if(next, [&](const Op* op) { return op->writes() && op->overlaps(*read.ops.front()); });
    if (other != read.thread && store != next.end()) {
      account.add({thread_name(account.machine, other),
                   "only later " + describe_instruction(account.machine.memory.regions, {&*store, 1}),
                   to_string((*store)->event.site)});
    }
  }
}

/// A read that no ordering rule has touched.
void tell_plain_read(Account& account, EntryIndex read, bool is_last) {
  const Entry& entry = account.journal[read];
  const std::optional<EntryIndex> source =
      entry.source ? std::optional{account.journal.issue_of(*entry.source)} : std::nullopt;
  if (!is_last) {
    account.mention(read);
    account.mention(source);
    return;
  }
  if (entry.missed) {
    tell_miss(account, read);
    account.mention(source);
    return;
  }
  account.tell(read);
  const std::optional<EntryIndex> replaced = source ? replaced_unread(account, read) : std::nullopt;
  account.tell(replaced);
  account.tell(source, replaced ? ", reusing it before the store above has been read" : "");
  tell_stores_to_come(account, entry);
}

Rule tell_reads_of(Account& account, ThreadId thread, EntryIndex end, std::size_t depth) {
  constexpr std::size_t most_reads = 3;
  constexpr std::size_t most_threads = 4;
  const Journal& journal = account.journal;
  Rule rule = Rule::interleaving;
  std::vector<EntryIndex> plain;
  std::optional<EntryIndex> late;
  for (EntryIndex index = end; index-- > 0;) {
    const Entry& entry = journal[index];
    if (entry.ops.empty() || entry.thread != thread || !entry.reads()) {
      continue;
    }
    const bool overtaken = is_overtaken(journal, entry);
    const Rule found = rule == Rule::interleaving && entry.missed ? why_missed(account, index) : Rule::interleaving;
    if (found != Rule::interleaving) {
      rule = found;
      tell_miss(account, index);
    } else if (overtaken && !late) {
      late = index;
    } else if ((entry.source || entry.missed || entry.ops.front()->kind == EventKind::load) &&
               plain.size() < most_reads) {
      plain.push_back(index);
    }
  }
  if (late && rule == Rule::interleaving) {
    rule = Rule::accesses_in_flight;
    tell_overtaken(account, *late);
  }
  if (!plain.empty() && rule == Rule::interleaving) {
    rule = tell_late_landing(account, plain.front());
  }
  for (const EntryIndex read : plain) {
    // The thread may have been handed a value that another had read wrongly.
    const std::optional<EntryIndex> source = journal[read].source;
    if (const Entry* store = source ? &journal[journal.issue_of(*source)] : nullptr;
        store != nullptr && !store->ops.empty() && store->thread != thread && rule == Rule::interleaving &&
        depth < most_threads) {
      rule = tell_reads_of(account, store->thread, journal.issue_of(*source), depth + 1);
      if (rule != Rule::interleaving) {
        account.tell(journal.issue_of(*source));
        account.tell(read);
      }
    }
  }
  for (const EntryIndex read : plain) {
    if (depth == 0) {
      tell_plain_read(account, read, read == plain.front() && rule == Rule::interleaving);
    }
  }
  return rule;
}

} // namespace

Rule tell_reads(Account& account) { return tell_reads_of(account, account.fault.thread, account.final_entry() + 1, 0); }

Finding explain_failed_require(Account& account, const Op& require) {
  const Rule rule = tell_reads(account);
  const std::string thread = thread_name(account.machine, account.fault.thread);
  account.add({thread, describe_instruction(account.machine.memory.regions, std::array{&require}),
               to_string(require.event.site)});
  const bool on_device = rule >= Rule::host_data_path && rule != Rule::interleaving;
  return account.finding(on_device ? FindingKind::stale_read : FindingKind::assertion_failed,
                         fmt::format("{} requires that {}", thread, require.event.text), rule);
}

} // namespace aqlsim::sim
