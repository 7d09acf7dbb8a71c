#include "tracer.hpp"

#include "signals.hpp"

#include <pthread.h>
#include <sys/syscall.h>

namespace aqlsim::stepper {
namespace {

using capture::Problem;

constinit thread_local Tracer* thread_tracer = nullptr;

/// A trap after one of these would kill the thread, or reach another thread or program.
constexpr std::array<std::uint64_t, 10> unsteppable_calls{
    SYS_clone,    SYS_clone3,       SYS_fork,           SYS_vfork, SYS_execve,
    SYS_execveat, SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_exit,  SYS_exit_group};

WriterId new_writer() {
  static WriterId last;
  return WriterId{++last.value};
}

/// Its value is the thread's tracer, which goes when the thread does.
pthread_key_t tracer_key() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* tracer) {
      const Exclusive exclusive;
      thread_tracer = nullptr;
      std::pmr::polymorphic_allocator{}.delete_object(static_cast<Tracer*>(tracer));
    });
    return made;
  }();
  return key;
}

// The first keys need no memory, so that a signal handler can set them.
[[gnu::constructor]] void make_tracer_key() { tracer_key(); }

/// An instruction at a depth of the stack, which tells most callers apart.
std::uint64_t landmark_at(const Registers& registers) {
  return hash_of(registers.next().value, registers.general(ZYDIS_REGISTER_RSP));
}

} // namespace

Tracer::Tracer(Process& process) : process_(&process), id_(new_writer()), submission_(process, id_) {}

Tracer::~Tracer() { submission_.finish(false); }

Tracer* Tracer::of_this_thread() {
  if (Process* program = audited_program; thread_tracer == nullptr && program != nullptr) {
    thread_tracer = std::pmr::polymorphic_allocator{}.new_object<Tracer>(*program);
    pthread_setspecific(tracer_key(), thread_tracer);
  }
  return thread_tracer;
}

// A breakpoint, because a virtual machine makes it several times cheaper than a step.
void Tracer::announce_reservation(const hsa_queue_s* queue, Address caller) {
  asm volatile("int3" : : "a"(caller.value), "d"(queue) : "memory");
}

void Tracer::announce_doorbell() {
  if (thread_tracer != nullptr && thread_tracer->suspended_) {
    announce_reservation(nullptr, Address{});
  }
}

void Tracer::on_announcement(const Registers& registers) {
  const std::uint64_t caller = registers.general(ZYDIS_REGISTER_RAX);
  if (caller == 0) {
    start_stepping();
    return;
  }
  const auto* queue = pointer_to<const hsa_queue_s>(Address{registers.general(ZYDIS_REGISTER_RDX)});
  if (!process_->call && std::ranges::count(process_->queues, queue, &WatchedQueue::handle) == 0) {
    if (queue != nullptr && has_hardware_doorbell(*queue)) {
      process_->journal.note(Problem::foreign_queue, Address{caller});
    }
    return;
  }
  if ((submission_.complete() || submission_.rung_by_others()) && !process_->call) {
    finish_submission();
  }
  arrive(hash_of(caller, landmark_at(registers)));
}

void Tracer::follow(void (*call)(const void*), const void* context) {
  Tracer* const outer = std::exchange(thread_tracer, this);
  stepping_ = true;
  steps_left_ = most_steps_in_call;
  submission_.mark_stepped();
  exchange_trap_flag(true);
  call(context);
  const bool stepped_to_the_end = exchange_trap_flag(false);
  thread_tracer = outer;
  if (const Exclusive exclusive; !stepped_to_the_end) {
    process_->journal.note(Problem::not_stepped);
  }
}

bool Tracer::handle(const siginfo_t& info, Registers& registers) {
  Tracer* tracer = of_this_thread();
  if (tracer == nullptr) {
    return false;
  }
  // Our own code has switched stepping off in order to take the lock, and will switch it on again.
  if (info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE && !registers.stepping() &&
      is_our_code(registers.next())) {
    return true;
  }
  const bool ours = tracer->on_signal(info, registers);
  if (!ours && tracer->stepping_) {
    tracer->stop_stepping(); // the program's handler may never return
  }
  const bool one_step = tracer->displaced_step_ || tracer->opened_;
  sigset_t& mask = registers.context().uc_sigmask;
  // The kernel's mask is one word. The rest of a sigset_t overlaps other things in its frame.
  if (one_step && !tracer->signals_) {
    tracer->signals_ = std::exchange(mask.__val[0], asynchronous_signals().__val[0]);
  } else if (!one_step && tracer->signals_) {
    mask.__val[0] = *std::exchange(tracer->signals_, std::nullopt);
  }
  registers.set_stepping(tracer->stepping_ || one_step);
  return ours;
}

