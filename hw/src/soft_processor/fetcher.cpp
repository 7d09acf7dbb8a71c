#include "soft_processor/fetcher.hpp"

#include <aqlsim/core/error.hpp>

namespace aqlsim {
namespace {

/// Enough that the time between two looks at a slot is mostly the look itself.
constexpr unsigned tries_per_poll = 16;
/// About ten seconds.
constexpr Cycles longest_silence{30'000'000'000};

} // namespace

Fetcher::Fetcher(Mailbox& mailbox, bool served_by_device) : mailbox_(&mailbox) {
  if (!served_by_device) {
    own_unit_.emplace(address_of(&mailbox));
  }
}

void Fetcher::order(const FetchOrder& order) {
  mailbox_->order = order;
  NativePort::store_release(address_of(&mailbox_->command), 2 * ++serial_);
  busy_ = true;
}

void Fetcher::await_acceptance() { await(mailbox_->accepted); }

const Mailbox* Fetcher::poll() {
  for (unsigned tries = 0; busy_ && tries < tries_per_poll; ++tries) {
    if (own_unit_) {
      own_unit_->step();
    }
    if (NativePort::load(address_of(&mailbox_->answered)) == serial_) {
      busy_ = false;
      return mailbox_;
    }
    tries += own_unit_ && mailbox_->order.gap != 0 ? tries_per_poll : 0;
  }
  return nullptr;
}

const Mailbox& Fetcher::withdraw() {
  NativePort::store_release(address_of(&mailbox_->command), 2 * serial_ + 1);
  await(mailbox_->answered);
  busy_ = false;
  return *mailbox_;
}

void Fetcher::await(const std::uint64_t& field) {
  if (own_unit_) {
    own_unit_->step();
    return;
  }
  const Cycles start = cycles_now();
  for (Backoff backoff; NativePort::load(address_of(&field)) != serial_; backoff.idle()) {
    if (cycles_since(start) > longest_silence) {
      throw Unavailable("the GPU kernel that fetches packets does not answer");
    }
  }
}

} // namespace aqlsim
