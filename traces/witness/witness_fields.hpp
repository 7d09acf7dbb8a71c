// The fields of a witness file, listed once for both reading and writing.
//
// `io.field` is always there; `io.optional` is left out when it has the given value. Each struct is taken apart by
// a structured binding, so a new member does not compile until it has a place in the file.
#pragma once

#include <aqlsim/core/witness.hpp>

#include <concepts>

namespace aqlsim::witness_format {

inline constexpr std::string_view format_name = "aqlsim-witness";

/// Addresses and memory contents are hexadecimal text: many JSON tools round numbers above 2^53.
template <class Word> struct Hex {
  Word& word;
};
template <class Word> Hex(Word&) -> Hex<Word>;

template <class T, class Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

void fields(auto& io, MaybeConst<Workload> auto& workload) {
  auto& [writer, producers, packets, slots, ring, kernargs, batch] = workload;
  auto& [kind, reservation, omit] = writer;
  auto& [body, kernarg, doorbell] = omit;
  io.field("writer", kind);
  io.field("reserve", reservation);
  io.field("producers", producers);
  io.field("packets", packets);
  io.field("slots", slots);
  io.field("ring", ring);
  io.field("kernargs", kernargs);
  io.field("batch", batch);
  io.optional("omit_body_fence", body, false);
  io.optional("omit_kernarg_fence", kernarg, false);
  io.optional("omit_doorbell_fence", doorbell, false);
}

void fields(auto& io, MaybeConst<GpuSpec> auto& gpu) {
  auto& [architecture, link] = gpu;
  io.field("architecture", architecture);
  io.field("link", link);
}

void fields(auto& io, MaybeConst<QueueSpec> auto& queue) {
  auto& [slots, ring, doorbell, gpu, ring_in_device_memory, headers_initialised, first_id] = queue;
  io.field("slots", slots);
  io.field("ring", ring);
  io.field("doorbell", doorbell);
  io.optional("gpu", gpu, GpuId{0});
  io.optional("ring_in_device_memory", ring_in_device_memory, false);
  io.optional("headers_initialised", headers_initialised, true);
  io.optional("first_id", Hex{first_id.value}, std::uint64_t{0});
}

void fields(auto& io, MaybeConst<BufferSpec> auto& buffer) {
  auto& [title, size, type, kernarg_block, coherence, home, initial] = buffer;
  io.field("name", title);
  io.field("size", size);
  io.field("type", type);
  io.optional("kernarg_block", kernarg_block, Bytes{0});
  io.optional("coherence", coherence, Coherence::fine_grained);
  io.optional("home", home, std::optional<GpuId>{});
  io.optional("initial", Hex{initial}, std::vector<std::uint64_t>{});
}

void fields(auto& io, MaybeConst<SignalSpec> auto& signal) {
  auto& [title, initial] = signal;
  io.field("name", title);
  io.field("initial", Hex{initial});
}

void fields(auto& io, MaybeConst<KernelSpec> auto& kernel) {
  auto& [title] = kernel;
  io.field("name", title);
}

void fields(auto& io, MaybeConst<Layout> auto& layout) {
  auto& [gpus, queues, buffers, signals, kernels] = layout;
  io.field("gpus", gpus);
  io.field("queues", queues);
  io.field("buffers", buffers);
  io.field("signals", signals);
  io.field("kernels", kernels);
}

/// The size and type of its ring are in the layout, and only hardware has a runtime's doorbell.
void fields(auto& io, MaybeConst<Queue> auto& queue) {
  auto& [ring, slots, write_index, read_index, doorbell, reserved, committed, ring_type, runtime_doorbell] = queue;
  io.field("ring", ring);
  io.field("write_index", write_index);
  io.field("read_index", read_index);
  io.field("doorbell", doorbell);
  io.field("reserved", reserved);
  io.field("committed", committed);
}

void fields(auto& io, MaybeConst<Bindings> auto& bindings) {
  auto& [queues, buffers, signals, kernels, hdp_flush_registers, probe] = bindings;
  auto& [kernel_object, default_kernargs, default_kernarg_step] = probe;
  io.field("queues", queues);
  io.field("buffers", buffers);
  io.field("signals", signals);
  io.field("kernels", kernels);
  io.field("hdp_flush_registers", hdp_flush_registers);
  io.field("probe_kernel", kernel_object);
  io.optional("probe_kernargs", default_kernargs, Address{});
  io.optional("probe_kernarg_step", default_kernarg_step, Bytes{0});
}

void fields(auto& io, MaybeConst<Site> auto& site) {
  auto& [file, function, line] = site;
  io.field("file", file);
  io.field("line", line);
  io.field("function", function);
}

void fields(auto& io, MaybeConst<Performed> auto& performed) {
  auto& [kind, width, same_instruction, scope, flat, address, value, condition, text, site] = performed.event;
  auto& [comparison, operand, mask] = condition;
  io.field("kind", kind);
  io.place("place", address);
  io.optional("address", address, Address{});
  io.optional("width", width, std::uint8_t{0});
  io.optional("value", Hex{value}, std::uint64_t{0});
  io.optional("result", Hex{performed.result}, std::uint64_t{0});
  io.optional("comparison", comparison, Comparison::equal);
  io.optional("operand", Hex{operand}, std::int64_t{0});
  io.optional("mask", Hex{mask}, ~std::uint64_t{0});
  io.optional("same_instruction", same_instruction, false);
  io.optional("scope", scope, Scope::single_thread);
  io.optional("flat", flat, false);
  io.optional("text", text, std::string_view{});
  io.site("site", site);
}

void fields(auto& io, MaybeConst<Script> auto& script) {
  auto& [thread, events] = script;
  io.field("name", thread);
  io.field("events", events);
}

void fields(auto& io, MaybeConst<Step> auto& step) {
  auto& [action, agent, index] = step;
  io.field("action", action);
  io.field("agent", agent);
  io.optional("index", index, std::uint32_t{0});
}

/// The format, the version and the table of sites are the reader's and writer's own business.
void fields(auto& io, MaybeConst<Witness> auto& witness) {
  auto& [scenario, workload, layout, bindings, rules_left_out, processor, finding, scripts, host_threads, steps,
         texts] = witness;
  io.field("scenario", scenario);
  io.field("processor", processor);
  io.field("finding", finding);
  io.optional("workload", workload, std::optional<Workload>{});
  io.field("layout", layout);
  if (io.version() >= 2) {
    io.field("addresses", bindings);
    io.optional("rules_left_out", rules_left_out, std::vector<Rule>{});
  }
  io.field("host_threads", host_threads);
  io.field("threads", scripts);
  io.field("steps", steps);
}

} // namespace aqlsim::witness_format
