// Turns instructions into operations.
#include "symbols.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::litmus {
namespace {

enum class Form : std::uint8_t { bare, move, weak_store, exchange, exchange_add, unary, binary };

struct Mnemonic {
  std::string_view name;
  Form form;
  std::variant<EventKind, Arithmetic> kind;
};

constexpr std::array<Mnemonic, 15> mnemonics{{
    {"mov", Form::move, EventKind::store},
    {"movnti", Form::weak_store, EventKind::store_nt},
    {"movdiri", Form::weak_store, EventKind::store_direct},
    {"sfence", Form::bare, EventKind::sfence},
    {"mfence", Form::bare, EventKind::mfence},
    {"lfence", Form::bare, EventKind::lfence},
    {"xchg", Form::exchange, EventKind::exchange},
    {"xadd", Form::exchange_add, Arithmetic::add},
    {"inc", Form::unary, Arithmetic::add},
    {"dec", Form::unary, Arithmetic::subtract},
    {"add", Form::binary, Arithmetic::add},
    {"sub", Form::binary, Arithmetic::subtract},
    {"and", Form::binary, Arithmetic::bit_and},
    {"or", Form::binary, Arithmetic::bit_or},
    {"xor", Form::binary, Arithmetic::bit_xor},
}};

struct Operand {
  enum class Kind : std::uint8_t { immediate, in_register, in_memory };
  Kind kind = Kind::immediate;
  /// The number, the register's value, or the address.
  Value value;
  RegisterName name;

  [[nodiscard]] bool in_memory() const { return kind == Kind::in_memory; }
  [[nodiscard]] bool in_register() const { return kind == Kind::in_register; }
};

class Assembler {
public:
  Assembler(Reading& reading, ThreadId thread)
      : reading_(reading), tokens_(reading.tokens), registers_(reading.registers.at(thread.value)),
        operations_(reading.program.threads.at(thread.value)) {}

  void instruction() {
    locked_ = tokens_.accept("lock");
    if (locked_) {
      tokens_.accept(";");
    }
    const Mnemonic& mnemonic = take_mnemonic();
    if (mnemonic.form == Form::bare) {
      require(!locked_, "a fence cannot be locked");
      emit(mnemonic.kind, {}, {});
      return;
    }
    Operand source{.value = {1}};
    Operand target = operand();
    if (mnemonic.form != Form::unary) {
      tokens_.expect(",");
      source = operand();
      if (reading_.syntax == Syntax::att) {
        std::swap(source, target);
      }
    }
    if (mnemonic.form == Form::exchange && source.in_memory()) {
      std::swap(source, target);
    }
    require(target.kind != Operand::Kind::immediate, "a number cannot be written to");
    require(!source.in_memory() || !target.in_memory(), "only one operand can be in memory");
    settle_width(source, target);
    translate(mnemonic, source, target);
  }

private:
  void require(bool holds, std::string_view message) const {
    if (!holds) {
      tokens_.fail(message);
    }
  }

  const Mnemonic& take_mnemonic() {
    constexpr auto suffixes = name_list("b", "w", "l", "q");
    const std::string_view word = tokens_.name("an instruction");
    for (const Mnemonic& mnemonic : mnemonics) {
      if (!same_word(word.substr(0, mnemonic.name.size()), mnemonic.name)) {
        continue;
      }
      const std::string_view rest = word.substr(mnemonic.name.size());
      const auto* suffix = std::ranges::find_if(suffixes, [rest](auto letter) { return same_word(rest, letter); });
      if (rest.empty() || suffix != suffixes.end()) {
        width_ = static_cast<std::uint8_t>(rest.empty() ? 0 : 1U << (suffix - suffixes.begin()));
        return mnemonic;
      }
    }
    std::string known;
    for (const Mnemonic& mnemonic : mnemonics) {
      known += fmt::format(" {}", mnemonic.name);
    }
    tokens_.fail(
        fmt::format("'{:.40}' is not supported; there are no labels, and the instructions are{}", word, known));
  }

  [[nodiscard]] bool at_register() const {
    return tokens_.at("%") || (reading_.syntax == Syntax::intel && find_register(tokens_.peek()));
  }

