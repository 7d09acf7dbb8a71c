// The part of the tracer that makes a thread's accesses to queues for it.
#include "tracer.hpp"

#include <algorithm>
#include <cstring>

namespace aqlsim::stepper {
namespace {

constexpr Bytes scratch_data{page_size.value / 2};

Place shifted(Place place, Bytes by) { return {place.space, 0, Bytes{place.offset.value + by.value}}; }

/// The same, from its first active byte to its last.
Operand trimmed(const Operand& operand) {
  if (operand.size > Bytes{sizeof(Vector)}) {
    return operand;
  }
  const auto skipped = static_cast<unsigned>(std::countr_zero(operand.active));
  const ByteMask active = operand.active >> skipped;
  return {operand.address + Bytes{skipped}, Bytes{static_cast<std::uint64_t>(64 - std::countl_zero(active))}, active,
          operand.read, operand.written};
}

Address last_byte(const Operand& operand) { return operand.address + Bytes{operand.size.value - 1}; }

/// Not memcpy: in a program built with a sanitizer that is the sanitizer's, which faults on its own shadow memory.
void copy_as_program(Address to, Address from, Bytes size) {
  std::copy_n(pointer_to<const volatile std::byte>(from), size.value, pointer_to<volatile std::byte>(to));
}

} // namespace

/// Ends the last submission if this access begins another, and counts it as a landmark.
void Tracer::arrive_at_queue(const QueueRef& queue, Place place, bool stores, std::uint64_t detail,
                             const Registers& registers) {
  const bool next_slot = place.space == Space::ring && !submission_.has_touched(*queue, place);
  const bool waits = place.space == Space::read_index && in_tail_;
  const bool reserves = place.space == Space::write_index && stores && submission_.complete();
  if ((next_slot && stores && submission_.rung()) || waits || reserves) {
    const bool was_stepping = stepping_;
    const bool abandoned = !submission_.complete();
    finish_submission();
    submission_.begin_instruction(registers.next());
    if (was_stepping && (reserves || abandoned)) {
      arrive(hash_of(registers.next().value));
    }
  }
  if (stores && (place.space == Space::ring || place.space == Space::doorbell)) {
    arrive(hash_of(registers.next().value, registers.general(ZYDIS_REGISTER_RSP), detail));
    steps_left_ = process_->call ? steps_left_ : patience;
  }
}

void Tracer::load(const QueueRef& queue, Place place, const Operand& operand, std::byte* to, bool record) {
  // A read of any other slot is the program's own affair: it polls, or prints, what is not its packet.
  record = record && stepping_ && (place.space != Space::ring || submission_.has_touched(*queue, place));
  for (ByteMask left = operand.active; left != 0;) {
    const auto [offset, width] = take_piece(left, operand.address);
    const std::uint64_t value = queue->read(shifted(place, offset), width);
    std::memcpy(to + offset.value, &value, width);
    if (record) {
      submission_.access(EventKind::load, queue, shifted(place, offset), width, 0);
    }
  }
}

void Tracer::store(EventKind kind, const QueueRef& queue, Place place, const Operand& operand, const std::byte* from) {
  if (place.space != Space::ring && operand.active != first_bytes(8)) {
    process_->journal.note(capture::Problem::undecoded_access);
  }
  for (ByteMask left = operand.active; left != 0;) {
    const auto [offset, width] = take_piece(left, operand.address);
    std::uint64_t value = 0;
    std::memcpy(&value, from + offset.value, width);
    submission_.access(kind, queue, shifted(place, offset), width, value);
    if (place.space != Space::write_index || !is_locked(kind)) {
      queue->write(shifted(place, offset), width, value);
    }
  }
  if (place.space == Space::ring && queue->id_of(place.offset) < queue->rung_end()) {
    queue->hand_over(false);
  }
  in_tail_ = submission_.complete();
  if (in_tail_ && !stepping_) {
    finish_submission();
  } else if (in_tail_ && !process_->call) {
    steps_left_ = tail_steps;
  } else if (place.space == Space::doorbell && !stepping_ && submission_.rung()) {
    start_stepping(); // something is missing, and may yet come
  }
}

bool Tracer::access_queue(const Instruction& instruction, const Operand& whole, Registers& registers) {
  const Operand operand = trimmed(whole);
  const Bytes skipped = operand.address - whole.address;
  const EventKind kind = operand.written ? instruction.store_kind() : EventKind::load;
  const auto [found, place] = process_->locate(operand.address);
  const auto [found_at_end, end] = process_->locate(last_byte(operand));
  if (found == nullptr && found_at_end == nullptr) {
    observe_memory(kind, operand.address, operand.size, registers);
    // Only this needs help where there is no queue: the CPU may lack it.
    if (instruction.mnemonic() == ZYDIS_MNEMONIC_MOVDIRI) {
      std::memcpy(pointer_to<void>(operand.address), instruction.stored_bytes(whole)->data(), operand.size.value);
      registers.jump(instruction.end());
    }
    return instruction.mnemonic() == ZYDIS_MNEMONIC_MOVDIRI;
  }
  const bool index = (found != nullptr ? place : end).space != Space::ring && place.space != Space::doorbell;
  if (found != found_at_end || place.space != end.space || operand.size > Bytes{sizeof(Vector)} ||
      (place.space == Space::read_index && operand.written)) {
    if (operand.written || !index) {
      process_->journal.note(capture::Problem::undecoded_access, instruction.address());
    }
    return false;
  }
  const QueueRef queue = *found;
  const std::optional<Vector> bytes = instruction.stored_bytes(whole);
  const bool to_header = bytes && place.space == Space::ring && place.offset.value % packet_size.value == 0;
  arrive_at_queue(queue, place, operand.written, to_header ? std::to_integer<unsigned>(bytes->at(skipped.value)) : 0,
                  registers);
  if (bytes) {
    store(kind, queue, place, operand, bytes->data() + skipped.value);
    registers.jump(instruction.end());
    return true;
  }
  const Address data = scratch_.start() + scratch_data + Bytes{whole.address.value % sizeof(Vector)};
  load(queue, place, operand, pointer_to<std::byte>(data + skipped), operand.read && !is_locked(kind));
  if (index && !operand.written) {
    return false;
  }
  if (!instruction.relocate(scratch_.start(), data)) {
    process_->journal.note(capture::Problem::undecoded_access, instruction.address());
    return false;
  }
  std::uint64_t before = 0;
  std::memcpy(&before, pointer_to<void>(data), sizeof before);
  displaced_step_ = {queue,
                     place,
                     operand,
                     kind,
                     instruction.address(),
                     instruction.end(),
                     data + skipped,
                     before,
                     registers.context().uc_mcontext};
  registers.jump(scratch_.start());
  return false;
}

void Tracer::end_displaced_step(Registers& registers) {
  const DisplacedStep displaced_step = *std::exchange(displaced_step_, std::nullopt);
  const auto* bytes = pointer_to<const std::byte>(displaced_step.data);
  if (displaced_step.place.space == Space::write_index && is_locked(displaced_step.kind)) {
    std::uint64_t after = 0;
    std::memcpy(&after, bytes - displaced_step.place.offset.value, sizeof after);
    if (!displaced_step.queue->replace_write_index(displaced_step.write_index_before, after)) {
      // Another thread came between. The instruction starts again.
      std::ranges::copy(displaced_step.registers_before.gregs, registers.context().uc_mcontext.gregs);
      return;
    }
  }
  if (displaced_step.operand.written) {
    store(displaced_step.kind, displaced_step.queue, displaced_step.place, displaced_step.operand, bytes);
  }
  registers.jump(displaced_step.resume);
}

bool Tracer::stays_in_one_place(const BlockMove& move) const {
  const auto stays = [&](Address start) {
    const auto [queue, place] = process_->locate(start);
    const auto [last_queue, last_place] =
        process_->locate(start + Bytes{std::max<std::uint64_t>(move.size.value, 1) - 1});
    return queue == last_queue && (queue == nullptr || (place.space == Space::ring && last_place.space == Space::ring));
  };
  return stays(move.to) && (!move.from || stays(*move.from));
}

void Tracer::move_block(const Instruction& instruction, const BlockMove& move, Registers& registers) {
  const EventKind kind = instruction.store_kind();
  const auto [target, to] = process_->locate(move.to);
  const auto [source, from] = process_->locate(move.from.value_or(Address{}));
  const Vector fill = registers.contents(ZYDIS_REGISTER_RAX);
  if (move.size.value != 0 && target != nullptr) {
    arrive_at_queue(*target, to, true, 0, registers);
  } else if (move.size.value != 0) {
    observe_memory(kind, move.to, move.size, registers);
  }
  for (Bytes done; done < move.size;) {
    const Address at = move.to + done;
    const Bytes size{std::min(move.size.value - done.value, sizeof(Vector) - at.value % sizeof(Vector))};
    Vector bytes{};
    if (source != nullptr) {
      load(*source, shifted(from, done), {*move.from + done, size, first_bytes(size.value)}, bytes.data(), true);
    } else if (move.from) {
      copy_as_program(address_of(bytes.data()), *move.from + done, size);
    } else {
      for (std::size_t index = 0; index < size.value; ++index) {
        bytes.at(index) = fill.at((done.value + index) % move.element.value);
      }
    }
    if (target != nullptr) {
      store(kind, *target, shifted(to, done), {at, size, first_bytes(size.value)}, bytes.data());
    } else {
      copy_as_program(at, address_of(bytes.data()), size);
    }
    done.value += size.value;
  }
  instruction.retire(move, registers);
}

} // namespace aqlsim::stepper
