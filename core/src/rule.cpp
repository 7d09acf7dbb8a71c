#include <aqlsim/core/rule.hpp>

#include <array>

namespace aqlsim {
namespace {

constexpr std::string_view amd_table = "AMD64 APM vol. 2, table 7-4";
constexpr std::string_view hsa_header = "HSA runtime API, hsa.h";
constexpr std::string_view llvm_guide = "LLVM AMDGPU user guide, memory model for gfx90a and gfx942";
constexpr std::string_view clr_kernargs = "ROCm/clr, rocvirtual.cpp, device kernargs";

constexpr std::array<RuleText, static_cast<std::size_t>(Rule::interleaving) + 1> rule_texts{{
    {"store-buffering", "A load may pass an earlier store to other bytes.", amd_table},
    {"store-forwarding", "A thread reads its own pending stores.", "Intel SDM vol. 3A, 8.2.2"},
    {"store-order", "Ordinary stores to write-back or uncached memory land in program order.", amd_table},
    {"same-address", "A thread's stores to the same bytes land in program order.", amd_table},
    {"weak-stores",
     "Non-temporal, write-combining and direct stores may pass other stores, and be passed, until a fence.",
     "AMD64 APM vol. 2, table 7-4; Intel SDM vol. 2, MOVDIR64B"},
    {"wide-store-pieces", "A store that spans aligned 8-byte pieces lands piece by piece, in any order.",
     "Intel SDM vol. 3A, 8.1.1 and 11.3.1"},
    {"direct-store-atomic", "MOVDIR64B lands as one 64-byte write.", "Intel SDM vol. 2, MOVDIR64B"},
    {"uncached-drains", "An uncached load or store follows all earlier stores.", amd_table},
    {"sfence", "SFENCE keeps earlier stores ahead of later stores, and orders no load.", amd_table},
    {"mfence", "MFENCE lands all earlier stores before anything later.", amd_table},
    {"locked", "A locked operation lands all earlier stores, and is atomic.", amd_table},
    {"early-wc-load", "A write-combining load may pass earlier loads, until LFENCE, MFENCE or a locked operation.",
     amd_table},

    {"early-fetch", "The processor may take a packet as soon as its header is valid, before any doorbell.",
     "HSA system architecture, as quoted in ROCm/clr 3959b5be1"},
    {"bounded-fetch", "AMD's processor fetches only slots that the write index or a doorbell has covered.",
     "ROCm/rocm-systems pull requests 6980 and 10377"},
    {"prefetch", "The processor may read later slots early and keep what it read.",
     "ROCm/rocm-systems pull request 2236"},
    {"split-fetch", "A fetch may be two 32-byte reads, in either order, with stores landing between them.",
     "ROCm/rocm-systems pull request 10377; the size is assumed"},
    {"progress-to-doorbell", "Progress is owed only up to the highest doorbell value.", "ROCm/clr 0711320cb"},
    {"sleep-on-invalid", "A processor that finds no packet may sleep until the next ring.",
     "ROCm/ROCR-Runtime d5b407807"},
    {"barrier-bit", "A packet with the barrier bit waits for all earlier packets of its queue.", hsa_header},
    {"barrier-blocks", "A barrier packet holds back its queue until its dependencies are met.", hsa_header},
    {"early-slot-release", "The read index may pass a packet that is still running.", "ROCm/ROCR-Runtime issue 105"},
    {"slot-ownership", "From its publication until its header is reset, a slot is the processor's.",
     "LLVM review D110679"},
    {"valid-packet", "Any header but INVALID publishes the slot, zero included, and the packet must be well formed.",
     hsa_header},
    {"doorbell-protocol", "The doorbell value is the id of a packet below the write index.",
     "ROCm/rocm-systems pull request 7796"},
    {"locked-doorbell", "A locked operation on a doorbell may be ignored.", "ROCm/rocm-systems f011a9506"},
    {"kernarg-ownership", "Kernel arguments are written before their packet is published, and stay until it completes.",
     hsa_header},
    {"signal-ownership",
     "From a packet's fetch to its completion, its completion signal is the processor's to count down.", hsa_header},
    {"ids-in-order", "Packets launch in the order of their ids, so an id without a packet stops every later one.",
     hsa_header},

    {"host-data-path", "CPU writes to device memory over PCIe may be passed by writes to anywhere else.", clr_kernargs},
    {"hdp-flush", "A write to the HDP flush register is complete once the register has been read back.", clr_kernargs},
    {"read-back", "A CPU read of device memory follows the CPU's earlier writes to that device.",
     "PCI Express base specification, 2.4"},
    {"stale-cache", "A GPU cache may keep any value that memory has held since the cache was invalidated.", llvm_guide},
    {"unordered-wave-stores", "A wavefront's accesses to different addresses are unordered until it waits for them.",
     llvm_guide},
    {"in-flight",
     "A wavefront's load or atomic may be served after its later accesses, until it uses the result or waits.",
     llvm_guide},
    {"dirty-l2", "A store may stay in the L2 cache, unseen beyond it, until a release of a wider scope.", llvm_guide},
    {"no-l2-bypass", "On gfx90a no load, store or atomic passes the L2 cache, whatever its scope.", llvm_guide},
    {"acquire-invalidates", "An acquire invalidates the caches that lie inside its scope.", llvm_guide},
    {"release-writes-back", "A release waits for earlier stores and writes back the caches inside its scope.",
     llvm_guide},
    {"scoped-access", "An atomic or bypassing access skips the caches that lie inside its scope.", llvm_guide},
    {"packet-acquire", "A packet's acquire scope is applied to the whole GPU before its kernel runs.", hsa_header},
    {"packet-release", "A packet's release scope is applied to the whole GPU before its signal drops.", hsa_header},

    {"interleaving", "Threads and processors run at any relative speed.", "no ordering rule is involved"},
}};

} // namespace

const RuleText& text_of(Rule rule) { return rule_texts.at(static_cast<std::size_t>(rule)); }

std::span<const RuleText> all_rules() { return rule_texts; }

} // namespace aqlsim
