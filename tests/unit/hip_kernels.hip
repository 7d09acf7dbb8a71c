// The part of the test that needs HIP's compiler.
#include <hip/hip_runtime.h>

__global__ void doubles(float* values) { values[threadIdx.x] *= 2; }

void* new_stream() {
  hipStream_t stream = nullptr;
  return hipStreamCreate(&stream) == hipSuccess ? stream : nullptr;
}

bool launch(void* stream) {
  float* values = nullptr;
  void* arguments[] = {&values};
  return hipLaunchKernel(reinterpret_cast<const void*>(doubles), dim3(1), dim3(64), arguments, 0,
                         static_cast<hipStream_t>(stream)) == hipSuccess;
}

bool finish(void* stream) { return hipStreamSynchronize(static_cast<hipStream_t>(stream)) == hipSuccess; }

bool is_hip_5_2() { return HIP_VERSION_MAJOR == 5 && HIP_VERSION_MINOR == 2; }
