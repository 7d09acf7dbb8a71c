#pragma once

#include <functional>
#include <vector>

namespace aqlsim::sim {

/// Tells whoever has subscribed, in the order in which they did. It is how a layer informs those above it.
template <class... Args> class Hook {
public:
  void add(std::function<void(Args...)> listener) { listeners_.push_back(std::move(listener)); }
  template <auto Method, class Listener> void add(Listener* listener) {
    add([listener](Args... args) { (listener->*Method)(args...); });
  }

  [[nodiscard]] bool is_heard() const { return !listeners_.empty(); }
  void operator()(Args... args) const {
    for (const auto& listener : listeners_) {
      listener(args...);
    }
  }

private:
  std::vector<std::function<void(Args...)>> listeners_;
};

} // namespace aqlsim::sim
