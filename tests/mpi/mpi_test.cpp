// The cluster under mpirun. Every rank runs every case, and checks it against one process.
#define DOCTEST_CONFIG_IMPLEMENT
#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#include "common.hpp"
#include "errors.hpp"
#include "nodes.hpp"

// MPI's profiling interface lets a program count the library's calls.
int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  ++collectives;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

TEST_CASE("shares cover the rows in rank order, in proportion to speed, and stay") {
  const cluster all = uneven();
  const double sum = std::accumulate(all.speeds().begin(), all.speeds().end(), 0.0);
  for (const os::range rows : {os::range{0, 1'000'000}, {0, 0}, {0, 1}, {0, 3}, {-700, 90}}) {
    os::index next = rows.begin;
    for (int rank = 0; rank < ranks; ++rank) {
      const os::range part = all.share(rows, rank);
      CHECK(part.begin == next);
      next = part.end;
      const auto size = static_cast<double>(rows.size());
      const double fair = size * all.speeds()[static_cast<std::size_t>(rank)] / sum;
      CHECK(std::abs(static_cast<double>(part.size()) - fair) <= 1 + (size / 16));
      if (fair == 0) CHECK(part.empty());
    }
    CHECK(next == rows.end);
  }
  CHECK(all.share(1'000'000) == uneven().share(1'000'000));
  // Nearly equal rows line up.
  for (const os::range rows : {os::range{0, 1'000'001}, {-2, 1'000'002}, {1, 999'999}})
    CHECK(all.share(rows, 0).end == (ranks == 1 ? rows.end : all.share(1'000'000, 0).end));
}

TEST_CASE("reductions give one process's bits, with several shares in use") {
  const cluster all = uneven();
  const std::array<os::index, 6> sizes{600'001, 65'536, 4097, 100, 3, 1};
  for (const os::index n : sizes) all.share(n);
  for (const os::index n : sizes) {
    const os::range mine = all.share(n);
    const values<double> x = rough_rows(mine), whole = rough_rows({0, n});
    for (const os::range rows :
         {os::range{0, n}, {n > 3, n - (n > 3)}, {n / 3, n}, {n - 1, n}, {n, n}}) {
      INFO(n, " rows, from ", rows.begin);
      collectives = 0;
      CHECK(same_bits(total(all, rows, os::in(x).from(mine.begin)),
                      total(alone(), rows, os::in(whole))));
      CHECK(collectives == 1);
    }
    const auto digit = [](os::index i) { return static_cast<float>(test::mix(i) % 1000); };
    CHECK(os::max_loc(all, n, digit) == os::max_loc(alone(), n, digit));
    CHECK(os::sum(all, n, [](os::index i) { return i; }) == n * (n - 1) / 2);
  }
}

TEST_CASE("any weights and any part of a share keep the bits") {
  test::dice dice(7);
  for (int round = 0; round < 12; ++round) {
    const cluster all(MPI_COMM_WORLD, "host@1", 1 + (test::mix((round * 64) + me) % 9));
    const os::index first = dice.roll(-5000, 5000);
    const os::range rows{first, first + dice.roll(1, 2 << round)};
    const os::range mine = all.share(rows);
    const values<double> x = rough_rows(mine), whole = rough_rows(rows);
    for (int call = 0; call < 8; ++call) {
      const os::index begin = dice.roll(rows.begin, rows.end);
      const os::range part{begin, dice.roll(begin, rows.end)};
      CHECK(same_bits(total(all, part, os::in(x).from(mine.begin)),
                      total(alone(), part, os::in(whole).from(first))));
    }
  }
}

TEST_CASE("cuts suit every reduction that a share promises") {
  test::dice dice(3);
  int unsuited = 0;
  for (int round = 0; round < 5000; ++round) {
    const os::index rows = dice.roll(1, os::index{1} << dice.roll(1, 26));
    const os::index width = dice.roll(1, os::index{1} << dice.roll(0, 15));
    const os::detail::space inner{
        2, {0, rows + dice.roll(-rows, 16)}, {0, dice.roll((width + 1) / 2, 3 * width)}};
    const os::detail::rank_cuts cuts({2, {0, rows}, {0, width}}, std::array{1.0});
    unsuited += os::detail::tiling::for_fold(inner).band > cuts.band() ? 1 : 0;
  }
  CHECK(unsuited == 0);
}

TEST_CASE("a thousand simulated ranks are balanced, and their nodes fit in the record") {
  namespace detail = os::detail;
  const detail::space all{.rows = {0, 1'000'000'000}};
  const detail::tiling cut = detail::tiling::for_fold(all);
  const detail::rank_cuts cuts(all, std::vector(1000, 1.0));
  const detail::sum_rule<double> rule;
  const auto tree_of = [&](os::range rows) {
    detail::combine_tree<detail::sum_rule<double>> tree;
    const os::range tiles = cut.tiles_of(rows);
    for (os::index t = tiles.begin; t < tiles.end; ++t) tree.push(rule, {t, 1, test::rough(t)});
    return tree;
  };
  auto merged = tree_of({});
  os::index largest = 0;
  std::size_t nodes = 0;
  for (int rank = 999; rank >= 0; --rank) {
    largest = std::max(largest, cuts.part(all.rows, rank).size());
    merged.merge(rule, tree_of(cuts.part(all.rows, rank)).nodes());
    nodes = std::max(nodes, merged.nodes().size());
  }
  CHECK(same_bits(merged.total(rule), tree_of(all.rows).total(rule)));
  CHECK(largest < 1'000'000 + 32'768); // within one tile of an equal share
  CHECK(nodes * sizeof(detail::tree_node<double>) < detail::channel::record_size / 2);
}

TEST_CASE("boxes follow the share of their rows or of a box") {
  const os::index ny = 301, nx = 130;
  const os::box grid{{0, 0}, {ny, nx}}, column{{0, 5}, {ny, 6}};
  const values<double> whole = rough_rows({0, ny}, nx);
  for (const bool by_box : {false, true}) {
    const cluster all = uneven();
    const os::range mine = by_box ? all.share(grid) : all.share(ny);
    const values<double> x = rough_rows(mine, nx);
    const auto data = os::in(x).rows(nx).from(mine.begin);
    for (const os::box<2>& cells :
         {grid, {{1, 1}, {ny - 1, nx - 1}}, {{ny - 1, 0}, {ny, nx}}, column})
      if (by_box && cells == column)
        CHECK_REFUSED(usage_error, "too narrow", total(all, cells, data));
      else
        CHECK(same_bits(total(all, cells, data), total(alone(), cells, os::in(whole).rows(nx))));
  }
}

TEST_CASE("a loop runs exactly the rows of the share that it follows") {
  const cluster all = uneven();
  const os::index n = 50'000;
  const os::range mine = all.share(n);
  all.share(1000);
  values<double> seen(n);
  os::for_each(all, os::range{1, n - 1}, os::inout(seen), visit{});
  os::for_each(all.within(n), 900, os::inout(seen), visit{});
  int wrong = 0;
  for (os::index i = 0; i < n; ++i)
    wrong += seen[i] != (mine.contains(i) ? (i > 0 && i < n - 1) + (i < 900) : 0) ? 1 : 0;
  CHECK(wrong == 0);

  values<double> own(mine.size());
  if (ranks > 1)
    CHECK_REFUSED(usage_error, "within(n)",
                  os::for_each(all, 900, os::inout(own).from(mine.begin), visit{}));
  CHECK_REFUSED(usage_error, "outside those given",
                os::for_each(all.within(1000), n, os::inout(seen), visit{}));
}

TEST_CASE("halos read ghost rows, and are refused without them") {
  const cluster all = uneven();
  const os::index n = 20'000;
  const os::range mine = all.share(n), inner{1, n - 1}, padded = widened(mine, 1);
  const values<double> whole = rough_rows({0, n}), bare = rough_rows(mine);
  values<double> x = rough_rows(padded);
  CHECK(same_bits(os::sum(all, inner, os::in(x).from(padded.begin).halo(1), slope{}),
                  os::sum(alone(), inner, os::in(whole).halo(1), slope{})));

  for (os::index i = padded.begin; i < padded.end; ++i) x[i - padded.begin] = whole[(i + n) % n];
  const auto ring = [&](const auto& where, const values<double>& data, os::index first) {
    return os::sum(where, n, os::in(data).from(first).halo(1).periodic(), slope{});
  };
  CHECK(same_bits(ring(all, x, padded.begin), ring(alone(), whole, 0)));
  CHECK(same_bits(ring(all, whole, 0), ring(alone(), whole, 0)));
  if (ranks == 1) return;

  CHECK_REFUSED(usage_error, "halo reaches another rank's rows",
                os::sum(all, inner, os::in(bare).from(mine.begin).halo(1), slope{}));
  const os::range clipped = os::detail::intersect(padded, {0, n});
  CHECK_REFUSED(usage_error, "spread over ranks", ring(all, rough_rows(clipped), clipped.begin));
  // Rank 0's rows pass for all the rows of a smaller share. Only the other ranks know better.
  all.share(all.share(n, 0));
  CHECK_REFUSED(usage_error, "spread over ranks",
                os::sum(all, 1, os::in(bare).from(mine.begin).halo(1).periodic(), slope{}));
}

TEST_CASE("arrays live on a rank's devices, and their ghost rows must be refreshed") {
  const cluster all = uneven();
  const os::index n = 20'000;
  const os::range mine = all.share(n), inner{1, n - 1}, padded = widened(mine, 1);
  os::array<double> u(all, padded.size());
  os::for_each(all, n, os::inout(u).from(padded.begin), visit{});
  const auto read = [&] {
    return os::sum(all, inner, os::in(u).from(padded.begin).halo(1), slope{});
  };
  if (ranks > 1) CHECK_REFUSED(usage_error, "another rank has written", read());
  for (const os::index ghost : {os::index{0}, u.size() - 1})
    u.copy_from(std::array{1.0}, os::range{ghost, ghost + 1});
  CHECK(read() == 0.5 * (n - 2));
}

TEST_CASE("every rank's bins get the totals of all ranks") {
  const cluster all = uneven();
  const os::index n = 30'000;
  for (const os::index count : {7, 5000}) {
    values<os::index> bins(count, me), expected = bins;
    os::array<os::index> resident(all, bins);
    os::for_each(alone(), n, os::accumulate(expected), spread{});
    collectives = 0;
    os::for_each(all, n, os::accumulate(bins), spread{});
    CHECK(collectives == (count == 7 ? 1 : 2));
    os::for_each(all, n, os::accumulate(resident), spread{});
    CHECK(bins == expected);
    CHECK(test::contents(resident) == expected);
  }
}

TEST_CASE("a large result travels with bins") {
  const auto body = [](os::index i, auto bins) {
    bins.add(i % 3, 1);
    std::array<double, 16> parts{};
    parts[static_cast<std::size_t>(i % 16)] = test::rough(i);
    return parts;
  };
  values<int> bins(3);
  const auto result = os::sum(uneven(), 30'000, os::accumulate(bins), body);
  CHECK(bins == values<int>(3, 10'000));
  CHECK(same_bits(result, os::sum(alone(), 30'000, os::accumulate(bins), body)));
}

TEST_CASE("split_reduce combines all ranks' partials in order, and the identity once") {
  const cluster all = uneven();
  const auto join = [](os::range a, os::range b) {
    return a.end == b.begin ? os::range{a.begin, b.end} : os::range{-9, -9};
  };
  for (const os::index n : {0, 2, 10'000}) {
    const os::range mine = all.share(n);
    const auto own_rows = [&](int /*device*/, os::range rows) {
      return os::detail::covers(mine, rows) ? rows : os::range{-8, -8};
    };
    CHECK(os::split_reduce(all, n, os::range{-1, 0}, join, own_rows) == os::range{-1, n});
  }
}

int main(int argc, char** argv) {
  before_init = test::thrown<os::usage_error>(even);
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  doctest::Context tests(argc, argv);
  tests.setOption("minimal", me != 0);
  const int failures = tests.run();

  const cluster survivor = even();
  MPI_Finalize();
  const std::string late = test::thrown([&] { os::split(survivor, 1, [](int, os::range) {}); });
  if (late.find("after MPI_Finalize") != std::string::npos) return failures;
  std::printf("A call after MPI_Finalize gave: %s\n", late.c_str());
  return 1;
}
