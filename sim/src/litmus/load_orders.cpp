// AMD's manual (volume 2, table 7-4) lets a write-combining load pass earlier loads. In straight-line code, that is
// the same as performing it earlier.
#include "program.hpp"

#include <algorithm>

namespace aqlsim::litmus {
namespace {

bool is_event(const Operation& operation, EventKind kind) {
  const auto* event = std::get_if<EventKind>(&operation.kind);
  return event != nullptr && *event == kind;
}

enum class Passing : std::uint8_t { passes, stops, unknown };

/// Whether `load` can go ahead of the operation before it.
Passing passing(const Operation& load, const Operation& earlier) {
  const auto* event = std::get_if<EventKind>(&earlier.kind);
  if (event == nullptr || *event == EventKind::sfence) {
    return Passing::passes;
  }
  if (is_fence(*event) || is_locked(*event)) {
    return Passing::stops;
  }
  if (load.left.source || earlier.left.source) {
    return Passing::unknown;
  }
  const std::uint64_t from = load.left.constant;
  const std::uint64_t other = earlier.left.constant;
  if (from + load.width <= other || other + earlier.width <= from) {
    return Passing::passes;
  }
  // Of a load that overlaps in part, some bytes could go ahead and others not.
  return other <= from && from + load.width <= other + earlier.width ? Passing::stops : Passing::unknown;
}

bool may_read_write_combining(const Program& program, const Operation& operation) {
  const auto combining = [](const Variable& variable) { return variable.memory == MemoryType::write_combining; };
  return is_event(operation, EventKind::load) &&
         (operation.left.source ? std::ranges::any_of(program.variables, combining)
                                : combining(*program.variable_at(Address{operation.left.constant})));
}

} // namespace

std::vector<Order> load_orders(const Program& program, std::span<const Operation> thread) {
  const auto loads = [thread](OperationId id) { return is_event(thread[id.value], EventKind::load); };
  std::vector<Order> orders(1);
  for (OperationId id; id.value < thread.size(); ++id.value) {
    for (Order& order : orders) {
      order.push_back(id);
    }
    if (!may_read_write_combining(program, thread[id.value])) {
      continue;
    }
    for (std::size_t index = 0, count = orders.size(); index < count; ++index) {
      Order order = orders[index];
      for (auto place = order.end() - 1; std::any_of(order.begin(), place, loads); --place) {
        const Passing step = passing(thread[id.value], thread[place[-1].value]);
        if (step == Passing::stops) {
          break;
        }
        if (step == Passing::unknown || orders.size() > limits::litmus_load_orders) {
          return {};
        }
        std::iter_swap(place - 1, place);
        if (loads(*place)) {
          orders.push_back(order);
        }
      }
    }
  }
  return orders;
}

} // namespace aqlsim::litmus
