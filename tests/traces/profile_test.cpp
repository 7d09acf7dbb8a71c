#include "support.hpp"

#include <algorithm>

namespace aqlsim::test {
namespace {

constexpr std::string_view v3_header =
    R"("Kind","Agent_Id","Queue_Id","Thread_Id","Dispatch_Id","Kernel_Name",)"
    R"("Start_Timestamp","End_Timestamp","LDS_Block_Size","Workgroup_Size_X",)"
    R"("Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z")"
    "\n";
constexpr std::string_view v3_rows = R"x("KERNEL_DISPATCH","Agent 4",1,9,2,"b(int, int)",300,400,0,64,1,1,128,2,1
"KERNEL_DISPATCH","Agent 4",1,9,1,"a",100,200,32,64,1,1,64,1,1
)x";
constexpr std::string_view v3_json = R"x({"rocprofiler-sdk-tool":[{"metadata":{"pid":0},"agents":[{"id":{"handle":4}}],
"kernel_symbols":[{"kernel_id":7,"kernel_name":"_Z1bii.kd","formatted_kernel_name":"b(int, int)"},{"kernel_name":"a","kernel_id":8}],
"callback_records":{"kernel_dispatch":[{}]},"buffer_records":{"hip_api":[{"thread_id":-1}],"kernel_dispatch":[
{"thread_id":9,"correlation_id":{"internal":1},"start_timestamp":300,"end_timestamp":400,"dispatch_info":{"agent_id":{"handle":4},
"queue_id":{"handle":1},"kernel_id":7,"dispatch_id":2,"workgroup_size":{"x":64,"y":1,"z":1},"grid_size":{"x":128,"y":2,"z":1}}},
{"thread_id":9,"start_timestamp":100,"end_timestamp":200,"dispatch_info":{"agent_id":{"handle":4},"queue_id":{"handle":1},
"kernel_id":8,"dispatch_id":1,"group_segment_size":32,"workgroup_size":{"x":64,"y":1,"z":1},"grid_size":{"x":64,"y":1,"z":1}}}]}}]}
)x";

std::string v3_csv() { return std::string{v3_header}.append(v3_rows); }

TEST_CASE("a profile's rows become dispatches in the order of their ids") {
  const std::string text = dump(v3_csv());
  CHECK(contains(text, R"x("kernel":0,"name":"b(int, int)")x"));
  CHECK(contains(text, R"("id":0,"kernel":1,"ran":[100,200])"));
  CHECK(contains(text, R"("id":1,"kernel":0,"ran":[300,400])"));
  CHECK(contains(text, R"("workgroup_size":[64,1,1],"grid_size":[128,2,1])"));
  CHECK(replay_bytes(v3_csv()).verdict == Verdict::clean);
  CHECK(replay_bytes(replaced(v3_csv(), "128,2", "128,0")).finding->kind == FindingKind::invalid_packet);
}

