// Checks discovery against what this compiler's OpenMP runtime says.
#include <ompsplit/device/machine.hpp>

#include <doctest/doctest.h>

TEST_CASE("this_machine lists every OpenMP device, then the host") {
  const ompsplit::machine& here = ompsplit::this_machine();
  CHECK(here.devices.size() == static_cast<std::size_t>(omp_get_num_devices()) + 1);
  CHECK(here.devices.back().kind == ompsplit::device_kind::host);
  CHECK(here.devices.back().number == omp_get_initial_device());
  CHECK(here.image_errors == "");
  for (const ompsplit::device_info& device : here.devices) {
    CAPTURE(device.uid);
    CHECK(!device.arch.empty());
    CHECK(device.memory > 0);
    CHECK(device.compute_units > 0);
    if (device.kind == ompsplit::device_kind::host) continue;
    const std::string& triple = here.images.at(static_cast<std::size_t>(device.image)).triple;
    CHECK((triple.starts_with("nvptx") || triple.starts_with("amdgcn")) ==
          (device.kind == ompsplit::device_kind::gpu));
  }
}