bool Tracer::on_signal(const siginfo_t& info, Registers& registers) {
  const bool step = info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE;
  if (displaced_step_ && !step) {
    registers.jump(std::exchange(displaced_step_, std::nullopt)->code); // the instruction itself is at fault
    return false;
  }
  if (displaced_step_) {
    end_displaced_step(registers);
  } else if (opened_ && step) {
    std::exchange(opened_, nullptr)->close_decoys();
  } else if (stepping_ && !registers.stepping()) {
    stop_stepping(); // this is a signal handler, or one has jumped out
    if (!process_->call) {
      return on_signal(info, registers);
    }
  } else if (!stepping_) {
    submission_.gap();
  }
  if (info.si_signo == SIGTRAP && !step && is_our_code(registers.next())) {
    on_announcement(registers);
  } else if (info.si_signo == SIGTRAP && !step) {
    const Address breakpoint{registers.next().value - 1};
    if (!process_->fence_traps.at(breakpoint)) {
      return false;
    }
    registers.jump(breakpoint);
    observe(registers);
  } else if (info.si_signo == SIGILL) {
    const ZydisMnemonic mnemonic = Instruction{registers}.mnemonic();
    if ((mnemonic != ZYDIS_MNEMONIC_MOVDIR64B && mnemonic != ZYDIS_MNEMONIC_MOVDIRI) || !observe(registers)) {
      return false;
    }
  } else if (info.si_signo == SIGSEGV) {
    const Address code = registers.next();
    if (!on_fault(address_of(info.si_addr), registers)) {
      return false;
    }
    if (registers.next() == code) {
      return true; // it has been observed, and now runs
    }
  }
  run(registers);
  return true;
}

bool Tracer::on_fault(Address address, Registers& registers) {
  const bool write_fault = (registers.context().uc_mcontext.gregs[REG_ERR] & 2) != 0;
  const auto decoy =
      std::ranges::find_if(process_->queues, [address](const QueueRef& each) { return each->is_decoy(address); });
  if (decoy == process_->queues.end()) {
    if (!write_fault || !process_->allocations.watched(address)) {
      // Another thread may have lifted the protection since the fault. If not, it comes again.
      return write_fault && process_->allocations.find(address) != nullptr &&
             std::exchange(retried_, address) != address;
    }
    observe(registers);
    process_->allocations.open(address, Bytes{1}, id_);
    return true;
  }
  const QueueRef& queue = *decoy;
  if (const Instruction instruction{registers}; instruction.hint()) {
    registers.jump(instruction.end());
  } else if (!observe(registers) && !displaced_step_) {
    process_->journal.note(Problem::undecoded_access, instruction.address());
    queue->open_decoys();
    opened_ = queue;
  }
  return true;
}

void Tracer::run(Registers& registers) {
  while (stepping_ && !displaced_step_) {
    if (steps_left_-- == 0) {
      stop_stepping();
      return;
    }
    process_->sampler.count_step();
    if (!observe(registers)) {
      return;
    }
  }
}

bool Tracer::observe(Registers& registers) {
  const Address code = registers.next();
  submission_.begin_instruction(code);
  if (const auto fence = process_->fence_traps.at(code)) {
    pass_fence(*fence, registers);
    return true;
  }
  const Instruction instruction{registers};
  observe_control(instruction, registers);
  if (instruction.mnemonic() == ZYDIS_MNEMONIC_SYSCALL) {
    observe_system_call(instruction, registers);
  }
  if (is_our_code(code) || instruction.hint()) {
    return false;
  }
  if (instruction.opaque()) {
    process_->journal.note(Problem::undecoded_access, code);
    return false;
  }
  // The loader's locks and fences run at a function's first call only, and would hide what later calls lack.
  if ((instruction.fence() || instruction.locked()) && is_loader_code(code)) {
    return false;
  }
  if (instruction.mnemonic() == ZYDIS_MNEMONIC_CPUID || instruction.fence() == EventKind::lfence) {
    submission_.order(*instruction.fence());
    return false;
  }
  if (const auto kind = instruction.fence()) {
    if (!in_tail_ && !process_->call) {
      process_->fence_traps.plant(code, {*kind, instruction.end()});
    }
    pass_fence({*kind, instruction.end()}, registers);
    return true;
  }
  if (const auto move = instruction.block_move(); move && stays_in_one_place(*move)) {
    move_block(instruction, *move, registers);
    return true;
  }
  bool done = false;
  for (const Operand& operand : instruction.operands()) {
    if (operand.active != 0 && !done && !displaced_step_) {
      done = access_queue(instruction, operand, registers);
    }
  }
  return done;
}

