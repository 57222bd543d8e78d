// Prints what discovery finds. The tests preload libraries of images into it.
#include <ompsplit/device/machine.hpp>

#include <cstdio>

namespace {

void print(const char* tag, const ompsplit::machine& here) {
  for (const ompsplit::device_info& d : here.devices) {
    const bool runs = d.image >= 0 && d.usable;
    std::printf("%s|%d|%s|%s|%s|%s|%zu|%d|%s\n", tag, d.number, d.name.c_str(), d.arch.c_str(),
                d.uid.c_str(), d.pci.c_str(), d.memory >> 30U, d.compute_units,
                runs ? here.images[static_cast<std::size_t>(d.image)].arch.c_str() : "none");
  }
}

/// Discovers in a static constructor, and reads the result in a static destructor.
const struct whole_life {
  whole_life() { print("early", ompsplit::this_machine()); }
  ~whole_life() { print("late", ompsplit::this_machine()); }
} watcher;

} // namespace

int main() {
#pragma omp parallel num_threads(4)
  ompsplit::detail::warn_unused_once();

  // The numbering that a runtime without UIDs would get.
  ompsplit::detail::facts known;
  ompsplit::detail::gather_with_openmp(known);
  known.has_uids = false;
  known.uid_of = ompsplit::detail::uid_from_memory;
  print("replayed", ompsplit::detail::diagnose(known));
}
