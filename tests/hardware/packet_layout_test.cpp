#include <aqlsim/core/packet_rules.hpp>

#include <doctest/doctest.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

using namespace aqlsim;

// Every field gets a value of its own, so a packet equals ROCr's only if every offset and width does.

TEST_CASE("a kernel dispatch has ROCr's layout") {
  const hsa_kernel_dispatch_packet_t theirs{.header = 1,
                                            .setup = 2,
                                            .workgroup_size_x = 3,
                                            .workgroup_size_y = 4,
                                            .workgroup_size_z = 5,
                                            .reserved0 = 6,
                                            .grid_size_x = 7,
                                            .grid_size_y = 8,
                                            .grid_size_z = 9,
                                            .private_segment_size = 10,
                                            .group_segment_size = 11,
                                            .kernel_object = 12,
                                            .kernarg_address = pointer_to<void>(Address{13}),
                                            .reserved2 = 14,
                                            .completion_signal = {15}};
  const KernelDispatch ours{.header = {1},
                            .setup = 2,
                            .workgroup_size = {3, 4, 5},
                            .reserved0 = 6,
                            .grid_size = {7, 8, 9},
                            .private_segment_size = 10,
                            .group_segment_size = 11,
                            .kernel_object = Address{12},
                            .kernarg_address = Address{13},
                            .reserved2 = 14,
                            .completion_signal = {Address{15}}};
  CHECK(Packet{ours} == Packet{theirs});
}

TEST_CASE("an agent dispatch has ROCr's layout") {
  const hsa_agent_dispatch_packet_t theirs{.header = 1,
                                           .type = 2,
                                           .reserved0 = 3,
                                           .return_address = pointer_to<void>(Address{4}),
                                           .arg = {5, 6, 7, 8},
                                           .reserved2 = 9,
                                           .completion_signal = {10}};
  const AgentDispatch ours{.header = {1},
                           .function = 2,
                           .reserved0 = 3,
                           .return_address = Address{4},
                           .arg = {5, 6, 7, 8},
                           .reserved2 = 9,
                           .completion_signal = {Address{10}}};
  CHECK(Packet{ours} == Packet{theirs});
}

TEST_CASE_TEMPLATE("barrier packets have ROCr's layout", Pair, std::pair<BarrierAnd, hsa_barrier_and_packet_t>,
                   std::pair<BarrierOr, hsa_barrier_or_packet_t>) {
  const typename Pair::second_type theirs{.header = 1,
                                          .reserved0 = 2,
                                          .reserved1 = 3,
                                          .dep_signal = {{4}, {0}, {0}, {0}, {5}},
                                          .reserved2 = 6,
                                          .completion_signal = {7}};
  const typename Pair::first_type ours{.header = {1},
                                       .reserved0 = 2,
                                       .reserved1 = 3,
                                       .dep_signal = {Signal{Address{4}}, {}, {}, {}, Signal{Address{5}}},
                                       .reserved2 = 6,
                                       .completion_signal = {Address{7}}};
  CHECK(Packet{ours} == Packet{theirs});
}

TEST_CASE("a barrier-value packet has ROCr's layout") {
  const hsa_amd_barrier_value_packet_t theirs{
      .header = {.header = 1, .AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE, .reserved = 3},
      .reserved0 = 4,
      .signal = {5},
      .value = 6,
      .mask = 7,
      .cond = 8,
      .reserved1 = 9,
      .reserved2 = 10,
      .reserved3 = 11,
      .completion_signal = {12}};
  const BarrierValue ours{.header = {1},
                          .reserved = 3,
                          .reserved0 = 4,
                          .signal = {Address{5}},
                          .value = 6,
                          .mask = 7,
                          .condition = 8,
                          .reserved1 = 9,
                          .reserved2 = 10,
                          .reserved3 = 11,
                          .completion_signal = {Address{12}}};
  CHECK(Packet{ours} == Packet{theirs});
}

TEST_CASE("headers, conditions and signals have ROCr's numbers") {
  const auto same = [](auto ours, int theirs) { return static_cast<int>(ours) == theirs; };
  CHECK(same(PacketType::vendor, HSA_PACKET_TYPE_VENDOR_SPECIFIC));
  CHECK(same(PacketType::invalid, HSA_PACKET_TYPE_INVALID));
  CHECK(same(PacketType::kernel_dispatch, HSA_PACKET_TYPE_KERNEL_DISPATCH));
  CHECK(same(PacketType::barrier_and, HSA_PACKET_TYPE_BARRIER_AND));
  CHECK(same(PacketType::agent_dispatch, HSA_PACKET_TYPE_AGENT_DISPATCH));
  CHECK(same(PacketType::barrier_or, HSA_PACKET_TYPE_BARRIER_OR));
  CHECK(same(Comparison::equal, HSA_SIGNAL_CONDITION_EQ));
  CHECK(same(Comparison::not_equal, HSA_SIGNAL_CONDITION_NE));
  CHECK(same(Comparison::less, HSA_SIGNAL_CONDITION_LT));
  CHECK(same(Comparison::at_least, HSA_SIGNAL_CONDITION_GTE));
  CHECK(same(make_header(PacketType::barrier_or, {true, FenceScope::agent, FenceScope::system}).bits,
             HSA_PACKET_TYPE_BARRIER_OR << HSA_PACKET_HEADER_TYPE | 1 << HSA_PACKET_HEADER_BARRIER |
                 HSA_FENCE_SCOPE_AGENT << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                 HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE));
  CHECK(Signal{}.value().value == offsetof(amd_signal_t, value));
}
