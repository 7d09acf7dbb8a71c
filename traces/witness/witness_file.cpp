#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include "witness_migration.hpp"
#include "witness_reader.hpp"
#include "witness_writer.hpp"

#include <fstream>

namespace aqlsim {
namespace {

void require_witness_fits(std::string_view text) {
  if (text.size() > limits::witness_file.value) {
    throw InputError(fmt::format("the witness is past the limit of {} bytes", limits::witness_file.value));
  }
  const auto values =
      std::ranges::count_if(text, [](char letter) { return letter == ',' || letter == '[' || letter == '{'; });
  if (std::cmp_greater(values, limits::witness_values)) {
    throw InputError(fmt::format("the witness is past the limit of {} values", limits::witness_values));
  }
}

void require_valid_witness(const Witness& witness) {
  require_valid(witness.layout);
  if (witness.host_threads > limits::threads || witness.host_threads.value > witness.scripts.size()) {
    throw InputError(fmt::format("host_threads: {} is more than the threads listed or the limit of {}",
                                 witness.host_threads.value, limits::threads.value));
  }
  for (std::size_t thread = 0; thread < witness.scripts.size(); ++thread) {
    for (std::size_t index = 0; const auto& [event, result] : witness.scripts[thread].events) {
      if (is_access(event.kind) ? event.width < 1 || event.width > 8 : event.width > 8) {
        throw InputError(fmt::format("threads[{}].events[{}].width: expected 1 to 8", thread, index));
      }
      ++index;
    }
  }
}

/// The addresses as read, with what a queue's binding repeats of the layout.
Bindings checked_bindings(const Witness& witness) {
  try {
    const RegionMap regions{witness.layout, witness.bindings};
  } catch (const InputError& error) {
    throw InputError(fmt::format("addresses: {}", error.what()));
  }
  Bindings whole = bind_regions(witness.layout, [&witness](const Region& region) {
    return address_in(witness.bindings, {region.kind, region.object});
  });
  whole.probe = witness.bindings.probe;
  return whole;
}

nlohmann::json parse_witness_json(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw InputError("the witness is saved as UTF-16; save it as UTF-8");
  }
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw InputError(fmt::format("{:.200}", message.substr(message.find(']') + 2)));
  }
}

} // namespace

std::string witness_text(const Witness& witness) { return witness_format::FileWriter{}.write(witness); }

Witness parse_witness(std::string_view text) {
  require_witness_fits(text);
  witness_format::FileReader reader;
  Witness witness = reader.read(parse_witness_json(text));
  require_valid_witness(witness);
  if (reader.version() == 1) {
    witness_format::migrate_from_version_1(witness);
  }
  witness.bindings = checked_bindings(witness);
  return witness;
}

bool starts_like_witness(std::string_view head) {
  // Without its zero bytes UTF-16 is recognised too, and then refused for the right reason.
  std::string narrow{head.substr(0, 4096)};
  std::erase(narrow, '\0');
  const std::size_t brace = narrow.find_first_not_of("\xEF\xBB\xBF\xFE\xFF \t\r\n");
  if (brace == std::string::npos || narrow[brace] != '{') {
    return false;
  }
  const auto find_quoted = [&narrow](std::string_view word) { return narrow.find(fmt::format("\"{}\"", word)); };
  // A tool that reorders fields may have put one of the long ones before "format". Others have a "version" too.
  const std::size_t first_key = narrow.find('"');
  const std::size_t key = first_key == find_quoted("version") ? narrow.find('"', narrow.find(':')) : first_key;
  const auto comes_first = [&](std::string_view field) {
    return key != std::string::npos && find_quoted(field) == key;
  };
  return find_quoted(witness_format::format_name) != std::string::npos ||
         std::ranges::any_of(name_list("scenario", "processor", "finding", "workload", "layout", "addresses",
                                       "rules_left_out", "host_threads", "threads", "steps", "sites"),
                             comes_first);
}

bool is_witness_file(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) {
    return false;
  }
  std::string head(4096, '\0');
  std::ifstream{path, std::ios::binary}.read(head.data(), std::ssize(head));
  return starts_like_witness(head);
}

void save_witness(const Witness& witness, const std::filesystem::path& path) {
  const std::string text = witness_text(witness);
  require_witness_fits(text);
  write_file(path, text);
}

Witness load_witness(const std::filesystem::path& path) {
  const std::string text = read_file(path, limits::witness_file);
  try {
    return parse_witness(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

std::filesystem::path keep_witness(const Witness& witness, const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw InputError(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
  }
  std::string stem = witness.scenario.substr(0, 80);
  std::ranges::replace_if(stem, [](unsigned char letter) { return letter >= 0x80 || std::isalnum(letter) == 0; }, '-');
  stem.erase(0, stem.find_first_not_of('-'));
  const auto content = static_cast<std::uint32_t>(std::hash<std::string>{}(witness_text(witness)));
  std::filesystem::path path =
      folder / fmt::format("{}.{}.{:08x}.json", stem.empty() ? "scenario" : stem, name(witness.processor), content);
  save_witness(witness, path);
  return path;
}

} // namespace aqlsim
