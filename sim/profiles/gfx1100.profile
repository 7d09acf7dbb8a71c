description = A gfx1100 desktop GPU, on a Xeon host. No GPU number was measured here.
base = mi300x

launch  = 3489 ns  # assumed: what decode and the agent fences leave of 3.87 us for each of 941 dispatches (ROCm/rocm-systems#10834)
wake-up = 9800 ns  # assumed: what the other costs leave of 14.98 us for a lone dispatch (ROCm/rocm-systems#10834)
