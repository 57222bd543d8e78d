// The sets of problems: which kernels, at which sizes, by whom.
#pragma once

#include "suite.hpp"
#include "workloads.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace bench {

class catalogue {
public:
  /// Problems heavier than `max_bytes` are left out.
  explicit catalogue(double max_bytes) : max_bytes_(max_bytes) {}

  [[nodiscard]] const std::vector<problem>& problems() const { return problems_; }

  /// What the project's speed targets are judged on.
  void targets() {
    constexpr unsigned against_cuda = first_device | adaptive | cuda_peer;
    add(launch(), first_device | other_device | omp_target | cuda_peer);
    for (const index n : {kibi, 32 * kibi, mebi})
      add(line("sum", resident, n), against_cuda | omp_target | thrust_peer);
    add(line("sum", resident, 64 * mebi), against_cuda | omp_target);
    add(line("sum", resident, 256 * mebi), against_cuda | omp_target);
    add(line("dot", resident, 256 * mebi), against_cuda);
    add(line("min_loc", resident, 64 * mebi), first_device | cuda_peer);
    add(line("triad", resident, 128 * mebi), against_cuda);
    add(line("costly", resident, 64 * kibi), against_cuda);
    add(line("cheap", resident, 256 * mebi), against_cuda);
    add(line("divergent", resident, 64 * mebi), first_device | other_device | adaptive);
    for (const index n : {index{1}, index{1000}, 64 * kibi, 4 * mebi})
      add(line("sum", host, n), host_data);
    add(line("sum", host, 256 * mebi), host_data | first_device | other_device);
    add(grid({16 * kibi, 16 * kibi}), first_device | twice | cuda_peer);
    add(grid({512, 512, 512}), first_device | twice | cuda_peer);
    add(grid({8 * kibi, 8 * kibi}), against_cuda);
    add(grid({4 * mebi, 16}), first_device);
    add(grid({16, 4 * mebi}), first_device);
    for (const index n : {10'000, 100'000, 1'000'000})
      add(sparse("cg", n), against_cuda | omp_target);
    add(sparse("cg", 10'000'000), first_device | cuda_peer);
    for (const index bins : {index{16}, index{256}, 4 * kibi, mebi})
      for (const bool skewed : {false, true})
        add(histogram(bins, skewed, 64 * mebi), first_device | cuda_peer);
  }

