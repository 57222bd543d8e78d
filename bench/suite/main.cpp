// ompsplit-bench: registers each problem's contenders with Google Benchmark, and runs them.
#include "build_flags.hpp"
#include "catalogue.hpp"
#include "trial.hpp"

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <optional>
#include <span>
#include <sstream>

namespace bench {
namespace {

void usage() {
  std::puts(R"(Usage: ompsplit-bench [OPTION...]
Times ompsplit and its peers. Benchmarks are named kernel/residency/size/who.

  --sets=LIST    Any of targets, survey and sweep. Default: all three.
  --rounds=N     Time each problem's contenders in turn, N times over. Default: 1.
  --max_bytes=N  Leave out larger problems. Default: what fits the smallest device.
  --skip=N       Leave out the first N problems.
  --progress     Name each problem on stderr as it starts.

OMPSPLIT_DEVICES chooses the devices. Google Benchmark's options apply too:)");
  benchmark::PrintDefaultHelp();
}

struct options {
  std::string sets = "targets,survey,sweep";
  std::size_t rounds = 1, max_bytes = 0, skip = 0;
  bool progress = false;
};

std::size_t count(std::string_view option, std::string_view text, std::size_t least) {
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least)
    throw std::invalid_argument(std::string(option) + " takes a whole number from " +
                                std::to_string(least) + ", not '" + std::string(text) + "'");
  return value;
}

options parse(std::span<char*> arguments) {
  options given;
  for (const std::string_view argument : arguments) {
    const std::string_view name = argument.substr(0, argument.find('='));
    const std::string_view value = argument.substr(std::min(name.size() + 1, argument.size()));
    if (name == "--sets")
      given.sets = ompsplit::detail::normalized(value);
    else if (name == "--rounds")
      given.rounds = count(name, value, 1);
    else if (name == "--max_bytes")
      given.max_bytes = count(name, value, 1);
    else if (name == "--skip")
      given.skip = count(name, value, 0);
    else if (argument == "--progress")
      given.progress = true;
    else
      throw std::invalid_argument("there is no option '" + std::string(argument) + "'; see --help");
  }
  return given;
}

/// A problem's contenders all hold their own copies of its data at once.
std::size_t what_fits(const platform& machine) {
  const auto host = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  constexpr std::size_t without_gpu = 160 << 20; // Larger ones would only take long.
  return std::min(host / 8,
                  machine.smallest_memory != 0 ? machine.smallest_memory / 6 : without_gpu);
}

catalogue choose(const options& given) {
  catalogue chosen(static_cast<double>(given.max_bytes));
  std::istringstream sets(given.sets + ",");
  for (std::string set; std::getline(sets, set, ',');) {
    if (set == "targets")
      chosen.targets();
    else if (set == "survey")
      chosen.survey();
    else if (set == "sweep")
      chosen.sweep();
    else
      throw std::invalid_argument("--sets takes targets, survey and sweep, not '" + set + "'");
  }
  return chosen;
}

int run(options given) {
  contenders all;
  platform machine = enter_ompsplit(all);
  enter_openmp(all, machine);
#ifdef OMPSPLIT_BENCH_CUDA
  enter_cuda(all, machine);
#endif
  if (given.max_bytes == 0) given.max_bytes = what_fits(machine);
  machine.context.emplace_back("max_bytes", std::to_string(given.max_bytes));
  machine.context.emplace_back("compiler", compiler);
  machine.context.emplace_back("flags", flags);
  for (const auto& [key, value] : machine.context) benchmark::AddCustomContext(key, value);

  const catalogue chosen = choose(given);
  const std::vector<problem>& problems = chosen.problems();
  std::optional<trial> current;
  bool failed = false;
  const auto time = [&](benchmark::State& state, std::size_t number, const contender* who) {
    const problem& p = problems[number];
    if (!current || !current->is_for(p)) {
      if (given.progress)
        std::fprintf(stderr, "problem %zu of %zu: %s\n", number + 1, problems.size(),
                     p.name.c_str());
      current.emplace(p, *std::ranges::find_if(all, [&](const contender& c) {
                        return c.kernel == p.kernel && c.kind == omp_host;
                      }));
    }
    if (const std::string failure = current->time(state, *who); !failure.empty()) {
      state.SkipWithError(failure.c_str());
      failed = true;
    }
  };

  // Google Benchmark's own interleaving mixes all problems, and so would rebuild data each time.
  for (std::size_t number = given.skip; number < problems.size(); ++number)
    for (std::size_t round = 0; round < given.rounds; ++round)
      for (const contender& who : all)
        if (const problem& p = problems[number];
            who.kernel == p.kernel && (who.kind & p.roles) != 0)
          benchmark::RegisterBenchmark((p.name + "/" + who.who).c_str(), time, number, &who)
              ->UseRealTime()
              ->Unit(benchmark::kMicrosecond);
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks();
  return failed || (matched == 0 && given.skip == 0) ? 1 : 0;
}

} // namespace
} // namespace bench

int main(int argc, char** argv) try {
  char short_runs[] = "--benchmark_min_time=0.005"; // The user's own setting comes later, and wins.
  std::vector<char*> arguments(argv, argv + argc + 1);
  arguments.insert(arguments.begin() + 1, short_runs);
  ++argc;
  benchmark::Initialize(&argc, arguments.data(), bench::usage);
  return bench::run(bench::parse({arguments.begin() + 1, arguments.begin() + argc}));
} catch (const std::exception& error) {
  std::fprintf(stderr, "ompsplit-bench: %s\n", error.what());
  return 2;
}
