#pragma once

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <fmt/core.h>

namespace aqlsim::trace {

/// Of a map with an entry for each thread or process of a log.
template <class Map> auto& bounded_entry(Map& map, const typename Map::key_type& key) {
  auto& entry = map[key];
  if (map.size() > limits::trace_threads) {
    throw InputError(fmt::format("a log may have {} threads or processes", limits::trace_threads));
  }
  return entry;
}

} // namespace aqlsim::trace
