// The kernel traces of rocprof v1, v2 and v3. Columns are found by name.
#include "import/cursor.hpp"
#include "import/profile.hpp"
#include "import/readers.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace aqlsim::trace {
namespace {

enum class Column : std::uint8_t {
  dispatch,
  process,
  thread,
  agent,
  queue,
  submitted,
  start,
  end,
  private_size,
  group_size,
  workgroup_x,
  workgroup_y,
  workgroup_z,
  grid_x,
  grid_y,
  grid_z,
  /// The columns before it are numbers.
  kernel,
  counter,
  other
};

/// Lower case, and letters and digits only.
std::string folded(std::string_view text) {
  std::string letters;
  for (const char letter : text) {
    if (is_word_letter(letter) && letter != '_') {
      letters += static_cast<char>(letter | ' ');
    }
  }
  return letters;
}

Column column_named(std::string_view title) {
  using enum Column;
  static constexpr auto titles =
      std::to_array<std::pair<std::string_view, Column>>({{"dispatchid", dispatch},
                                                          {"index", dispatch},
                                                          {"pid", process},
                                                          {"processid", process},
                                                          {"tid", thread},
                                                          {"threadid", thread},
                                                          {"agentid", agent},
                                                          {"gpuid", agent},
                                                          {"queueid", queue},
                                                          {"dispatchns", submitted},
                                                          {"starttimestamp", start},
                                                          {"beginns", start},
                                                          {"endtimestamp", end},
                                                          {"endns", end},
                                                          {"privatesegmentsize", private_size},
                                                          {"scratchsize", private_size},
                                                          {"scratchperworkitem", private_size},
                                                          {"scr", private_size},
                                                          {"groupsegmentsize", group_size},
                                                          {"ldsblocksize", group_size},
                                                          {"ldsperworkgroup", group_size},
                                                          {"lds", group_size},
                                                          {"workgroupsizex", workgroup_x},
                                                          {"workgroupsize", workgroup_x},
                                                          {"wgr", workgroup_x},
                                                          {"workgroupsizey", workgroup_y},
                                                          {"workgroupsizez", workgroup_z},
                                                          {"gridsizex", grid_x},
                                                          {"gridsize", grid_x},
                                                          {"grd", grid_x},
                                                          {"gridsizey", grid_y},
                                                          {"gridsizez", grid_z},
                                                          {"kernelname", kernel},
                                                          {"countername", counter}});
  const std::string key = folded(title);
  const auto* const known = std::ranges::find(titles, key, &std::pair<std::string_view, Column>::first);
  return known == titles.end() ? other : known->second;
}

/// Joins lines into rows, and splits rows into cells.
class CsvRows {
public:
  explicit CsvRows(char separator) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    csv_set_blk_size(&parser_, std::size_t{1} << 16U);
    // By default a tab is padding, even if it is the separator.
    csv_set_space_func(&parser_, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  }
  CsvRows(const CsvRows&) = delete;
  CsvRows& operator=(const CsvRows&) = delete;
  ~CsvRows() { csv_free(&parser_); }

  /// Whether the line ends a row.
  bool add_line(std::string_view line) {
    if (std::exchange(whole_, false)) {
      text_.clear();
      ends_.clear();
      size_ = 0;
    }
    size_ += line.size() + 1;
    if (size_ > limits::trace_line.value) {
      throw InputError(
          fmt::format("the row is past the limit of {} bytes; is a quote missing?", limits::trace_line.value));
    }
    // So that nothing can throw through the C library.
    text_.reserve(size_);
    ends_.reserve(size_);
    for (const std::string_view bytes : {line, std::string_view{"\n"}}) {
      if (csv_parse(&parser_, bytes.data(), bytes.size(), end_cell, end_row, this) != bytes.size()) {
        throw std::bad_alloc{};
      }
    }
    return whole_;
  }

  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] bool blank() const { return trimmed(text_).empty(); }
  std::string_view operator[](std::size_t cell) const {
    const std::size_t start = cell == 0 ? 0 : ends_[cell - 1];
    return trimmed(std::string_view{text_}.substr(start, ends_[cell] - start));
  }

private:
  static void end_cell(void* bytes, std::size_t size, void* self) {
    auto& rows = *static_cast<CsvRows*>(self);
    rows.text_.append(static_cast<const char*>(bytes), size);
    rows.ends_.push_back(static_cast<std::uint32_t>(rows.text_.size()));
  }
  static void end_row(int, void* self) { static_cast<CsvRows*>(self)->whole_ = true; }

  csv_parser parser_{};
  std::string text_;
  std::vector<std::uint32_t> ends_;
  std::size_t size_ = 0;
  bool whole_ = false;
};

struct CsvHeader {
  char separator = ',';
  std::vector<Column> columns;
  std::vector<std::string> titles;

  [[nodiscard]] bool has(Column column) const { return std::ranges::find(columns, column) != columns.end(); }
};

/// Any of rocprof's tables, so that the wrong one can be named as such.
std::optional<CsvHeader> header_in(std::string_view line) {
  const std::string letters = folded(line);
  if (!contains(letters, "kernelname") && !contains(letters, "starttimestamp") &&
      !contains(letters, "totaldurationns")) {
    return std::nullopt;
  }
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvRows row{separator};
    CsvHeader header{separator};
    for (std::size_t cell = 0, cells = row.add_line(line) ? row.size() : 0; cell < cells; ++cell) {
      header.columns.push_back(column_named(row[cell]));
      header.titles.emplace_back(row[cell]);
    }
    const auto is_statistic = [](const std::string& title) { return folded(title) == "totaldurationns"; };
    if (header.columns.size() > 2 &&
        (header.has(Column::kernel) || header.has(Column::start) || std::ranges::any_of(header.titles, is_statistic))) {
      return header;
    }
  }
  return std::nullopt;
}