  /// Each kernel on each device and on all together.
  void survey() {
    constexpr unsigned everyone = ~unsigned{twice};
    add(launch(), everyone & ~unsigned{omp_host});
    for (const char* kernel : {"upload", "download"})
      for (const index n : {4 * kibi, 256 * kibi, 16 * mebi})
        add(line(kernel, host, n), first_device | other_device | omp_target | cuda_peer);
    add(line("sum", residency::pinned, 16 * mebi), first_device | other_device | adaptive);
    for (const residency where : {resident, host}) {
      std::vector<index> sides = {64, 512, 4 * kibi}; // The sizes are their squares.
      if (where == resident) sides = {64, 256, kibi, 4 * kibi, 8 * kibi};
      for (const char* kernel : {"copy", "triad", "sum", "dot", "min_loc"})
        for (const index side : sides) add(line(kernel, where, side * side), everyone);
      for (const index side : sides) add(grid({side, side}, where), everyone);
      for (const index side : sides) add(sparse("spmv", side * side / 4, where), everyone);
      for (const index side : sides) add(histogram(256, false, side * side, where), everyone);
    }
    for (const index side : {16, 64, 256}) add(grid({side, side, side}), everyone | twice);
    for (const index n : {1000, 100'000}) add(sparse("cg", n), everyone);
    for (const char* kernel : {"fp32", "fp64"})
      for (const index n : {4 * kibi, 256 * kibi, 4 * mebi})
        add(line(kernel, resident, n), everyone);
  }

  /// Odd sizes, unaligned starts and other types: the places where slow corners hide.
  void sweep() {
    constexpr unsigned resident_data = first_device | cuda_peer | omp_target;
    for (const char* kernel : {"sum", "sum_float", "sum_int", "sum_complex", "sum_struct",
                               "sum_costly", "dot", "min", "max", "min_loc", "triad"}) {
      for (const index n : {1, 1001, 65'539, 1'000'003}) {
        add(line(kernel, resident, n), resident_data);
        add(line(kernel, host, n), host_data);
      }
      add(line(kernel, resident, 10'000'019, 3), resident_data);
      add(line(kernel, host, 10'000'019, 3), host_data);
      add(line(kernel, resident, 67'108'879), resident_data);
    }
    add(line("sum", resident, 134'217'757, 1), resident_data);
    add(line("sum_float", host, 67'108'879), host_data);
    add(line("sum_float", resident, kibi * mebi - 1), resident_data);
    add(line("sum_float", host, kibi * mebi - 1), adaptive | omp_host);
    add(grid({1001, 1003}), first_device | cuda_peer);
    add(grid({8191, 8209}), first_device | cuda_peer);
    add(grid({401, 409, 419}), first_device | cuda_peer);
  }

private:
  static constexpr index kibi = 1024, mebi = kibi * kibi;
  static constexpr residency resident = residency::resident, host = residency::host;
  static constexpr unsigned host_data = adaptive | omp_host | cuda_peer;

  void add(problem p, unsigned roles) {
    if (p.weight > max_bytes_) return;
    auto known = std::ranges::find(problems_, p.name, &problem::name);
    if (known == problems_.end()) known = problems_.insert(known, std::move(p));
    known->roles |= roles;
  }

  static std::string spelled(index n) {
    if (n % mebi == 0) return std::to_string(n / mebi) + "M";
    return n % kibi == 0 ? std::to_string(n / kibi) + "K" : std::to_string(n);
  }

  static problem named(const std::string& kernel, const std::string& variant, residency where,
                       const std::string& size, index items, double bytes_per_item) {
    constexpr const char* places[] = {"/resident/", "/host/", "/pinned/"};
    problem p;
    p.name = kernel + variant + places[static_cast<int>(where)] + size;
    p.kernel = kernel;
    p.where = where;
    p.items = items;
    p.weight = p.bytes = bytes_per_item * static_cast<double>(items);
    return p;
  }

  /// A reduction, an element-wise kernel or a transfer.
  static problem line(const std::string& kernel, residency where, index n, index first = 0) {
    const std::string size = spelled(n) + (first != 0 ? "@" + std::to_string(first) : "");
    const int streams = 1 + (kernel == "copy" ? 1 : 0) + (kernel == "triad" ? 2 : 0);
    problem p = named(kernel, "", where, size, n, 8.0 * streams);
    p.first = first;
    p.outputs = p.end();
    each_reduction([&]<class W>(const char* name, W) {
      if (kernel != name) return;
      const auto items = static_cast<double>(n);
      p.outputs = 0;
      p.bytes = items * W::inputs * sizeof(typename W::element);
      p.weight = items * W::weight;
      p.flops = items * W::flops;
      p.tolerance = W::tolerance;
    });
    return p;
  }

  static problem launch() {
    problem p = line("copy", resident, 1);
    p.name = "launch/resident/1";
    p.bytes = 0;
    return p;
  }

  static problem grid(std::array<index, 3> extents, residency where = resident) {
    const auto [a, b, c] = extents;
    const std::string size = spelled(a) + "x" + spelled(b) + (c != 0 ? "x" + spelled(c) : "");
    const index cells = a * b * std::max<index>(c, 1);
    problem p = named(c != 0 ? "stencil3d" : "stencil2d", "", where, size, cells, 16);
    p.extents = extents;
    p.outputs = cells;
    p.checked_calls = p.resident() ? 2 : 1; // The second step needs the first one's halos.
    return p;
  }

  static problem sparse(const std::string& kernel, index rows, residency where = resident) {
    constexpr double row = 4 + 5 * 12 + 16; // an offset, five entries, and one of each vector
    problem p = named(kernel, "", where, spelled(rows), rows, row);
    if (kernel == "cg") {
      p.bytes = static_cast<double>(rows) * (32 + cg_steps * (row + 48 + 24));
      p.weight = static_cast<double>(rows) * (row + 24);
      p.tolerance = 1e-8;
    } else {
      p.outputs = rows;
    }
    return p;
  }

  static problem histogram(index bins, bool skewed, index n, residency where = resident) {
    const std::string variant = "_" + spelled(bins) + (skewed ? "_skewed" : "_even");
    problem p = named("histogram", variant, where, spelled(n), n, 4);
    p.outputs = p.bins = bins;
    p.skewed = skewed;
    return p;
  }

  double max_bytes_;
  std::vector<problem> problems_;
};

} // namespace bench
