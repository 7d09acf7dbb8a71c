#include <aqlsim/exec/debug_file.hpp>

#include <fmt/core.h>

#include <cxxabi.h>
#include <dlfcn.h>
#if __has_include(<elfutils/libdwfl.h>)
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#endif

#include <algorithm>
#include <filesystem>
#include <vector>

namespace aqlsim {
namespace {

/// Without its parameters.
std::string function_name(std::string text) {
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

bool is_borrowed_file(std::string_view file) {
  const std::string path = std::filesystem::path{file}.lexically_normal();
  return path.starts_with("/usr/include/") || path.find("/lib/gcc/") != std::string::npos ||
         path.find("/lib/clang/") != std::string::npos || path.find("/include/c++/") != std::string::npos ||
         path.ends_with("/aqlsim/core/native_port.hpp");
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [text](std::string_view start) { return text.starts_with(start); });
}

} // namespace

#if __has_include(<elfutils/libdwfl.h>)
namespace {

/// Loaded only when a name is needed, so that programs start without it. Null if it is not installed.
void* libdw() {
  static void* const library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
  return library;
}
#define AQLSIM_LIBDW(symbol) reinterpret_cast<decltype(&(symbol))>(dlsym(libdw(), #symbol))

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

class DebugFile::Reader {
public:
  static bool is_installed() { return libdw() != nullptr; }

  explicit Reader(const std::string& path)
      : callbacks_{.find_debuginfo = AQLSIM_LIBDW(dwfl_standard_find_debuginfo)},
        session_(AQLSIM_LIBDW(dwfl_begin)(&callbacks_), AQLSIM_LIBDW(dwfl_end)),
        module_(AQLSIM_LIBDW(dwfl_report_elf)(session_.get(), "", path.c_str(), -1, 0, true)) {
    AQLSIM_LIBDW(dwfl_report_end)(session_.get(), nullptr, nullptr);
  }

  [[nodiscard]] const char* symbol_at(Dwarf_Addr address) const {
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* known =
        AQLSIM_LIBDW(dwfl_module_addrinfo)(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
    return offset < symbol.st_size ? known : nullptr;
  }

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
    std::vector<Dwarf_Die> scopes;
    collect_scopes(*unit, address - bias, scopes);
    location = {file, static_cast<std::uint32_t>(line)};
    Frame frame{location.file, location.line};
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
      const int tag = AQLSIM_LIBDW(dwarf_tag)(&*scope);
      if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram) {
        continue;
      }
      const char* named = AQLSIM_LIBDW(dwarf_diename)(&*scope);
      frame.function = named != nullptr ? named : "";
      // An intrinsic or a std::atomic is named by the place that uses it.
      if (!is_borrowed_file(frame.file)) {
        if (location.frames.empty()) {
          location = {frame.file, frame.line};
          function = tag == DW_TAG_inlined_subroutine && named != nullptr ? named : function;
        }
        location.frames.push_back(frame);
      }
      const char* caller = AQLSIM_LIBDW(dwarf_filesrc)(files, number_in(*scope, DW_AT_call_file), nullptr, nullptr);
      if (tag == DW_TAG_subprogram || caller == nullptr) {
        return;
      }
      frame = {caller, static_cast<std::uint32_t>(number_in(*scope, DW_AT_call_line))};
    }
  }

private:
  Dwfl_Callbacks callbacks_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  /// Null if the file is gone, which libdw's functions accept.
  Dwfl_Module* module_;
};

#undef AQLSIM_LIBDW
#else
class DebugFile::Reader {
public:
  static bool is_installed() { return false; }
  explicit Reader(const std::string& /*path*/) {}
  static const char* symbol_at(std::uint64_t /*address*/) { return nullptr; }
  static void read_debug_information(std::uint64_t /*address*/, Location& /*location*/, std::string& /*function*/) {}
};
#endif

DebugFile::DebugFile(const std::string& path)
    : name_(std::filesystem::path{path}.filename()),
      reader_(Reader::is_installed() ? std::make_unique<Reader>(path) : nullptr) {}
DebugFile::~DebugFile() = default;

std::string DebugFile::symbol_at(Bytes offset) const {
  const char* const symbol = reader_ ? reader_->symbol_at(offset.value) : nullptr;
  if (symbol == nullptr) {
    return {};
  }
  const std::unique_ptr<char, void (*)(void*)> demangled{abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                         std::free};
  return demangled && std::string_view{symbol}.starts_with("_Z") ? demangled.get() : symbol;
}

Location DebugFile::locate(Bytes offset) const {
  Location location;
  const std::string symbol = function_name(symbol_at(offset));
  std::string function = symbol;
  if (reader_) {
    reader_->read_debug_information(offset.value, location, function);
  }
  location.function =
      function.empty() ? fmt::format("{}+{:#x}", name_, offset.value) : fmt::format("{} in {}", function, name_);
  location.borrowed =
      starts_with_any(name_,
                      {"libc.so", "libstdc++.so", "libhsa-runtime", "libatomic.so", "libasan.so", "libtsan.so"}) ||
      is_borrowed_file(location.file) || starts_with_any(symbol, {"aqlsim::x86::"}) ||
      (location.line == 0 &&
       starts_with_any(symbol, {"std::__atomic", "std::atomic", "std::mutex", "std::lock_guard", "__gthread_"}));
  location.starts_body =
      starts_with_any(symbol, {"aqlsim::sim::", "aqlsim::x86::run_thread", "aqlsim::x86::Runtime::"});
  return location;
}

std::string Location::text() const {
  return line == 0 ? function : fmt::format("{}, {}", to_string(Site{file.c_str(), "", line}), function);
}

} // namespace aqlsim
