// An ordinary HSA program with right and wrong ways to submit. It knows nothing of aqlsim.
//   hsa_writers WRITER [ROUNDS] [STATUS]    given STATUS, it prints a line, shuts down and exits with that
// Its kernel object is made up, or has the wrong arguments, so it is for the emulated driver only.
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>

#include <emmintrin.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

using Packet = hsa_kernel_dispatch_packet_t;
constexpr uint32_t valid = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1U << 16U;
constexpr uint32_t slots = 64;

hsa_agent_t gpu;
hsa_queue_t* queue;
hsa_signal_t done;
long long* kernarg_pool;
long round_number;
long rounds;
uint64_t kernel = 0x1000;

void require(bool holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "hsa_writers: %s\n", what);
    _exit(99);
  }
}

long long* kernargs_for(uint64_t id) { return kernarg_pool + id % (uint64_t{2} * slots) * 8; }

struct alignas(64) Staged : Packet {
  explicit Staged(uint32_t header_and_setup, void* kernargs = nullptr) : Packet{} {
    memcpy(static_cast<void*>(this), &header_and_setup, 4);
    workgroup_size_x = workgroup_size_y = workgroup_size_z = 1;
    grid_size_x = grid_size_y = grid_size_z = 1;
    kernel_object = kernel;
    kernarg_address = kernargs;
    completion_signal = done;
  }
};

char* slot(uint64_t id) { return static_cast<char*>(queue->base_address) + id % slots * sizeof(Packet); }
const char* bytes(const Packet& packet) { return reinterpret_cast<const char*>(&packet); }

uint64_t await_slots(uint64_t first, uint64_t count) {
  while (first + count - hsa_queue_load_read_index_scacquire(queue) > slots) {
    sched_yield();
  }
  return first;
}
uint64_t reserve(uint64_t count = 1) { return await_slots(hsa_queue_add_write_index_relaxed(queue, count), count); }
/// For a single producer, which moves the write index itself once the packet is written.
uint64_t peek() { return await_slots(hsa_queue_load_write_index_relaxed(queue), 1); }

void body_plain(uint64_t id, void* kernargs = nullptr) {
  const Staged packet{valid, kernargs};
  memcpy(slot(id) + 4, bytes(packet) + 4, 60);
}

void body_nt(uint64_t id) {
  const Staged packet{valid};
  for (int offset = 4; offset < 16; offset += 4) {
    int dword = 0;
    memcpy(&dword, bytes(packet) + offset, 4);
    _mm_stream_si32(reinterpret_cast<int*>(slot(id) + offset), dword);
  }
  for (int offset = 16; offset < 64; offset += 16) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(slot(id) + offset),
                     _mm_load_si128(reinterpret_cast<const __m128i*>(bytes(packet) + offset)));
  }
}

void direct(uint64_t id, void* kernargs = nullptr) {
  const Staged packet{valid, kernargs};
  asm volatile("movdir64b %1, %0" : : "r"(slot(id)), "m"(packet) : "memory");
}

long long* kernargs_nt(uint64_t id) {
  _mm_stream_si64(kernargs_for(id), 1);
  _mm_stream_si64(kernargs_for(id) + 1, 2);
  return kernargs_for(id);
}

/// The probe kernel declares 64 bytes of arguments.
void load_kernel_once() {
  if (round_number != 0) {
    return;
  }
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  hsa_executable_symbol_t symbol{};
  hsa_code_object_reader_create_from_file(open(PROBE_CODE_OBJECT, O_RDONLY), &reader);
  hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable);
  hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr);
  hsa_executable_freeze(executable, nullptr);
  hsa_executable_get_symbol_by_name(executable, "aqlsim_probe.kd", &gpu, &symbol);
  require(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel) ==
              HSA_STATUS_SUCCESS,
          "the kernel did not load");
}

void store_kernarg(uint64_t id, int word) { *static_cast<volatile long long*>(kernargs_for(id) + word) = 0; }