void Tracer::pass_fence(Fence fence, Registers& registers) {
  if (stepping_ || first_segment_ || !submission_.empty()) {
    if (!in_tail_) {
      arrive(landmark_at(registers));
    }
    submission_.order(fence.kind);
  }
  NativePort::mfence(); // in its place; the return from the signal handler serializes
  registers.jump(fence.end);
}

void Tracer::observe_control(const Instruction& instruction, const Registers& registers) {
  if (instruction.mnemonic() == ZYDIS_MNEMONIC_CALL) {
    submission_.call(instruction.end());
  } else if (instruction.mnemonic() == ZYDIS_MNEMONIC_RET) {
    submission_.return_to(*pointer_to<const Address>(Address{registers.general(ZYDIS_REGISTER_RSP)}));
  } else if (instruction.mnemonic() == ZYDIS_MNEMONIC_PAUSE && in_tail_) {
    finish_submission();
  }
}

void Tracer::observe_system_call(const Instruction& instruction, Registers& registers) {
  if (std::ranges::count(unsteppable_calls, registers.general(ZYDIS_REGISTER_RAX)) != 0) {
    stop_stepping();
    return;
  }
  if (in_tail_) {
    finish_submission();
  }
  // The instruction after a system call runs before the next trap.
  registers.jump(instruction.end());
  const Instruction unseen{registers};
  const auto stores = [](const Operand& operand) { return operand.written; };
  if (stepping_ && (unseen.fence() || std::ranges::any_of(unseen.operands(), stores))) {
    submission_.gap();
    if (unseen.store_kind() != EventKind::store) {
      process_->journal.note(Problem::undecoded_access, unseen.address());
    }
  } else if (stepping_) {
    observe_control(unseen, registers);
  }
  registers.jump(instruction.address());
}

void Tracer::observe_memory(EventKind kind, Address address, Bytes size, const Registers& registers) {
  Allocations& allocations = process_->allocations;
  if (std::ranges::count(allocations.hdp_flush_registers, address) != 0) {
    submission_.access(kind, Space::hdp_flush, address, size);
    return;
  }
  if (kind == EventKind::load) {
    const Allocation* allocation = allocations.find(address);
    if (in_tail_ && submission_.owns_signal(address)) {
      finish_submission(); // it waits for completion, after which all is its own again
    } else if (process_->call ? process_->call->kernargs_in_device_memory
                              : allocation != nullptr && allocation->on_device) {
      submission_.access(kind, Space::buffer, address, size);
    }
    return;
  }
  if (allocations.watched(address) || allocations.watched(address + Bytes{size.value - 1})) {
    if (submission_.complete() && !(stepping_ && submission_.owns_kernargs(address, size))) {
      finish_submission();
      submission_.begin_instruction(registers.next());
    }
    // Only a store that opens a page would fault at full speed.
    if (allocations.open(address, size, id_)) {
      const bool first = !first_segment_;
      arrive(landmark_at(registers));
      const Allocation* allocation = allocations.find(address);
      if (first && allocation != nullptr && allocation->on_device && !allocation->holds_kernargs) {
        steps_left_ = patience / 8; // most device memory holds data
      }
    }
  }
  submission_.access(kind, Space::buffer, address, size);
}

void Tracer::arrive(std::uint64_t landmark) {
  if (process_->call) {
    return;
  }
  const Segment segment{hash_of(std::exchange(last_landmark_, landmark), landmark)};
  Sampler& sampler = process_->sampler;
  const bool needed = sampler.pass(segment);
  if (!first_segment_) {
    first_segment_ = segment;
    if (sampler.spot_check() || needed) {
      start_stepping();
    }
  } else if (needed && !stepping_) {
    sampler.forget(*first_segment_);
    start_stepping();
  }
}

void Tracer::start_stepping() {
  stepping_ = true;
  suspended_ = false;
  steps_left_ = patience;
  submission_.mark_stepped();
}

void Tracer::finish_submission() {
  stepping_ = stepping_ && process_->call;
  submission_.finish(stepping_);
  if (first_segment_ && submission_.needs_stepping()) {
    process_->sampler.forget(*first_segment_);
  }
  in_tail_ = suspended_ = false;
  last_landmark_ = 0;
  first_segment_.reset();
}

void Tracer::stop_stepping() {
  stepping_ = false;
  if (in_tail_) {
    finish_submission();
    return;
  }
  if (!submission_.has_packets()) {
    if (first_segment_) {
      process_->sampler.discourage(*std::exchange(first_segment_, std::nullopt));
    }
    last_landmark_ = 0;
  }
  submission_.suspend();
  suspended_ = submission_.has_packets() && !process_->call;
}

} // namespace aqlsim::stepper
