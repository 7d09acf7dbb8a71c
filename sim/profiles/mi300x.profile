description = An MI300X over PCIe, on a Xeon host. No GPU number was measured here.

# A host thread. "Xeon" is family 6, model 207, in a virtual machine, as `aqlsim calibrate` measured it.
load                  =    1 ns  # assumed
store                 =  0.5 ns  # assumed
locked                =    7 ns  # assumed
sfence                =    2 ns  # assumed
mfence                =   12 ns  # assumed
lfence                =    2 ns  # assumed
line-transfer         =   84 ns  # measured on the Xeon between two cores, and taken to hold for a device too
next-line             =   10 ns  # assumed
memory-fetch          =  365 ns  # measured on the Xeon
non-temporal-drain    =  249 ns  # measured on the Xeon
direct-drain          =  196 ns  # measured on the Xeon
write-combining-drain =  100 ns  # assumed
device-read           = 1000 ns  # assumed

# The packet processor.
doorbell-transit      =  200 ns  # published: 100 to 300 ns, in a comment of IREE's amdgpu/util/aql_ring.h
fetch                 =  547 ns  # published: a NIC's median 64-byte read over PCIe 3 (Neugebauer et al., SIGCOMM 2018, as quoted by others)
local-fetch           =  300 ns  # assumed
prefetch              =   34 ns  # assumed: a sixteenth of a fetch, since gem5's processor buffers 16 packets
wake-up               = 2000 ns  # published: MGPUSim's MI300A takes 3 us for a first launch and 1 us for the next
decode                =  235 ns  # assumed: what launch and agent-release leave of 1.335 us per packet (ROCm/rocm-systems#11282)
launch                = 1000 ns  # published: MGPUSim's MI300A, back to back
kernel                =    0 ns  # assumed: a kernel without a body or a recorded length is empty
signal-read           =  547 ns  # assumed: as fetch
completion            =  547 ns  # assumed: as fetch
read-index-write-back =  200 ns  # assumed: as doorbell-transit

# Cache actions.
workgroup-fence       =   20 ns  # assumed
agent-acquire         =   46 ns  # published: 1.381 us per packet with an acquire, taken to be at agent scope, and 1.335 us without (ROCm/rocm-systems#11282)
agent-release         =  100 ns  # assumed
system-acquire        =  300 ns  # assumed
system-release        =  500 ns  # assumed

# A wavefront's accesses.
global-access         =   60 ns  # assumed
agent-access          =  250 ns  # assumed
system-access         =  600 ns  # assumed
flat-extra            =   10 ns  # assumed