void publish(uint64_t id) { __atomic_store_n(reinterpret_cast<uint32_t*>(slot(id)), valid, __ATOMIC_RELEASE); }
void ring(uint64_t id) { hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(id)); }
volatile uint64_t* doorbell() {
  return reinterpret_cast<amd_signal_t*>(queue->doorbell_signal.handle)->hardware_doorbell_ptr;
}
void publish_and_ring(uint64_t id) {
  publish(id);
  ring(id);
}
void commit(uint64_t id) {
  hsa_queue_store_write_index_relaxed(queue, id + 1);
  ring(id);
}

/// Reserves a slot, lets `write` fill it, and publishes it.
template <class Write> void submit(Write write) {
  const uint64_t id = reserve();
  write(id);
  publish_and_ring(id);
}
void submit_plain() {
  submit([](uint64_t id) { body_plain(id); });
}

template <class Fence> void submit_nt(Fence fence) {
  submit([fence](uint64_t id) {
    body_nt(id);
    fence();
  });
}

uint64_t publish_batch(uint64_t count) {
  const uint64_t first = reserve(count);
  hsa_signal_add_relaxed(done, static_cast<hsa_signal_value_t>(count - 1));
  for (uint64_t id = first; id < first + count; ++id) {
    body_nt(id);
  }
  _mm_sfence();
  for (uint64_t id = first; id < first + count; ++id) {
    publish(id);
  }
  return first;
}

uint64_t publish_one() {
  const uint64_t id = reserve();
  body_plain(id);
  publish(id);
  return id;
}

void in_threads(void* (*work)(void*), int count) {
  pthread_t threads[4];
  for (int index = 0; index < count; ++index) {
    pthread_create(&threads[index], nullptr, work, nullptr);
  }
  for (int index = 0; index < count; ++index) {
    pthread_join(threads[index], nullptr);
  }
}

volatile sig_atomic_t caught;

/// It handles faults, breakpoints and a timer of its own, in the middle of a submission too.
void submit_among_signals() {
  static auto* const page = static_cast<char*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  struct sigaction action{};
  sigfillset(&action.sa_mask);
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    require(info->si_addr == page, "a fault that is not the program's reached its handler");
    caught = caught + 1;
    mprotect(page, 4096, PROT_WRITE);
  };
  sigaction(SIGSEGV, &action, nullptr);
  signal(SIGTRAP, [](int) { caught = caught + 1; });
  signal(SIGALRM, [](int) {});
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  caught = 0;
  mprotect(page, 4096, PROT_NONE);
  submit([](uint64_t id) {
    *static_cast<volatile char*>(page) = 1;
    asm volatile("int3");
    body_plain(id);
  });
  require(caught == 2, "a signal of the program's did not reach its handler");
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  hsa_signal_add_relaxed(done, 1);
  submit_plain();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

struct Writer {
  const char* name;
  void (*submit)();
};

