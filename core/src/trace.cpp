#include <aqlsim/core/error.hpp>
#include <aqlsim/core/trace.hpp>

#include <fmt/core.h>

namespace aqlsim::trace {

KernelId KernelTable::id_of(std::string_view name, const Origin& origin, Sink& sink) {
  if (const auto known = ids_.find(name); known != ids_.end()) {
    return known->second;
  }
  size_.value += name.size();
  if (name.size() > limits::trace_text.value || size_ > limits::trace_kernel_names ||
      ids_.size() == limits::trace_kernels) {
    throw InputError(fmt::format("a trace may name {} kernels, with {} bytes for one name and {} for all",
                                 limits::trace_kernels, limits::trace_text.value, limits::trace_kernel_names.value));
  }
  const KernelId id{static_cast<std::uint32_t>(ids_.size())};
  ids_.emplace(name, id);
  sink.accept({origin, KernelNamed{id, name}});
  return id;
}

} // namespace aqlsim::trace
