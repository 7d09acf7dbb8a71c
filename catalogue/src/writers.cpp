// The three writers with two producers, with and without each fence.
#include "families.hpp"

namespace aqlsim {
namespace {

Workload two_producers(Writer writer, MemoryType ring = MemoryType::write_back) {
  return {.writer = writer, .producers = ThreadCount{2}, .ring = ring};
}

Workload with_kernargs(Workload workload) {
  workload.kernargs = true;
  return workload;
}

void add_variants_of(WriterKind kind, std::vector<CatalogueEntry>& entries) {
  const auto add = [&](const std::string& suffix, const std::string& detail, const Workload& workload,
                       Expectations expected, Processor processor = Processor::hsa) {
    const std::string writer{name(kind)};
    entries.push_back({writer + "-" + suffix, "Two producers with the " + writer + " writer, " + detail,
                       factory_of(workload), std::move(expected), processor});
  };
  const Workload fetch_add = two_producers({kind});
  add("fetch-add", "reserving on the write index", with_kernargs(fetch_add), torn_when_split());
  add("split-fetch", "reserving on the write index, read by a processor that splits its fetch", fetch_add,
      torn_when_split(), Processor::amd_split);
  add("ordered", "moving the write index only over finished slots",
      with_kernargs(two_producers({kind, Reservation::ordered})), clean_everywhere(), Processor::amd_split);
  add("no-doorbell-fence", "and no fence before the doorbell", two_producers({kind, {}, {.doorbell = true}}),
      torn_when_split(everywhere(FindingKind::lost_wakeup)));
  if (kind == WriterKind::nt) {
    add("no-body-fence", "and no fence between body and header", two_producers({kind, {}, {.body = true}}),
        everywhere(FindingKind::torn_packet));
  } else {
    add("no-kernarg-fence", "and no fence after the kernargs",
        with_kernargs(two_producers({kind, {}, {.kernarg = true}})),
        torn_when_split(everywhere(FindingKind::stale_kernarg)));
  }
  if (kind == WriterKind::plain) {
    add("wc-ring", "on a write-combining ring", two_producers({kind}, MemoryType::write_combining), torn_when_split());
    add("wc-no-body-fence", "on a write-combining ring with no fence between body and header",
        two_producers({kind, {}, {.body = true}}, MemoryType::write_combining), everywhere(FindingKind::torn_packet));
  }
}

} // namespace

std::vector<CatalogueEntry> writer_scenarios() {
  std::vector<CatalogueEntry> entries;
  for (const WriterKind kind : {WriterKind::plain, WriterKind::nt, WriterKind::movdir64b}) {
    add_variants_of(kind, entries);
  }
  return entries;
}

} // namespace aqlsim
