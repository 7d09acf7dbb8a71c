find_package(nlohmann_json 3.11 REQUIRED)

# A library apart, so that a unit test which keeps witnesses needs none of what the importers need.
aqlsim_add_library(witness witness/witness_file.cpp)
target_link_libraries(aqlsim_witness PUBLIC aqlsim::core PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(NOT AQLSIM_BUILD_TRACES)
  return()
endif()

find_package(RapidJSON REQUIRED)
find_path(AQLSIM_PROTOZERO_INCLUDE protozero/varint.hpp REQUIRED)

aqlsim_add_library(traces)
target_link_libraries(aqlsim_traces PUBLIC aqlsim::witness PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# Nothing in this folder uses the catalogue, but whoever links this target gets it too.
target_link_libraries(aqlsim_traces INTERFACE aqlsim::catalogue)
target_include_directories(aqlsim_traces SYSTEM PRIVATE ${AQLSIM_PROTOZERO_INCLUDE} ${RAPIDJSON_INCLUDE_DIRS})

# Static, since each shared library adds to the start-up time of every command.
foreach(library bz2 csv lzma z zstd)
  find_library(AQLSIM_${library}_LIBRARY lib${library}.a REQUIRED)
  target_link_libraries(aqlsim_traces PRIVATE ${AQLSIM_${library}_LIBRARY})
endforeach()
