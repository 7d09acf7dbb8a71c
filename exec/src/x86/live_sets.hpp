// What is live at each place where a thread needs a value. The sets only grow, as more traces become known.
#pragma once

#include "x86/sharing.hpp"

#include <deque>

namespace aqlsim::x86 {

/// Zero is the end of a thread, where nothing is live.
using PointId = Strong<struct PointIdTag, std::uint32_t>;

/// A trace, kept once however often it is run.
struct KnownTrace {
  std::vector<Flow> flows;
  CellSet written;
};

class LiveSets {
public:
  LiveSets(const Memory& memory, Sharing& sharing) : memory_(&memory), sharing_(&sharing) {}

  PointId point_at(Sharing::User user, CodePlace place, Address stack);
  /// Also tells `Sharing` what the trace reads and writes.
  const KnownTrace& add_trace(PointId from, const std::vector<Flow>& flows, PointId to);

  [[nodiscard]] LineMask live_in(PointId point, LineId line) const;
  [[nodiscard]] CellSet live_among(PointId point, const CellSet& cells) const;
  /// Changes whenever the point's set does. Zero until a trace leaves the point.
  [[nodiscard]] std::uint32_t version(PointId point) const { return points_[point.value].version; }

  /// States that differ in these cells have been taken as one.
  void ignore(PointId point, const CellSet& cells) { points_[point.value].ignored.add(cells); }
  [[nodiscard]] bool ignores_live_cells() const { return contradicted_; }
  void forget_ignored();

  [[nodiscard]] Bytes footprint() const { return footprint_; }

  Slicer slicer;

private:
  struct Link {
    PointId from;
    const KnownTrace* trace;

    friend auto operator<=>(const Link&, const Link&) = default;
  };
  struct Point {
    Sharing::User user;
    CellSet live;
    CellSet ignored;
    std::set<Link> arrivals;
    std::uint32_t version = 0;
  };

  const KnownTrace& intern(const std::vector<Flow>& flows);
  CellSet live_before(Link link, const CellSet& live_after, bool is_new);
  void spread(PointId point, CellSet cells);

  const Memory* memory_;
  Sharing* sharing_;
  std::deque<Point> points_{1};
  std::map<std::tuple<std::uint32_t, CodePlace, Address>, PointId> ids_;
  std::unordered_multimap<std::size_t, KnownTrace> traces_;
  /// By line: what was live before any thread had written the line. It counts as live everywhere, which keeps constant
  /// data out of the points' sets.
  std::vector<LineMask> always_live_;
  bool contradicted_ = false;
  Bytes footprint_;
};

} // namespace aqlsim::x86