TEST_CASE("rocprofv3's JSON gives the same records as its CSV") {
  // Kernels are numbered as they are met, which is the same in both if the rows are in order.
  const std::vector<std::string> rows = split(v3_rows);
  const auto sorted_records = [](std::string_view file) {
    std::vector<std::string> records = split(dump(file));
    std::ranges::sort(records);
    return records;
  };
  const auto expected = sorted_records(std::string{v3_header} + rows.at(1) + '\n' + rows.at(0));
  CHECK(sorted_records(v3_json) == expected);
  const std::string symbols = split(v3_json).at(1);
  CHECK(sorted_records(replaced(replaced(v3_json, symbols, ""), "]}}]}", "]}," + symbols + "\"x\":0}]}")) == expected);
  const ReplayResult cut = replay_bytes(v3_json.substr(0, v3_json.size() - 40));
  CHECK(cut.total().value == 1);
  CHECK(contains(cut.reason, "cut off"));
  CHECK(contains(refusal_of(replaced(v3_json, ":300", ":3e2")), "line 4"));
  CHECK(contains(refusal_of(replaced(v3_json, ":300", "300")), "line 4"));
  CHECK(contains(refusal_of(R"({"rocprofiler-sdk-tool":)" + std::string(1000, '[')), "nested"));
  CHECK(contains(refusal_of(R"({"rocprofiler-sdk-tool":")" + std::string(2 * limits::trace_line.value, 'x')), "limit"));
  CHECK(contains(refusal_of(R"({"rocprofiler-sdk-tool":[]})"), "--kernel-trace"));
}

TEST_CASE("the columns of rocprof v1 and v2 are known") {
  const std::string v1 =
      dump("Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,sig,obj,DispatchNs,BeginNs,EndNs\n"
           "0,\"a.kd\",2,0,0,70,71,8589934592,256,16,8,0x0,0x7f00,50,100,200\n");
  const std::string v2 = dump("Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,"
                              "Scratch_Per_Workitem,Kernel_Name,Start_Timestamp,End_Timestamp\n"
                              "0,2,0,70,71,8589934592,256,16,8,a.kd,100,200\n");
  CHECK(contains(v1, R"("process":70,"thread":"0x47","time_ns":50,"queue":0,"id":0,"kernel":0,"ran":[100,200])"));
  CHECK(contains(v1, R"("grid_size":[4294967295,1,1],"private_segment_size":8,"group_segment_size":16)"));
  CHECK(replaced(v1, "\"time_ns\":50", "\"time_ns\":100") == v2);
}

TEST_CASE("a grid of zero is invalid, unless it is a product that may have wrapped") {
  CHECK(replay_bytes("Kernel_Name,Queue_Id,Grid_Size\nfill,1,0\n").verdict == Verdict::clean);
  CHECK(replay_bytes("Kernel_Name,Queue_Id,Grid_Size_X,Grid_Size_Y\nfill,1,0,1\n").verdict == Verdict::violation);
}

TEST_CASE("rocprofv3's database is refused with the way to a CSV file") {
  CHECK(contains(refusal_of("SQLite format 3"), "--output-format csv"));
}

TEST_CASE("a CSV profile gives the same records however it was saved") {
  const std::string csv = v3_csv();
  for (const std::string separator : {";", "\t", "|", " , "}) {
    CHECK(dump(replaced(replaced(csv, ",", separator), "int" + separator, "int,")) == dump(csv));
  }
  CHECK(dump("\xEF\xBB\xBFKernels of run 3\r\n\r\n" + replaced(csv, "\n", "\r\n,,,\r\n")) == dump(csv));
  CHECK(dump(replaced(replaced(csv, "Queue_Id", "QUEUE ID"), ",300,", ",300.0,")) == dump(csv));
  CHECK(dump(csv.substr(0, csv.size() - 1)) == dump(csv));
  CHECK(replay_bytes(csv + csv).queues.size() == 2);
  CHECK(replay_bytes("Dispatch_Id,Queue_Id,Kernel_Name,Counter_Name\n1,1,a,SQ_WAVES\n1,1,a,GRBM\n2,1,a,GRBM\n")
            .total()
            .value == 2);
}

TEST_CASE("a CSV profile that cannot be read is refused with the line and the cause") {
  const std::string csv = v3_csv();
  CHECK(contains(refusal_of(replaced(csv, "300", "1.55E+15")), "line 2: Start_Timestamp is '1.55E+15'"));
  CHECK(contains(refusal_of(replaced(csv, "\"b(int, int)\"", "b(int, int)")), "line 2: the row has 16 cells"));
  CHECK(contains(refusal_of("Name,Calls,TotalDurationNs\na,1,2\n"), "kernel trace"));
  CHECK(replay_bytes(csv.substr(0, csv.size() - 12)).reason.starts_with("line 3: the last row is cut off"));
}

} // namespace
} // namespace aqlsim::test