  Operand operand() {
    // The two syntaxes put operands in opposite orders, so a mix would turn loads into stores.
    require(reading_.syntax == Syntax::att || (!tokens_.at("%") && !tokens_.at("(")),
            "this is AT&T syntax, so the first line must say X86_64, not X86");
    if (tokens_.accept("$")) {
      return {.value = {reading_.take_constant()}};
    }
    if (at_register()) {
      const RegisterName name = reading_.take_register();
      return {Operand::Kind::in_register, registers_.at(name.index).value, name};
    }
    const bool numbered = tokens_.at_number();
    const std::uint64_t displacement = numbered ? tokens_.number() : 0;
    const bool round = tokens_.accept("(");
    if (!round && !tokens_.accept("[")) {
      if (!numbered || reading_.syntax == Syntax::att) {
        tokens_.fail_expecting("an operand such as $1, %eax, (x) or 4(%rdi)");
      }
      return {.value = {displacement}};
    }
    Value address = at_register() ? registers_.at(reading_.take_register().index).value
                                  : Value{address_of(reading_.variable(tokens_.name("a variable"))).value};
    tokens_.expect(round ? ")" : "]");
    address.constant += displacement;
    return {Operand::Kind::in_memory, address};
  }

  void settle_width(const Operand& source, const Operand& target) {
    for (const Operand& operand : {source, target}) {
      if (operand.in_register()) {
        require(width_ == 0 || width_ == operand.name.width, "the register's size is not the instruction's");
        width_ = operand.name.width;
      }
    }
    width_ = width_ == 0 ? 4 : width_;
    for (const Operand& operand : {source, target}) {
      if (operand.in_memory() && !operand.value.source) {
        const Address address{operand.value.constant};
        const Variable* variable = reading_.program.variable_at(address);
        require(variable != nullptr && variable == reading_.program.variable_at(address + Bytes{width_ - 1U}),
                "the access is not within the 8 bytes of a variable");
      }
    }
  }

  void translate(const Mnemonic& mnemonic, const Operand& source, const Operand& target) {
    const bool moves = mnemonic.form == Form::move || mnemonic.form == Form::weak_store;
    require(!locked_ || (target.in_memory() && !moves), "only an update of memory can be locked");
    if (mnemonic.form == Form::move) {
      write(target, read(source));
    } else if (mnemonic.form == Form::weak_store) {
      require(source.in_register() && target.in_memory() && width_ >= 4,
              "this instruction stores a 4- or 8-byte register to memory");
      emit(mnemonic.kind, target.value, source.value);
    } else if (mnemonic.form == Form::unary || mnemonic.form == Form::binary) {
      update(target, std::get<Arithmetic>(mnemonic.kind), read(source));
    } else {
      require(source.in_register() && target.in_memory(), "this instruction takes a register and memory");
      write(source, mnemonic.form == Form::exchange ? emit(EventKind::exchange, target.value, source.value)
                                                    : update(target, Arithmetic::add, source.value));
    }
  }

  /// Returns the old value.
  Value update(const Operand& target, Arithmetic kind, Value amount) {
    if (locked_) {
      require(kind == Arithmetic::add || kind == Arithmetic::subtract, "locked and, or and xor are not supported");
      return emit(EventKind::fetch_add, target.value, compute(kind, {}, amount));
    }
    const Value old = read(target);
    write(target, compute(kind, old, amount));
    return old;
  }

  Value read(const Operand& operand) {
    return operand.in_memory() ? emit(EventKind::load, operand.value, {}) : operand.value;
  }

  void write(const Operand& target, Value value) {
    if (target.in_memory()) {
      emit(EventKind::store, target.value, value);
      return;
    }
    // Writing 4 bytes of a register clears the rest; writing fewer keeps it.
    Value& held = registers_.at(target.name.index).value;
    held = compute(Arithmetic::merge, width_ < 4 ? held : Value{}, value);
  }

  Value compute(Arithmetic kind, Value left, Value right) {
    return left.source || right.source ? emit(kind, left, right)
                                       : Value{calculate(kind, width_, left.constant, right.constant)};
  }

  Value emit(std::variant<EventKind, Arithmetic> kind, Value left, Value right) {
    operations_.push_back({kind, width_, left, right});
    return {0, OperationId{static_cast<std::uint32_t>(operations_.size() - 1)}};
  }

  Reading& reading_;
  Tokens& tokens_;
  Registers& registers_;
  std::vector<Operation>& operations_;
  bool locked_ = false;
  std::uint8_t width_ = 0;
};

} // namespace

void read_instruction(Reading& reading, ThreadId thread) { Assembler{reading, thread}.instruction(); }

} // namespace aqlsim::litmus
