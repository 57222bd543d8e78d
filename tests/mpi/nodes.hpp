// The cases for how ranks divide a node, and agree on their speeds.
#pragma once

#include "common.hpp"

/// The devices that each rank gets of those that it wants, as digits. A letter is a far device.
inline std::string dealt(const std::vector<std::string>& wanted) {
  std::vector<os::detail::node_claim> claims(wanted.size());
  for (std::size_t n = 0; n < wanted.size(); ++n) {
    claims[n].rank = static_cast<int>(n);
    for (const char c : wanted[n])
      claims[n].devices.at(claims[n].count++) = {
          static_cast<std::uint64_t>(c - (c >= 'a' ? 'a' : '0')), c >= 'a'};
  }
  const os::detail::node_plan plan(claims);
  std::string result;
  for (const os::detail::node_claim& claim : claims) {
    for (std::uint64_t device = 0; device < 10; ++device)
      if (plan.gives(claim.rank, device)) result += std::to_string(device);
    result += '|';
  }
  return result;
}

/// The threads of ranks that may run on these cores.
inline std::vector<int> threads_on(const std::vector<os::range>& cores) {
  std::vector<os::detail::node_claim> claims(cores.size());
  for (std::size_t n = 0; n < cores.size(); ++n) {
    claims[n].rank = static_cast<int>(n);
    for (os::index core = cores[n].begin; core < cores[n].end; ++core)
      CPU_SET_S(static_cast<std::size_t>(core), sizeof claims[n].cores, claims[n].cores.parts);
  }
  std::vector<int> threads(cores.size());
  for (std::size_t n = 0; n < cores.size(); ++n)
    threads[n] =
        os::detail::node_plan(claims).threads_of(claims[n], static_cast<int>(cores[n].size()));
  return threads;
}

TEST_CASE("devices are dealt to the ranks that selected them") {
  CHECK(dealt({"0123"}) == "0123|");
  CHECK(dealt({"012", "012"}) == "02|1|");
  CHECK(dealt({"01", "01", "01", "01"}) == "0|1|0|1|");
  CHECK(dealt({"01cd", "ab23"}) == "01|23|");
  CHECK(dealt({"01", "0", ""}) == "1|0||");
}

TEST_CASE("cores are divided among the ranks that may run on them") {
  CHECK(threads_on({{0, 8}, {0, 8}, {0, 8}}) == std::vector{2, 3, 3});
  CHECK(threads_on({{0, 4}, {4, 6}}) == std::vector{4, 2});
  CHECK(threads_on({{0, 6}, {6, 12}, {0, 6}}) == std::vector{3, 6, 3});
  CHECK(threads_on({{0, 2}, {0, 2}, {0, 2}}) == std::vector{1, 1, 1});
}

TEST_CASE("ranks divide this node") {
  if (!test::has_device()) return;
  const std::string kind = test::has_gpu() && !test::has_virtual() ? "gpu" : "virtual";
  const test::variable selected("OMPSPLIT_DEVICES", (kind + ",host").c_str());
  const int devices = static_cast<int>(os::pool(kind).lanes().size());
  const os::pool own = cluster(MPI_COMM_WORLD, 1).local();
  CHECK(own.lanes().back().name == "host");
  std::array counts{static_cast<int>(own.lanes().size()) - 1, own.state()->threads()};
  CHECK(counts[0] >= 1);
  MPI_Allreduce(MPI_IN_PLACE, counts.data(), 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(counts[0] == std::max(devices, ranks));
  if (std::getenv("OMP_NUM_THREADS") == nullptr)
    CHECK(counts[1] <= static_cast<int>(std::thread::hardware_concurrency()) + ranks - 1);
}

TEST_CASE("unlike ranks are measured, and like ones get one speed") {
  const cluster all(MPI_COMM_WORLD, test::devices(me == 1 ? "A" : "host@1"));
  std::vector<double> first(all.speeds().begin(), all.speeds().end());
  MPI_Bcast(first.data(), ranks, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  CHECK(std::ranges::equal(first, all.speeds()));
  CHECK(std::ranges::min(first) > 0);
  if (ranks > 1 && test::has_device()) CHECK(first[0] != first[1]);
  if (ranks > 2) CHECK(first[0] == first.back());
  const values<double> x = test::rough_values(100'000);
  CHECK(
      same_bits(total(all, {0, x.count()}, os::in(x)), total(alone(), {0, x.count()}, os::in(x))));
}

TEST_CASE("the default cluster works on part of a job") {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, me % 2, me, &half);
  const cluster all(half);
  MPI_Comm_free(&half);
  CHECK(all.rank() == me / 2);
  const os::range rows{0, 200'000 + (me % 2)}, mine = all.share(rows);
  CHECK(same_bits(total(all, rows, os::in(rough_rows(mine)).from(mine.begin)),
                  total(alone(), rows, os::in(rough_rows(rows)))));
}
