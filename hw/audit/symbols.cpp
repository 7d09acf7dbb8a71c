#include "audit/symbols.hpp"

#include "process/shared_library.hpp"

#include <fmt/core.h>

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <filesystem>

namespace aqlsim::capture {
namespace {

/// Loaded only here, so that other commands start without it.
const SharedLibrary& libdw() {
  static const SharedLibrary library{"libdw.so.1"};
  return library;
}
#define AQLSIM_LIBDW(symbol) libdw().function<decltype(symbol)>(#symbol)

template <class T> using Malloced = std::unique_ptr<T, decltype([](void* memory) { std::free(memory); })>;

/// Without its parameters.
std::string readable_symbol(const char* symbol) {
  const Malloced<char> demangled{abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)};
  std::string text = demangled ? demangled.get() : symbol;
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  text.erase(0, text.starts_with(anonymous) ? anonymous.size() : 0);
  int depth = 0;
  for (std::size_t end = text.rfind(')'); end < text.size(); --end) {
    depth += (text[end] == ')' ? 1 : 0) - (text[end] == '(' ? 1 : 0);
    if (depth == 0) {
      return text.substr(0, end);
    }
  }
  return text;
}

bool is_system_header(std::string_view file) {
  const std::string path = std::filesystem::path{file}.lexically_normal();
  return path.starts_with("/usr/include/") || path.find("/lib/gcc/") != std::string::npos ||
         path.find("/lib/clang/") != std::string::npos || path.find("/include/c++/") != std::string::npos;
}

Dwarf_Word number_in(Dwarf_Die& scope, unsigned attribute_name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  AQLSIM_LIBDW(dwarf_formudata)(AQLSIM_LIBDW(dwarf_attr)(&scope, attribute_name, &attribute), &number);
  return number;
}

/// The scopes around `address` within `parent`, outermost first.
void collect_scopes(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& scopes) {
  Dwarf_Die child{};
  for (int none = AQLSIM_LIBDW(dwarf_child)(&parent, &child); none == 0;
       none = AQLSIM_LIBDW(dwarf_siblingof)(&child, &child)) {
    const std::size_t before = scopes.size();
    if (AQLSIM_LIBDW(dwarf_haspc)(&child, address) == 1) {
      scopes.push_back(child);
      collect_scopes(child, address, scopes);
    } else if (scopes.empty()) {
      collect_scopes(child, address, scopes); // a namespace, or a class or function with a lambda in it
    }
    if (scopes.size() > before) {
      return;
    }
  }
}

} // namespace

class Symbols::File {
public:
  explicit File(const std::string& path)
      : name_(std::filesystem::path{path}.filename()),
        callbacks_{.find_debuginfo = AQLSIM_LIBDW(dwfl_standard_find_debuginfo)},
        session_(AQLSIM_LIBDW(dwfl_begin)(&callbacks_), AQLSIM_LIBDW(dwfl_end)),
        module_(AQLSIM_LIBDW(dwfl_report_elf)(session_.get(), name_.c_str(), path.c_str(), -1, 0, true)) {
    AQLSIM_LIBDW(dwfl_report_end)(session_.get(), nullptr, nullptr);
  }

  [[nodiscard]] Location locate(Dwarf_Addr address) const {
    Location location;
    std::string function;
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* known =
        AQLSIM_LIBDW(dwfl_module_addrinfo)(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
    if (known != nullptr && offset < symbol.st_size) {
      function = readable_symbol(known);
    }
    read_debug_information(address, location, function);
    location.function =
        function.empty() ? fmt::format("{}+{:#x}", name_, address) : fmt::format("{} in {}", function, name_);
    location.borrowed = name_.starts_with("libc.so") || name_.starts_with("libhsa-runtime") ||
                        name_.starts_with("libatomic.so") || is_system_header(location.file);
    return location;
  }

private:
  void read_debug_information(Dwarf_Addr address, Location& location, std::string& function) const {
    // Unit by unit, since clang writes no index of their addresses.
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = nullptr;
    do {
      unit = AQLSIM_LIBDW(dwfl_module_nextcu)(module_, unit, &bias);
    } while (unit != nullptr && AQLSIM_LIBDW(dwarf_haspc)(unit, address - bias) != 1);
    Dwarf_Line* row = unit != nullptr ? AQLSIM_LIBDW(dwarf_getsrc_die)(unit, address - bias) : nullptr;
    const char* file = AQLSIM_LIBDW(dwarf_linesrc)(row, nullptr, nullptr);
    int line = 0;
    Dwarf_Files* files = nullptr;
    if (file == nullptr || AQLSIM_LIBDW(dwarf_lineno)(row, &line) != 0 ||
        AQLSIM_LIBDW(dwarf_getsrcfiles)(unit, &files, nullptr) != 0) {
      return;
    }
    location = {file, static_cast<std::uint32_t>(line)};
    std::vector<Dwarf_Die> scopes;
    collect_scopes(*unit, address - bias, scopes);
    // An intrinsic or a std::atomic is named by the place that uses it.
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
      if (AQLSIM_LIBDW(dwarf_tag)(&*scope) != DW_TAG_inlined_subroutine) {
        continue;
      }
      const char* caller = AQLSIM_LIBDW(dwarf_filesrc)(files, number_in(*scope, DW_AT_call_file), nullptr, nullptr);
      const char* inlined = AQLSIM_LIBDW(dwarf_diename)(&*scope);
      if (!is_system_header(location.file) || caller == nullptr) {
        function = inlined != nullptr ? inlined : function;
        return;
      }
      location = {caller, static_cast<std::uint32_t>(number_in(*scope, DW_AT_call_line))};
    }
  }

  std::string name_;
  Dwfl_Callbacks callbacks_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  /// Null if the file is gone, which libdw's functions accept.
  Dwfl_Module* module_;
};

#undef AQLSIM_LIBDW

std::string Location::text() const {
  return line == 0 ? function : fmt::format("{}, {}", to_string(Site{file.c_str(), "", line}), function);
}

Symbols::Symbols(const Log& log) : log_(&log) {}
Symbols::~Symbols() = default;

const Location& Symbols::locate(Code code) {
  const auto [location, fresh] = locations_.try_emplace(code);
  if (fresh && code.offset.value != 0) {
    const auto& logged = log_->modules.entries.at(code.module.value);
    const std::string path{logged.begin(), std::ranges::find(logged, '\0')};
    std::unique_ptr<File>& file = files_[path];
    if (!file) {
      file = std::make_unique<File>(path);
    }
    location->second = file->locate(code.offset.value);
  }
  return location->second;
}

std::pair<std::string, Site> Symbols::explain(const CallChain& calls, TextPool& texts) {
  const Location& own = locate(calls.front());
  std::string text = own.text();
  const Location* named = &own;
  for (std::size_t depth = 1; own.borrowed && depth < calls.size() && calls.at(depth).offset.value != 0; ++depth) {
    // A return address is past its call.
    if (const Location& caller = locate({calls.at(depth).module, Bytes{calls.at(depth).offset.value - 1}});
        !caller.borrowed) {
      text = fmt::format("{}, called from {}", own.function, caller.text());
      named = &caller;
      break;
    }
  }
  return {text,
          texts.keep({named->file.c_str(), named->line != 0 ? named->function.c_str() : text.c_str(), named->line})};
}

} // namespace aqlsim::capture
