#include <aqlsim/exec/debug_file.hpp>

#include <fmt/core.h>

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

namespace aqlsim {
namespace {

class OwnNames {
public:
  static OwnNames& instance() {
    // Never destroyed, since Sites point into it.
    static OwnNames& names = *new OwnNames;
    return names;
  }

  const Location& locate(Address instruction) {
    static const Location nowhere{.function = "code outside any file", .borrowed = true};
    const auto [file, offset] = file_of(instruction);
    if (file == nullptr) {
      return nowhere;
    }
    const auto [location, fresh] = locations_.try_emplace({file, offset});
    if (fresh) {
      location->second = file->locate(offset);
    }
    return location->second;
  }

  std::pair<const DebugFile*, Bytes> file_of(Address address) {
    Dl_info unused{};
    link_map* module = nullptr;
    if (dladdr1(pointer_to<void>(address), &unused, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) {
      return {};
    }
    std::error_code error;
    static const std::string& program = *new std::string{std::filesystem::read_symlink("/proc/self/exe", error)};
    const std::string path = module->l_name[0] != '\0' ? module->l_name : program;
    return {&files_.try_emplace(path, path).first->second, address - Address{module->l_addr}};
  }

  std::mutex lock;
  TextPool texts;

private:
  std::map<std::string, DebugFile> files_;
  std::map<std::pair<const DebugFile*, Bytes>, Location> locations_;
};

std::string in_function(const Frame& frame) {
  return "in " + (frame.function == "operator()" || frame.function.empty() ? "a callable" : frame.function);
}

} // namespace

Site site_of_calls(std::span<const Address> chain) {
  OwnNames& names = OwnNames::instance();
  const std::scoped_lock lock{names.lock};
  const auto own = std::ranges::find_if(chain, [&names](Address at) { return !names.locate(at).borrowed; });
  const Location& location = names.locate(own != chain.end() ? *own : chain.front());
  if (location.borrowed || location.frames.empty()) {
    return {location.file.c_str(), location.function.c_str(), location.line};
  }
  constexpr std::size_t most_frames = 5;
  std::vector<Frame> frames;
  for (auto call = own; call != chain.end() && frames.size() < most_frames; ++call) {
    const Location& caller = names.locate(*call);
    if (caller.starts_body) {
      break;
    }
    std::ranges::copy_if(caller.frames, std::back_inserter(frames), [&](const Frame& frame) {
      return frames.empty() || (!caller.borrowed && frame.file.find("/include/aqlsim/") == std::string::npos);
    });
  }
  std::string calls = in_function(location.frames.front());
  frames.resize(std::min(frames.size(), most_frames));
  for (std::size_t index = 1; index < frames.size(); ++index) {
    const Frame& frame = frames[index];
    calls +=
        fmt::format("{}from {} {}{}", index == 1 ? " (" : ", ", to_string(Site{frame.file.c_str(), "", frame.line}),
                    in_function(frame), index + 1 == frames.size() ? ")" : "");
  }
  return {location.file.c_str(), names.texts.keep(calls), location.line};
}

std::string variable_at(Address address) {
  OwnNames& names = OwnNames::instance();
  const std::scoped_lock lock{names.lock};
  const auto [file, offset] = names.file_of(address);
  const std::string symbol = file != nullptr ? file->symbol_at(offset) : "";
  const std::size_t scope = symbol.rfind("::");
  return scope == std::string::npos || symbol.starts_with("guard ") ? symbol : symbol.substr(scope + 2);
}

} // namespace aqlsim