// clang-format off
const Writer right_writers[] = {
  {"plain", submit_plain},
  {"fields", [] { submit([](uint64_t id) {
     auto* packet = reinterpret_cast<volatile Packet*>(slot(id));
     packet->workgroup_size_x = 1; packet->workgroup_size_y = 1; packet->workgroup_size_z = 1;
     packet->grid_size_x = 1; packet->grid_size_y = 1; packet->grid_size_z = 1;
     packet->private_segment_size = 0; packet->group_segment_size = 0; packet->group_segment_size = packet->group_segment_size | 16U;
     packet->kernel_object = 0x1000; packet->kernarg_address = nullptr; packet->completion_signal.handle = done.handle; }); }},
  {"invalid-copy", [] { submit([](uint64_t id) { *reinterpret_cast<Packet*>(slot(id)) = Staged{HSA_PACKET_TYPE_INVALID}; }); }},
  {"libc-copy", [] { submit([](uint64_t id) {
     const volatile size_t size = 60;
     memcpy(slot(id) + 4, bytes(Staged{valid}) + 4, size); }); }},
  {"string", [] { submit([](uint64_t id) {
     const Staged packet{valid};
     void* to = slot(id) + 4; const void* from = bytes(packet) + 4; size_t size = 60;
     asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory"); }); }},
  {"nt", [] { submit_nt([] { _mm_sfence(); }); }},
  {"nt-mfence", [] { submit_nt([] { _mm_mfence(); }); }},
  {"nt-seq-cst-fence", [] { submit_nt([] { __atomic_thread_fence(__ATOMIC_SEQ_CST); }); }},
  {"nt-exchanged-header", [] {
     const uint64_t id = reserve(); body_nt(id);
     __atomic_store_n(reinterpret_cast<uint32_t*>(slot(id)), valid, __ATOMIC_SEQ_CST); ring(id); }},
  {"movdir64b", [] { const uint64_t id = reserve(); direct(id); ring(id); }},
  {"batch", [] { ring(publish_batch(5) + 4); }},
  {"batch-rung-in-turn", [] { const uint64_t first = publish_batch(2); ring(first); ring(first + 1); }},
  {"fenced-direct-doorbell", [] { const uint64_t id = publish_one(); _mm_sfence(); *doorbell() = id; }},
  {"direct-index", [] {
     const uint64_t id = __atomic_fetch_add(&reinterpret_cast<amd_queue_t*>(queue)->write_dispatch_id, 1, __ATOMIC_RELAXED);
     body_plain(await_slots(id, 1)); publish_and_ring(id); }},
  {"kernargs", [] { submit([](uint64_t id) { body_plain(id, kernargs_nt(id)); _mm_sfence(); }); }},
  {"kernargs-before-reservation", [] {
     long long* kernargs = kernargs_nt(static_cast<uint64_t>(round_number));
     submit([kernargs](uint64_t id) { body_plain(id, kernargs); }); }},
  {"zeroed-pool", [] {
     load_kernel_once();
     if (const volatile size_t size = 4096; round_number == 0) { memset(kernarg_pool, 0, size); }
     store_kernarg(static_cast<uint64_t>(round_number), 0);
     submit([](uint64_t id) { body_plain(id, kernargs_for(id)); }); }},
  {"plain-kernargs", [] { submit([](uint64_t id) { store_kernarg(id, 0); body_plain(id, kernargs_for(id)); }); }},
  {"kernargs-written-once", [] {
     if (round_number == 0) { store_kernarg(0, 0); }
     submit([](uint64_t id) { body_plain(id, kernargs_for(0)); }); }},
  {"kernargs-from-file", [] {
     FILE* zeros = fopen("/dev/zero", "r");
     require(read(fileno(zeros), kernarg_pool, 4096) == 4096, "a system call could not write to kernarg memory");
     fclose(zeros);
     submit([](uint64_t id) { body_plain(id, kernarg_pool); }); }},
  {"prefilled", [] {
     for (uint64_t id = 0; id < slots && round_number == 0; ++id) { body_plain(id); }
     publish_and_ring(reserve()); }},
  {"slow", [] { submit([](uint64_t id) {
     body_plain(id);
     for (int turn = 0; turn < 20000; ++turn) { asm volatile("nop"); } }); }},
  {"threads", [] {
     hsa_signal_add_relaxed(done, 4 * 40 - 1);
     in_threads([](void*) -> void* { for (int turn = 0; turn < 40; ++turn) { submit_nt([] { _mm_sfence(); }); } return nullptr; }, 4); }},
  {"signals", submit_among_signals},
  {"ordered", [] { const uint64_t id = peek(); body_plain(id); publish(id); commit(id); }},
  {"ordered-nt", [] { const uint64_t id = peek(); body_nt(id); _mm_sfence(); publish(id); commit(id); }},
  {"ordered-kernargs", [] {
     long long* kernargs = kernargs_for(static_cast<uint64_t>(round_number));
     *kernargs = 1;
     const uint64_t id = peek(); body_plain(id, kernargs); publish(id); commit(id); }},
};

const Writer wrong_writers[] = {
  {"no-fence", [] { submit_nt([] {}); }},
  {"lfence", [] { submit_nt([] { _mm_lfence(); }); }},
  {"release-fence", [] { submit_nt([] { __atomic_thread_fence(__ATOMIC_RELEASE); }); }},
  {"early-fence", [] { submit([](uint64_t id) { _mm_sfence(); body_nt(id); }); }},
  {"late-fence", [] { const uint64_t id = reserve(); body_nt(id); publish(id); _mm_sfence(); ring(id); }},
  {"hidden-kernarg-late", [] {
     load_kernel_once();
     const uint64_t id = reserve();
     store_kernarg(id, 0); body_plain(id, kernargs_for(id)); publish(id); store_kernarg(id, 5); ring(id); }},
  {"kernargs-streamed-once", [] { submit([](uint64_t id) {
     store_kernarg(id, 0);
     if (round_number == rounds - 3) { kernargs_nt(id); }
     body_plain(id, kernargs_for(id)); }); }},
  {"fence-dropped-late", [] { submit_nt([] { if (round_number < rounds - 3) { _mm_sfence(); } }); }},
  {"fence-dropped-once", [] { submit_nt([] { if (round_number != rounds - 3) { _mm_sfence(); } }); }},
  {"seq-cst-fence-dropped-late", [] { submit_nt([] { if (round_number < rounds - 3) { __atomic_thread_fence(__ATOMIC_SEQ_CST); } }); }},
  {"other-writer-once", [] { round_number != rounds - 3 ? submit_plain() : submit_nt([] {}); }},
  {"header-with-body", [] { const uint64_t id = reserve(); *reinterpret_cast<Packet*>(slot(id)) = Staged{valid}; ring(id); }},
  {"header-with-body-in-libc", [] {
     const volatile size_t size = 64;
     const uint64_t id = reserve(); memcpy(slot(id), bytes(Staged{valid}), size); ring(id); }},
  {"header-with-body-in-string", [] {
     const Staged packet{valid}; const uint64_t id = reserve();
     void* to = slot(id); const void* from = &packet; size_t size = 8;
     asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(size) : : "memory"); ring(id); }},
  {"zeroed-slot", [] { submit([](uint64_t id) { memset(slot(id), 0, 64); asm volatile("" ::: "memory"); body_plain(id); }); }},
  {"batch-rung-with-first", [] { ring(publish_batch(5)); }},
  {"direct-doorbell", [] { *doorbell() = publish_one(); }},
  {"exchanged-doorbell", [] { __atomic_store_n(doorbell(), publish_one(), __ATOMIC_SEQ_CST); }},
  {"doorbell-one-too-far", [] { ring(publish_one() + 1); }},
  {"doorbell-before-header", [] { const uint64_t id = reserve(); body_plain(id); ring(id); publish(id); }},
  {"no-header", [] { const uint64_t id = reserve(); body_plain(id); ring(id); _exit(0); }},
  {"no-doorbell", [] { publish_one(); hsa_signal_subtract_relaxed(done, 1); }},
  {"unfenced-kernargs", [] { submit([](uint64_t id) { body_plain(id, kernargs_nt(id)); }); }},
  {"unfenced-early-kernargs", [] {
     long long* kernargs = kernargs_nt(static_cast<uint64_t>(round_number));
     const uint64_t id = peek(); body_plain(id, kernargs); publish(id); commit(id); }},
  {"movdir64b-passes-kernargs", [] { const uint64_t id = reserve(); *kernargs_for(id) = 1; direct(id, kernargs_for(id)); ring(id); }},
  {"kernargs-after-doorbell", [] { const uint64_t id = reserve(); body_plain(id, kernargs_for(id)); publish_and_ring(id); *kernargs_for(id) = 1; }},
  {"slot-read-after-doorbell", [] {
     const uint64_t id = publish_one(); ring(id);
     require(reinterpret_cast<volatile Packet*>(slot(id))->completion_signal.handle == done.handle, "a read of the ring went wrong"); }},
  {"full-ring", [] {
     hsa_signal_t never; hsa_signal_create(1, 0, nullptr, &never);
     const hsa_barrier_and_packet_t barrier{HSA_PACKET_TYPE_BARRIER_AND, 0, 0, {never}, 0, {}};
     const uint64_t first = reserve();
     memcpy(slot(first) + 4, &barrier.reserved1, 60);
     __atomic_store_n(reinterpret_cast<uint32_t*>(slot(first)), barrier.header, __ATOMIC_RELEASE); ring(first);
     for (uint32_t turn = 0; turn <= slots; ++turn) {
       const uint64_t id = hsa_queue_add_write_index_relaxed(queue, 1); body_plain(id); publish_and_ring(id); }
     _exit(0); }},
};

const Writer doubtful_writers[] = {
  {"nothing", [] { hsa_signal_subtract_relaxed(done, 1); }},
  {"undecoded", [] { submit([](uint64_t id) {
     body_plain(id);
     const void* left = slot(id); const void* right = slot(id);
     asm volatile("cmpsb" : "+D"(left), "+S"(right) : : "memory", "cc"); }); }},
  {"shared-slot", [] {
     static sem_t turns[2];
     sem_init(&turns[0], 0, 0); sem_init(&turns[1], 0, 0);
     pthread_t other;
     pthread_create(&other, nullptr, [](void*) -> void* { sem_wait(&turns[0]); body_plain(0); sem_post(&turns[1]); pause(); return nullptr; }, nullptr);
     submit([](uint64_t id) { body_plain(id); sem_post(&turns[0]); sem_wait(&turns[1]); }); }},
  {"body-written-ahead", [] {
     submit([](uint64_t id) { if (id == 0) { body_plain(id); } body_nt(id + 1); }); }},
  {"skipped-id", [] { const uint64_t id = reserve(2) + 1; body_plain(id); publish_and_ring(id); _exit(0); }},
  {"last-id-unused", [] { submit_plain(); reserve(); _exit(0); }},
  {"killed", [] { submit_plain(); body_plain(reserve()); raise(SIGKILL); }},
  {"rung-by-another-thread", [] {
     in_threads([](void*) -> void* { publish_one(); return nullptr; }, 1);
     ring(hsa_queue_load_write_index_relaxed(queue) - 1); }},
};
// clang-format on

template <size_t Count> void find_writer(const Writer (&writers)[Count], const char* name, const Writer*& found) {
  for (const Writer& writer : writers) {
    found = strcmp(writer.name, name) == 0 ? &writer : found;
  }
}

void start_runtime() {
  require(hsa_init() == HSA_STATUS_SUCCESS, "there is no GPU");
  hsa_iterate_agents(
      [](hsa_agent_t agent, void*) {
        hsa_device_type_t type{};
        hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
        gpu = type == HSA_DEVICE_TYPE_GPU ? agent : gpu;
        return HSA_STATUS_SUCCESS;
      },
      nullptr);
  hsa_agent_iterate_regions(
      gpu,
      [](hsa_region_t region, void*) {
        uint32_t flags = 0;
        hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
        if ((flags & HSA_REGION_GLOBAL_FLAG_KERNARG) != 0 && kernarg_pool == nullptr) {
          hsa_memory_allocate(region, 8192, reinterpret_cast<void**>(&kernarg_pool));
        }
        return HSA_STATUS_SUCCESS;
      },
      nullptr);
  require(hsa_queue_create(gpu, slots, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue) == HSA_STATUS_SUCCESS &&
              hsa_signal_create(0, 0, nullptr, &done) == HSA_STATUS_SUCCESS && kernarg_pool != nullptr,
          "cannot set up a queue");
}

} // namespace

int main(int argc, char** argv) {
  require(argc > 1, "name a writer");
  const Writer* writer = nullptr;
  find_writer(right_writers, argv[1], writer);
  find_writer(wrong_writers, argv[1], writer);
  find_writer(doubtful_writers, argv[1], writer);
  require(writer != nullptr, "there is no such writer");
  rounds = argc > 2 ? atol(argv[2]) : 3;
  start_runtime();
  hsa_signal_store_relaxed(done, rounds);
  for (; round_number < rounds; ++round_number) {
    writer->submit();
  }
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) >= 1) {
  }
  if (argc <= 3) {
    _exit(0);
  }
  printf("%ld submitted\n", rounds);
  hsa_queue_destroy(queue);
  hsa_signal_destroy(done);
  hsa_shut_down();
  return atoi(argv[3]);
}
