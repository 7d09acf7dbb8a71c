// An ordinary HIP program. It checks what does not depend on a kernel's having run.
//   hip_streams [streams] [N]   N launches on each of two streams, with events, copies and a graph
//   hip_streams threads [N]     N launches from each of two threads
//   hip_streams loop [N]        N launches on one stream; prints the nanoseconds that each took
//   hip_streams kill [N]        N launches on one stream, then SIGKILL
//   hip_streams copies          copies of several sizes and shapes
#include <hip/hip_runtime.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

__global__ void scale(float* values, float factor) { values[threadIdx.x] *= factor; }
__global__ void shift(float* values, float amount) { values[threadIdx.x] += amount; }

namespace {

void require(bool holds, const char* what) {
  if (!holds) {
    std::fprintf(stderr, "hip_streams: %s\n", what);
    std::_Exit(1);
  }
}

void check(hipError_t status) { require(status == hipSuccess, hipGetErrorString(status)); }

hipStream_t new_stream() {
  hipStream_t stream;
  check(hipStreamCreate(&stream));
  return stream;
}

void launch(hipStream_t stream, float* values, long count) {
  for (long index = 0; index < count; ++index) {
    scale<<<static_cast<unsigned>(1 + index % 7), 64, 0, stream>>>(values, 2);
  }
  check(hipGetLastError());
}

void round_trip(std::size_t count) {
  std::vector<int> sent(count);
  std::vector<int> received(count);
  std::iota(sent.begin(), sent.end(), 1);
  int* device;
  check(hipMalloc(&device, count * sizeof(int)));
  check(hipMemcpy(device, sent.data(), count * sizeof(int), hipMemcpyHostToDevice));
  check(hipMemcpy(received.data(), device, count * sizeof(int), hipMemcpyDeviceToHost));
  require(sent == received, "a copy lost data");
  check(hipFree(device));
}

void copy_rectangle() {
  constexpr int rows = 16, pitch = 64, columns = 24;
  int* host;
  int* device;
  check(hipHostMalloc(&host, rows * pitch * sizeof(int)));
  check(hipMalloc(&device, rows * columns * sizeof(int)));
  std::iota(host, host + rows * pitch, 0);
  check(hipMemcpy2D(device, columns * sizeof(int), host, pitch * sizeof(int), columns * sizeof(int), rows,
                    hipMemcpyHostToDevice));
  std::vector<int> packed(rows * columns);
  check(hipMemcpy(packed.data(), device, packed.size() * sizeof(int), hipMemcpyDeviceToHost));
  for (int index = 0; index < rows * columns; ++index) {
    require(packed[index] == index / columns * pitch + index % columns, "a rectangle lost data");
  }
}

void run_graph(hipStream_t stream, float* values) {
  hipGraph_t graph;
  hipGraphExec_t ready;
  check(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  launch(stream, values, 2);
  shift<<<1, 64, 0, stream>>>(values, 1);
  check(hipStreamEndCapture(stream, &graph));
  check(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
  check(hipGraphLaunch(ready, stream));
  check(hipGraphLaunch(ready, stream));
}

void two_streams(float* values, long count) {
  const hipStream_t first = new_stream();
  const hipStream_t second = new_stream();
  hipEvent_t start, done;
  check(hipEventCreate(&start));
  check(hipEventCreate(&done));
  round_trip(1 << 18);
  check(hipEventRecord(start, first));
  launch(first, values, count);
  check(hipEventRecord(done, first));
  check(hipStreamWaitEvent(second, done, 0));
  for (long index = 0; index < count; ++index) {
    shift<<<1, 64, 0, second>>>(values, 1);
  }
  run_graph(first, values);
  check(hipDeviceSynchronize());
  float milliseconds = -1;
  check(hipEventElapsedTime(&milliseconds, start, done));
  require(milliseconds >= 0, "time ran backwards");
}

void two_threads(float* values, long count) {
  const hipStream_t first = new_stream();
  const hipStream_t second = new_stream();
  std::thread other{launch, second, values, count};
  launch(first, values, count);
  other.join();
}

void timed_loop(float* values, long count) {
  const hipStream_t stream = new_stream();
  launch(stream, values, 1);
  const auto start = std::chrono::steady_clock::now();
  launch(stream, values, count);
  check(hipStreamSynchronize(stream));
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  std::printf("%.1f\n", taken.count() / static_cast<double>(count));
}

} // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "streams";
  const long count = argc > 2 ? std::atol(argv[2]) : 10;
  float* values;
  check(hipMalloc(&values, 64 * sizeof(float)));
  if (mode == "streams") {
    two_streams(values, count);
  } else if (mode == "threads") {
    two_threads(values, count);
  } else if (mode == "loop") {
    timed_loop(values, count);
  } else if (mode == "kill") {
    launch(new_stream(), values, count);
    std::raise(SIGKILL);
  } else {
    require(mode == "copies", "unknown mode");
    for (const std::size_t ints : {16, 1 << 18, 1 << 24}) {
      round_trip(ints);
    }
    copy_rectangle();
  }
  check(hipDeviceSynchronize());
}
