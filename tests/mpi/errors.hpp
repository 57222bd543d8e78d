// The cases in which one rank fails, and all must hear of it and carry on.
#pragma once

#include "common.hpp"

TEST_CASE("a cluster needs MPI, a communicator, devices and sound weights") {
  CHECK_HAS(before_init, "MPI is not initialised");
  CHECK_REFUSED(usage_error, "MPI_COMM_NULL", cluster(MPI_COMM_NULL));
  const bool last = me == ranks - 1;
  CHECK_REFUSED(usage_error, on_last("cannot use the selector \"gfx1\""),
                cluster(MPI_COMM_WORLD, last ? "gfx1" : "host"));
  CHECK_REFUSED(usage_error, on_last("a rank's weight"), cluster(MPI_COMM_WORLD, last ? -1 : 1));
  CHECK_REFUSED(usage_error, "every rank is zero", cluster(MPI_COMM_WORLD, "host", 0));
  CHECK_REFUSED(usage_error, "there is no rank", even().share(10, ranks));
  if (ranks > 1)
    CHECK_REFUSED(usage_error, "on every rank or on none",
                  cluster(MPI_COMM_WORLD, "host", last ? std::optional(1.0) : std::nullopt));
}

TEST_CASE("bad data on one rank throws on all, and leaves the bins and the cluster sound") {
  const cluster all = even();
  const os::index n = 1000;
  const os::range mine = all.share(n);
  const bool last = me == ranks - 1;
  const values<double> x(mine.size(), 1), shorter(mine.size() - (last ? 1 : 0));
  CHECK_REFUSED(usage_error, on_last("data argument 1 (in)"),
                total(all, {0, n}, os::in(shorter).from(mine.begin)));
  CHECK_REFUSED(usage_error, "reversed", total(all, {n, 0}, os::in(x)));
  const values<double> whole(n + 2);
  CHECK_REFUSED(access_error, on_last("in data argument 1"),
                os::sum(all, n, os::in(whole).from(-1).halo(last ? 0 : 1), slope{}));

  const auto count = [](os::index i, auto from, auto bins) { bins.add(from[i], 1); };
  for (const os::index size : {4, 4000}) {
    values<int> bins(size), where(n);
    where[n - 1] = -1;
    CHECK_REFUSED(access_error, on_last("the body added"),
                  os::for_each(all, n, os::in(where), os::accumulate(bins), count));
    CHECK(bins == values<int>(size));
    CHECK_REFUSED(usage_error, "overlaps",
                  os::for_each(all, n, os::in(where), os::accumulate(where), count));
  }
  CHECK(total(all, {0, n}, os::in(x).from(mine.begin)) == n);
}

TEST_CASE("a device without room on one rank throws on all") {
  if (!test::has_device()) return;
  const cluster all(MPI_COMM_WORLD, test::devices("A"), 1);
  if (me == ranks - 1) all.local().set_memory_cap(16);
  const values<double> x(100'000);
  CHECK_REFUSED(memory_error, on_last("no device can finish"),
                total(all, {0, x.count()}, os::in(x)));
}

TEST_CASE("an exception from a callback or a combine reaches all ranks") {
  const cluster all = even();
  const auto on_last_rank = [&](const std::function<void()>& action) {
    os::split(all, 1000, [&](int /*device*/, os::range /*rows*/) {
      if (me == ranks - 1) action();
    });
  };
  CHECK_REFUSED(error, on_last("an exception that is not"), on_last_rank([] { throw 3; }));
  CHECK_REFUSED(memory_error, "out of memory", on_last_rank([] { throw std::bad_alloc(); }));
  CHECK_REFUSED(error, on_last("%s%n"),
                on_last_rank([] { throw std::range_error("%s%n" + std::string(9000, 'x')); }));
  CHECK_REFUSED(usage_error, "during one of its calls", on_last_rank([&] { on_last_rank([] {}); }));

  bool nested = false;
  try {
    on_last_rank([] { throw std::range_error("mine"); });
  } catch (const os::error& failure) {
    try {
      std::rethrow_if_nested(failure);
    } catch (const std::range_error&) {
      nested = true;
    }
  }
  CHECK(nested == (me == ranks - 1));

  const auto refuse = [](int, int) -> int { throw std::range_error("no sum"); };
  CHECK_HAS(
      test::thrown([&] {
        try {
          return os::split_reduce(all, 1000, 0, refuse, [](int, os::range) { return 1; });
        } catch (const std::range_error& failure) { // With one partial, the last step is the first.
          throw os::error(ranks == 1 ? failure.what() : "it stayed on one rank");
        }
      }),
      "no sum");

  int level = 0;
  MPI_Query_thread(&level);
  if (level >= MPI_THREAD_SERIALIZED) return;
  std::string message;
  std::thread([&] { message = test::thrown([&] { on_last_rank([] {}); }); }).join();
  CHECK_HAS(message, "only the thread that initialised MPI");
}

TEST_CASE("ranks that make different calls all throw") {
  if (ranks == 1) return;
  const cluster all = even();
  values<double> x(1000);
  const auto sum = [&](os::range rows) { return total(all, rows, os::in(x)); };
  for (int odd = 0; odd < ranks; ++odd) {
    CHECK_REFUSED(usage_error, "disagree about the indices", sum({0, me == odd ? 2000 : 1000}));
    CHECK_REFUSED(usage_error, "not making the same call",
                  me == odd ? os::for_each(all, 1000, os::inout(x), visit{})
                            : static_cast<void>(sum({0, 1000})));
    values<os::index> bins(me == odd ? 9000 : 3);
    CHECK_REFUSED(usage_error, "not making the same call",
                  os::for_each(all, 1000, os::accumulate(bins), spread{}));
  }
  if (me == 0) all.share(5000);
  CHECK_REFUSED(usage_error, "the same calls of share()", sum({0, 1000}));
}
