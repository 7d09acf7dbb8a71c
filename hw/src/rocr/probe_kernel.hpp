// What the probe kernel does. A GPU runs it as code; on the emulated driver its stand-in calls it.
// It includes nothing, since it is also compiled for GPUs, without any library.
#pragma once

#ifdef __HIP__
#define AQLSIM_PROBE_FUNCTION __attribute__((device))
#else
#define AQLSIM_PROBE_FUNCTION
#endif

namespace aqlsim::rocr {

using GpuWord = __UINT64_TYPE__;

/// What one dispatch was launched with.
struct alignas(64) LaunchReport {
  /// One for each workgroup that ran, which gives the grid: the first half of the packet. The last stands for the rest.
  unsigned char workgroups[64];
  GpuWord kernargs[8];
  /// From the second half of the packet.
  GpuWord kernarg_address;
  /// The packet's id plus one; zero if there was no launch.
  GpuWord tag;
};

/// A table of these ends with a null queue.
struct QueueLog {
  GpuWord queue;
  LaunchReport* reports;
  /// The number of reports, a power of two, less one.
  GpuWord mask;
};

/// It trusts nothing in the packet or the kernargs, and writes only to the log, so any mix of laps is harmless.
AQLSIM_PROBE_FUNCTION inline void report_launch(const QueueLog* log, GpuWord queue, GpuWord id, unsigned workgroup,
                                                const volatile GpuWord* kernargs) {
  while (log->queue != 0 && log->queue != queue) {
    ++log;
  }
  if (log->queue == 0) {
    return;
  }
  volatile LaunchReport& report = log->reports[id & log->mask];
  report.workgroups[workgroup < 63 ? workgroup : 63] = 1;
  if (workgroup == 0) {
    for (int word = 0; word < 8; ++word) {
      report.kernargs[word] = kernargs[word];
    }
    report.kernarg_address = reinterpret_cast<GpuWord>(kernargs);
    report.tag = id + 1;
  }
}

} // namespace aqlsim::rocr
