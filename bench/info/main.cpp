// ompsplit-info: describes this machine's devices, or a program's kernels.
#include "child.hpp"
#include "report.hpp"

#include <ompsplit/device/machine.hpp>
#include <ompsplit/device/self_check.hpp>

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace info {
namespace {

constexpr const char* usage = R"(usage: ompsplit-info [--json] [--kernels PROGRAM]

Prints this machine's devices, topology, images, self-checks and unused GPUs.
  --kernels PROGRAM  instead, the registers, spills and occupancy of PROGRAM's kernels
  --json             print JSON
Exit status: 0; 1 if a self-check or a probe failed, or PROGRAM cannot be read; 2 for bad usage.
)";

/// What a child does. Each later report needs less of the system to be working.
enum class task { self_checks, full_report, report_without_openmp, report_without_drivers };

struct session {
  bool json = false;
  const char* program = nullptr;
  task job = task::self_checks;
  std::vector<ompsplit::check_result> checks; ///< By device number.
  std::string problems;
  const mailbox* reply = nullptr;
};

/// Set before constructors run, so it is a plain pointer.
session* current = nullptr;

std::string render(const session& run, const std::vector<table>& tables) {
  return run.json ? as_json(tables) : as_text(tables);
}

[[noreturn]] void finish(const std::string& output, int status) {
  std::fwrite(output.data(), 1, output.size(), stdout);
  checked(std::fflush(stdout), "cannot write the report");
  ::_exit(status);
}

session parse(int argc, char** argv) {
  session run;
  for (int k = 1; k < argc; ++k) {
    const std::string_view option = argv[k];
    if (option == "--help" || option == "-h") finish(usage, 0);
    if (option == "--json")
      run.json = true;
    else if (option != "--kernels" && !option.starts_with("--kernels="))
      throw ompsplit::usage_error(format("unknown argument '%s'", argv[k]));
    else if (run.program != nullptr)
      throw ompsplit::usage_error("--kernels takes one program");
    else if (run.program = option == "--kernels" ? argv[++k] : std::strchr(argv[k], '=') + 1;
             run.program == nullptr || run.program[0] == '\0')
      throw ompsplit::usage_error("--kernels needs the path of a program");
  }
  return run;
}

/// In a child: checks the devices that have no result yet. Each reply is "<seconds> <failure>" and
/// a NUL. It follows a NUL of its own, which tells the parent that the check had begun.
void check_devices(const session& run) {
  const auto& devices = ompsplit::this_machine().devices;
  for (std::size_t k = run.checks.size(); k + 1 < devices.size(); ++k) {
    ::alarm(patience_seconds);
    run.reply->write({'\0'});
    const ompsplit::check_result result = ompsplit::self_check(devices[k]);
    run.reply->write(format("%a %s", result.seconds, result.failure.c_str()) + '\0');
  }
}

/// In the parent: records a child's replies. True if it died in a check, so others may remain.
bool record_checks(session& run, std::string_view replies, const std::string& death) {
  while (!replies.empty()) {
    replies.remove_prefix(1);
    if (replies.empty()) {
      run.checks.push_back({"the process died (" + death + ")", 0});
      return true;
    }
    const std::string seconds(ompsplit::detail::take_until(replies, ' '));
    const std::string failure(ompsplit::detail::take_until(replies, '\0'));
    run.checks.push_back({failure, std::stod(seconds)});
  }
  return false;
}

ompsplit::machine machine_for(task job) {
  if (job == task::full_report) return ompsplit::this_machine();
  ompsplit::detail::facts known;
  known.has_uids = ompsplit::detail::runtime_uid_function() != nullptr;
  known.offload_disabled = job == task::report_without_drivers;
  ompsplit::detail::gather("", known);
  for (ompsplit::detail::vendor_library* library : {&known.rocr, &known.cuda}) {
    library->in_process = true; // It was, in the probe that died.
    if (known.offload_disabled) library->open_error = "a GPU library stopped the probe";
  }
  known.offload_disabled = false;
  return ompsplit::detail::diagnose(known);
}

/// In a child: sends the whole report.
void send_report(const session& run) {
  const ompsplit::machine here = machine_for(run.job);
  table checks{"self_checks", {}, {}};
  for (const ompsplit::check_result& result : run.checks) {
    const bool passed = result.failure.empty();
    checks.rows.push_back(
        {figure("device", checks.rows.size()),
         {"passed", passed ? "true" : "false", passed ? "yes" : "no"},
         {"seconds", format("%g", result.seconds), format("%.4f", result.seconds)},
         word("failure", result.failure)});
  }
  run.reply->write(
      render(run, {device_table(here), topology_table(here), image_table(here.images), checks,
                   unused_table(here), problem_table(run.problems + here.image_errors)}));
}

/// Returns only in a child that needs the OpenMP runtime, which then goes on to `main`.
void probe_machine(session& run) {
  for (bool more = true; more;) {
    run.reply = new mailbox;
    const ending end = fork_probe();
    if (end.in_child) return;
    more = record_checks(run, run.reply->read(), end.death);
    delete run.reply;
  }
  for (const task job :
       {task::full_report, task::report_without_openmp, task::report_without_drivers}) {
    run.job = job;
    run.reply = new mailbox;
    const ending end = fork_probe();
    if (end.in_child && job == task::full_report) return;
    if (end.in_child) {
      send_report(run);
      ::_exit(0);
    }
    if (end.death.empty()) {
      bool failed = !run.problems.empty();
      for (const ompsplit::check_result& result : run.checks) failed |= !result.failure.empty();
      finish(run.reply->read(), failed ? 1 : 0);
    }
    run.problems += format("the process died while it started %s (%s)\n",
                           job == task::full_report ? "the OpenMP runtime" : "the GPU libraries",
                           end.death.c_str());
    delete run.reply;
  }
  throw ompsplit::error(run.problems);
}

void supervise(int argc, char** argv, char**) {
  try {
    current = new session(parse(argc, argv));
    if (current->program != nullptr) finish(render(*current, program_report(current->program)), 0);
    probe_machine(*current);
  } catch (const ompsplit::usage_error& problem) {
    std::fprintf(stderr, "ompsplit-info: %s\n%s", problem.what(), usage);
    ::_exit(2);
  } catch (const ompsplit::error& problem) {
    const std::string subject =
        current != nullptr && current->program != nullptr ? format("%s: ", current->program) : "";
    std::fprintf(stderr, "ompsplit-info: %s%s\n", subject.c_str(), problem.what());
    ::_exit(1);
  }
}

// LLVM starts the GPUs in a constructor of priority 101, where it may abort. The parent has to be
// running before that, and never gets there.
[[gnu::used, gnu::section(".init_array.00100")]] void (*const start)(int, char**,
                                                                     char**) = supervise;

} // namespace
} // namespace info

int main() {
  if (info::current->job == info::task::self_checks)
    info::check_devices(*info::current);
  else
    info::send_report(*info::current);
  ::_exit(0); // The answer is sent; a runtime's shutdown could only spoil it.
}
