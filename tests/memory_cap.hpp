#pragma once

#include <sys/resource.h>

#include "support.hpp"

/// Leaves the process 1 GB for a scope.
class MemoryCap {
 public:
  MemoryCap() {
    release_cached_memory();  // What another test freed would count against the cap.
    REQUIRE(getrlimit(RLIMIT_AS, &before_) == 0);
    const rlimit capped{1 << 30, before_.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &capped) == 0);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  Using few_stacks_{simd_level(), 2};
  rlimit before_{};
};
