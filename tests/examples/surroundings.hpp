// What the manual's shorter examples take for granted.
#pragma once

#include <aqlsim/core/files.hpp>
#include <aqlsim/sim/check.hpp>
#include <aqlsim/traces/pattern.hpp>
#include <aqlsim/traces/recording.hpp>
#include <aqlsim/traces/replay.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

#include <iostream>

using namespace aqlsim;

/// The working directory holds a HIP program, ./job, and a log, job.log.
struct JobFolder {
  JobFolder() {
    REQUIRE(scratch
                .run("cp " SAMPLE_LOG " job.log && printf '#!/bin/sh\\nexec " HIP_PROGRAM
                     " streams 2\\n' >job && chmod +x job")
                .status == 0);
    std::filesystem::current_path(scratch / ".");
  }
  JobFolder(const JobFolder&) = delete;
  JobFolder& operator=(const JobFolder&) = delete;
  ~JobFolder() { std::filesystem::current_path(before); }

  std::filesystem::path before = std::filesystem::current_path();
  test::Scratch scratch;
  Scenario scenario = make_scenario({.writer = {.omit = {.kernarg = true}}, .kernargs = true});
};
