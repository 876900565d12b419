#include <atomic>
#include <thread>

#include "runtime/os/control_groups.hpp"
#include "support.hpp"

TEST_CASE("parallel_for covers each item once") {
  for (const int threads : {1, 2, 3, 8}) {
    const Using scope(simd_level(), threads);
    for (const Index count : {0, 1, 2, 7, 1000}) {
      std::vector<int> visits(count);
      core::parallel_for(count, 1 << 20, [&](Index begin, Index end) {
        core::parallel_for(end - begin, 1 << 20, [&](Index first, Index last) {
          for (Index i = first; i < last; ++i) ++visits[begin + i];
        });
      });
      CHECK(std::count(visits.begin(), visits.end(), 1) == count);
    }
  }
  CHECK_ERROR(set_num_threads(0), "set_num_threads", "0");
}

TEST_CASE("an error in a parallel region reaches the caller, and the pool goes on") {
  const Using scope(simd_level(), 4);
  for (int round = 0; round < 100; ++round) {
    CHECK_ERROR(core::parallel_for(64, 1 << 20, [](Index, Index end) { check(end < 40, "late item"); }), "late item");
  }
  CHECK(ones({100'000}).sum().item<int>() == 100'000);
}

TEST_CASE("threads can start parallel work at once") {
  std::atomic<Index> total = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int round = 0; round < 500; ++round)
        core::parallel_for(10, 1 << 20, [&](Index begin, Index end) { total += end - begin; });
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(total == 4 * 500 * 10);
}

TEST_CASE("container quotas are read from both versions of control groups") {
  const TemporaryFolder root;
  CHECK(core::os::cpu_quota(root.path) == core::os::unlimited);
  root.put("proc/self/cgroup", "0::/jobs/mine\n");
  root.put("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  CHECK(core::os::cpu_quota(root.path) == core::os::unlimited);
  root.put("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  CHECK(core::os::cpu_quota(root.path) == 3);
  root.put("proc/self/cgroup", "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n");
  root.put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  root.put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  CHECK(core::os::cpu_quota(root.path) == 1);
  root.put("proc/self/cgroup", "4:cpuacct,cpu:/docker/a\n");
  CHECK(core::os::cpu_quota(root.path) == 1);
  root.put("proc/self/cgroup", "3:cpuset:/docker/a\n");
  CHECK(core::os::cpu_quota(root.path) == core::os::unlimited);
}

TEST_CASE("a container's memory limit is read from both versions of control groups") {
  const TemporaryFolder root;
  root.put("proc/self/cgroup", "0::/jobs/mine\n");
  root.put("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  CHECK(core::os::memory_limit(root.path) == core::os::unlimited);
  root.put("sys/fs/cgroup/jobs/memory.max", "8589934592\n");
  CHECK(core::os::memory_limit(root.path) == Index{8} << 30);
  root.put("proc/self/cgroup", "5:memory:/docker/a\n");
  root.put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  root.put("sys/fs/cgroup/memory/docker/a/memory.limit_in_bytes", "536870912\n");
  CHECK(core::os::memory_limit(root.path) == 512 << 20);
}

TEST_CASE("the allocator aligns, reuses and bounds its blocks") {
  release_cached_memory();
  const MemoryStats before = memory_stats();
  for (int round = 0; round < 10; ++round)
    CHECK(reinterpret_cast<std::uintptr_t>(core::Block(1000, 4).data()) % 64 == 0);
  CHECK(memory_stats().system_allocations == before.system_allocations + 1);
  for (Index size = 1 << 20; size < 30 << 20; size += size / 4) {
    const core::Block block(size, 1);
    CHECK(memory_stats().cached_bytes <= 64 << 20);
  }
  release_cached_memory();
  CHECK(memory_stats().cached_bytes == 0);
  CHECK(memory_stats().live_bytes == before.live_bytes);
}

TEST_CASE("a level that the CPU lacks is refused") {
  CHECK(simd_levels().front() == "scalar");
  CHECK_ERROR(set_simd_level("mmx"), "set_simd_level", "mmx", "scalar");
}