class CsvProfile {
public:
  CsvProfile(CsvHeader header, Sink& sink)
      : header_(std::move(header)), cells_(header_.separator), rows_(sink), sink_(&sink) {
    if (!header_.has(Column::kernel) || !header_.has(Column::queue)) {
      throw InputError("this table has no kernel name and queue id; give rocprof's kernel trace, not its statistics or "
                       "API trace");
    }
    for (std::size_t cell = 0; cell < header_.columns.size(); ++cell) {
      needed_cells_ = header_.columns[cell] == Column::other ? needed_cells_ : cell + 1;
    }
  }

  void read(Lines& lines) {
    std::optional<LineNumber> row_start;
    while (const auto line = lines.next()) {
      if (!row_start && (trimmed(*line).empty() || line->starts_with('#') || line->starts_with("```"))) {
        continue;
      }
      row_start = row_start.value_or(lines.number());
      try {
        if (!cells_.add_line(*line) || (lines.unterminated() && cells_.size() < needed_cells_ && !cells_.blank())) {
          continue;
        }
        read_row(*row_start);
      } catch (const InputError& error) {
        throw InputError(fmt::format("line {}: {}", row_start->value, error.what()));
      }
      row_start.reset();
    }
    rows_.flush();
    if (row_start) {
      sink_->accept({{.line = *row_start}, Gap{"the last row is cut off, or lacks a closing quote"}});
    }
  }

private:
  void read_row(LineNumber line) {
    if (cells_.blank()) {
      return;
    }
    bool spare_cells = false;
    for (std::size_t cell = header_.columns.size(); cell < cells_.size(); ++cell) {
      spare_cells = spare_cells || !cells_[cell].empty();
    }
    if (cells_.size() < needed_cells_ || spare_cells) {
      throw InputError(
          fmt::format("the row has {} cells and the header has {}", cells_.size(), header_.columns.size()));
    }
    if (cells_[needed_cells_ - 1] == header_.titles[needed_cells_ - 1]) { // files were joined
      rows_.flush();
      return;
    }
    ProfileRow row{.line = line};
    const std::array numbers{&row.dispatch,     &row.process,    &row.thread,       &row.agent,
                             &row.queue,        &row.submitted,  &row.start,        &row.end,
                             &row.private_size, &row.group_size, &row.workgroup[0], &row.workgroup[1],
                             &row.workgroup[2], &row.grid[0],    &row.grid[1],      &row.grid[2]};
    bool counter = false;
    for (std::size_t cell = 0; cell < needed_cells_; ++cell) {
      const Column column = header_.columns[cell];
      if (column < Column::kernel) {
        *numbers.at(static_cast<std::size_t>(column)) = number_in(cell);
      } else if (column == Column::kernel) {
        row.kernel = rows_.kernel(cells_[cell]);
      }
      counter = counter || column == Column::counter;
    }
    // Where a grid is one number, that is a 32-bit product of its sizes.
    if (row.grid[0] == 0 && !header_.has(Column::grid_y)) {
      row.grid[0] = UINT32_MAX;
    }
    // A table of counters has a row for each counter of a dispatch.
    if (std::exchange(last_dispatch_, row.dispatch) != row.dispatch || !counter) {
      rows_.add(row);
    }
  }

  [[nodiscard]] std::uint64_t number_in(std::size_t cell) const {
    std::string_view text = cells_[cell];
    if (header_.columns[cell] == Column::agent) { // "Agent 4", "GPU 0"
      text = text.substr(text.find_last_of(' ') + 1);
    }
    if (text.ends_with(".0") || text.ends_with(",0")) { // from a data frame
      text.remove_suffix(2);
    }
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size()) {
      constexpr std::size_t shown = 60;
      throw InputError(fmt::format("{} is '{}', not a whole number; use the file as rocprof wrote it",
                                   header_.titles[cell], cells_[cell].substr(0, shown)));
    }
    return value;
  }

  CsvHeader header_;
  CsvRows cells_;
  ProfileRows rows_;
  Sink* sink_;
  std::size_t needed_cells_ = 0;
  std::optional<std::uint64_t> last_dispatch_;
};

} // namespace

bool starts_like_profile_csv(std::string_view head) {
  // A title or comments may come first. A log that prints such a table is still a log.
  if (contains(head, " us:") || contains(head, "HWq=")) {
    return false;
  }
  while (!head.empty()) {
    const std::size_t end = std::min(head.find_first_of("\r\n"), head.size() - 1) + 1;
    if (header_in(head.substr(0, end))) {
      return true;
    }
    head.remove_prefix(end);
  }
  return false;
}

void read_profile_csv(Input& input, Sink& sink) {
  Lines lines{input};
  while (const auto line = lines.next()) {
    if (auto header = header_in(*line)) {
      CsvProfile{std::move(*header), sink}.read(lines);
      return;
    }
  }
  throw InputError("the table's header cannot be read");
}

} // namespace aqlsim::trace
