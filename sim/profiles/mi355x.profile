description = An MI355X over PCIe, on a Xeon host. No GPU number was measured here.
base = mi300x

decode        = 220 ns  # assumed: what launch and agent-release leave of 1.320 us per packet (ROCm/rocm-systems#11282)
agent-acquire = 141 ns  # published: 1.461 us per packet with an acquire, taken to be at agent scope, and 1.320 us without (ROCm/rocm-systems#11282)
