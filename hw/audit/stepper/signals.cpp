#include "signals.hpp"

#include "process/next_definition.hpp"
#include "tracer.hpp"

#include <cerrno>

namespace aqlsim::stepper {
namespace {

using SignalAction = struct sigaction;

constexpr std::array our_signals{SIGSEGV, SIGTRAP, SIGILL};

/// What the program has asked for, while the signals are ours.
constinit std::array<SignalAction, our_signals.size()> program_actions{};
constinit std::atomic<unsigned> takers;

constinit thread_local bool inside_handler = false;
/// Counts traps during the self-test.
constinit thread_local int* test_traps = nullptr;

int real_sigaction(int number, const SignalAction* action, SignalAction* old) {
  static auto* const next = next_definition<int(int, const SignalAction*, SignalAction*)>("sigaction");
  return next(number, action, old);
}

int real_sigmask(int how, const sigset_t* set, sigset_t* old) {
  static auto* const next = next_definition<int(int, const sigset_t*, sigset_t*)>("pthread_sigmask");
  return next(how, set, old);
}

/// The kernel kills a thread that faults while it blocks the signal.
sigset_t without_ours(sigset_t set) {
  for (const int number : our_signals) {
    sigdelset(&set, number);
  }
  return set;
}

SignalAction* program_action(int number) {
  const auto* found = std::ranges::find(our_signals, number);
  return found == our_signals.end() ? nullptr
                                    : &program_actions.at(static_cast<std::size_t>(found - our_signals.begin()));
}

/// Does what the kernel would have done.
void pass_to_program(int number, siginfo_t* info, ucontext_t& context) {
  const SignalAction action = *program_action(number);
  const bool fault = info->si_code > 0;
  if (action.sa_handler == SIG_IGN && !fault) {
    return;
  }
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    const SignalAction by_default{};
    real_sigaction(number, &by_default, nullptr);
    // A fault comes again by itself, and then leaves a core that shows where.
    if (!fault || number == SIGTRAP) {
      raise(number);
    }
    return;
  }
  if ((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0) {
    *program_action(number) = {};
  }
  sigset_t mask{};
  sigorset(&mask, &context.uc_sigmask, &action.sa_mask);
  restore_signals(without_ours(mask));
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(number, info, &context);
  } else {
    action.sa_handler(number);
  }
}

void on_signal(int number, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (number == SIGTRAP && test_traps != nullptr) {
    ++*test_traps;
    return;
  }
  const int saved_errno = errno;
  bool ours = false;
  if (info->si_code > 0 && !std::exchange(inside_handler, true)) {
    const auto lock = lock_process();
    Registers registers{context};
    ours = Tracer::handle(*info, registers);
    inside_handler = false;
  }
  errno = saved_errno;
  if (!ours) {
    pass_to_program(number, info, context);
  }
}

void install_handler(int number) {
  SignalAction action{};
  action.sa_sigaction = on_signal;
  action.sa_mask = asynchronous_signals();
  // A program that catches stack overflows needs its alternate stack.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | (program_action(number)->sa_flags & (SA_ONSTACK | SA_RESTART));
  real_sigaction(number, &action, nullptr);
}

sighandler_t set_program_handler(int number, sighandler_t handler, int flags) {
  SignalAction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  SignalAction old{};
  return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

[[gnu::constructor]] void unblock_our_signals() { restore_signals(without_ours(block_asynchronous_signals())); }

} // namespace

const sigset_t& asynchronous_signals() {
  static const sigset_t all = [] {
    sigset_t set{};
    sigfillset(&set);
    return without_ours(set);
  }();
  return all;
}

sigset_t block_asynchronous_signals() {
  sigset_t before{};
  real_sigmask(SIG_BLOCK, &asynchronous_signals(), &before);
  return before;
}

void restore_signals(const sigset_t& mask) { real_sigmask(SIG_SETMASK, &mask, nullptr); }

void take_signals() {
  if (takers++ == 0) {
    for (const int number : our_signals) {
      real_sigaction(number, nullptr, program_action(number));
      install_handler(number);
    }
  }
}

void give_signals_back() {
  if (--takers == 0) {
    for (const int number : our_signals) {
      real_sigaction(number, program_action(number), nullptr);
    }
  }
}

bool stepping_works() {
  constexpr int instructions = 6;
  int traps = 0;
  test_traps = &traps;
  // Each instruction after the first POPF traps, up to and including the second.
  asm volatile("lea -128(%%rsp), %%rsp; pushfq; pushfq; orq %0, (%%rsp); popfq;"
               "nop; sfence; movnti %%rax, -8(%%rsp); mfence; lock orq $0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
               :
               : "e"(trap_flag)
               : "memory", "cc");
  test_traps = nullptr;
  return traps == instructions;
}

} // namespace aqlsim::stepper

using namespace aqlsim;
using namespace aqlsim::stepper;

#pragma GCC visibility push(default)
extern "C" {

int sigaction(int number, const SignalAction* action, SignalAction* old) noexcept {
  SignalAction wanted = action != nullptr ? *action : SignalAction{};
  wanted.sa_mask = without_ours(wanted.sa_mask);
  SignalAction* kept = program_action(number);
  if (kept == nullptr || takers == 0) {
    return real_sigaction(number, action != nullptr ? &wanted : nullptr, old);
  }
  if (old != nullptr) {
    *old = *kept;
  }
  if (action != nullptr) {
    *kept = wanted;
    install_handler(number);
  }
  return 0;
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  static auto* const next = next_definition<sighandler_t(int, sighandler_t)>("signal");
  return program_action(number) != nullptr ? set_program_handler(number, handler, SA_RESTART) : next(number, handler);
}

/// What `signal` becomes in strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return set_program_handler(number, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  const sigset_t wanted = set != nullptr ? without_ours(*set) : sigset_t{};
  return real_sigmask(how, set != nullptr ? &wanted : nullptr, old);
}

int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  const int error = pthread_sigmask(how, set, old);
  errno = error != 0 ? error : errno;
  return error != 0 ? -1 : 0;
}
}
#pragma GCC visibility pop
