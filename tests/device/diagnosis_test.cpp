// Drives numbering, diagnosis and locality with made-up facts and a made-up /sys.
#include <ompsplit/device/diagnosis.hpp>
#include <ompsplit/device/locality.hpp>
#include <ompsplit/device/sysfs.hpp>

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>

namespace {

using namespace ompsplit;
using namespace ompsplit::detail;
using doctest::Contains;

gpu_vendor vendor_of(std::string_view arch) {
  if (arch.starts_with("gfx")) return gpu_vendor::amd;
  return arch.starts_with("sm_") ? gpu_vendor::nvidia : gpu_vendor::none;
}

/// Facts in which both vendors' libraries are loaded, and a folder that stands for "/".
struct scene : facts {
  std::string root = (std::filesystem::temp_directory_path() / "ompsplit-XXXXXX").string();

  scene() {
    REQUIRE(::mkdtemp(root.data()) != nullptr);
    host.uid = "HOST";
    host.arch = "cpu";
    rocr = cuda = {true, "/lib/runtime.so.1", {}, {}, {}};
  }
  ~scene() { std::filesystem::remove_all(root); }

  void listed(const char* targets, const char* uid) {
    card& gpu = add_card(*this, vendor_of(targets));
    gpu.listed = true;
    gpu.targets = targets;
    gpu.info.arch = processor_of(targets);
    gpu.info.uid = uid;
  }
  void image(const char* arch, int version, const char* file = "program", const char* as = "elf") {
    images.push_back({file, "", arch, as, version, 0, 0, true, vendor_of(arch)});
  }
  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text << '\n';
  }
  void on_bus(const char* pci, const char* maker, const char* kind, const char* driver) const {
    const std::string folder = format("/sys/bus/pci/devices/%s/", pci);
    write(folder + "vendor", maker);
    write(folder + "class", kind);
    write(folder + "device", "0x66a1");
    write(folder + "uevent", format("DRIVER=%s\nPCI_CLASS=38000", driver));
  }
  void amd_in_kernel() const {
    on_bus("0000:43:00.0", "0x1002", "0x038000", "amdgpu");
    write("/sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 8\nsimd_count 0");
    write("/sys/class/kfd/kfd/topology/nodes/1/properties",
          "simd_count 416\ngfx_target_version 90010\nlocation_id 17152\ndomain 0\n"
          "drm_render_minor 129");
  }

  /// The UIDs in OpenMP's order, if the runtime counts `count` devices.
  std::string order(int count) {
    device_count = count;
    std::string uids;
    for (const device_info& device : diagnose(*this).devices) uids += device.uid + ' ';
    return uids;
  }
  /// What would be printed, once the kernel has been asked too.
  [[nodiscard]] doctest::String notice() const {
    facts known = static_cast<const facts&>(*this);
    ask_kernel(root.c_str(), known);
    return unused_notice(diagnose(known)).c_str();
  }
};

} // namespace

TEST_CASE_FIXTURE(scene, "without UIDs, the order of images and the count decide") {
  listed("gfx906:xnack-", "mi50");
  listed("gfx803", "wx");
  listed("sm_90", "h200");
  image("sm_90", 8);
  image("gfx803", 4);
  image("", 0);
  image("gfx906", 5);
  CHECK(order(7) == "h200 wx cpu-0 cpu-1 cpu-2 cpu-3 mi50 HOST ");
  CHECK(notice() == "");
  CHECK(order(6) == "wx cpu-0 cpu-1 cpu-2 cpu-3 mi50 HOST ");
  CHECK(notice() == Contains("CUDA 12's ptxas"));
  CHECK(order(5) == "cpu-0 cpu-1 cpu-2 cpu-3 mi50 HOST ");
  CHECK(notice() == Contains("code object v4"));
  rocr.in_process = false;
  CHECK(order(5) == "h200 cpu-0 cpu-1 cpu-2 cpu-3 HOST ");
}

TEST_CASE_FIXTURE(scene, "UIDs overrule the replay when a card fails to start") {
  listed("gfx803", "AMDGPU-0");
  listed("gfx803", "AMDGPU-1");
  image("gfx803", 5);
  uid_of = [](const facts&, int) { return std::string("AMDGPU-1"); };
  CHECK(order(1) == "AMDGPU-1 HOST ");
  CHECK(notice() == Contains("could not start it"));
}

TEST_CASE_FIXTURE(scene, "LLVM 19's habits are explained") {
  listed("gfx906:xnack- gfx9-generic:xnack-", "mi50");
  image("gfx906", 6);
  CHECK(notice() == Contains("code object v6"));
  images[0].version = 5;
  CHECK(notice() == Contains("LLVM 19 then overlooks"));
  offload_disabled = true;
  CHECK(order(1) == "mi50 HOST ");
  CHECK(!diagnose(*this).devices[0].usable);
  CHECK(notice() == Contains("unset OMP_TARGET_OFFLOAD"));
}

TEST_CASE_FIXTURE(scene, "GCC counts every card, NVIDIA's first, with or without an image") {
  gnu = true;
  listed("gfx906", "mi50");
  listed("sm_90", "h200");
  image("sm_80", 0, "program", "ptx");
  CHECK(order(2) == "h200 mi50 HOST ");
  CHECK(diagnose(*this).devices[0].usable);
  CHECK(!diagnose(*this).devices[1].usable);
  CHECK(notice() == Contains("-foffload=amdgcn-amdhsa -foffload-options=-march=gfx906"));
  cards[1].targets = "sm_61";
  CHECK(notice() == Contains("-misa=sm_53"));
  cards[1].targets = "sm_90";
  cuda.in_process = false;
  CHECK(order(1) == "mi50 HOST ");
  CHECK(notice() == Contains("libgomp-plugin-nvptx.so.1"));
}

TEST_CASE("an image suits a chip by the runtimes' rules") {
  const auto suits = [](const char* arch, const char* targets, const char* as = "elf") {
    return image_suits({"", "", arch, as, 0, 0, 0, true, vendor_of(arch)}, vendor_of(targets),
                       targets);
  };
  CHECK(suits("gfx906", "gfx906:sramecc+:xnack-"));
  CHECK(suits("gfx906:sramecc+:xnack-", "gfx906:sramecc+:xnack-"));
  CHECK(!suits("gfx906:sramecc-", "gfx906:sramecc+:xnack-"));
  CHECK(!suits("gfx906:xnack+", "gfx906:sramecc+:xnack-"));
  CHECK(suits("gfx9-generic", "gfx906:xnack- gfx9-generic:xnack-"));
  CHECK(!suits("gfx9-generic", "gfx906:xnack-"));
  CHECK(suits("sm_80", "sm_86"));
  CHECK(!suits("sm_86", "sm_80"));
  CHECK(!suits("sm_80", "sm_90"));
  CHECK(suits("sm_80", "sm_90", "bitcode"));
  CHECK(!suits("sm_90", "gfx906", "bitcode"));
}

TEST_CASE("the advice names the flag, the family where there is one, and any guess") {
  const auto advice = [](const char* arch) {
    scene here;
    here.listed(arch, "card");
    return here.notice();
  };
  CHECK(advice("gfx1032") == Contains("--offload-arch=gfx1032 "));
  CHECK(advice("gfx1032") == Contains("--offload-arch=gfx10-3-generic"));
  CHECK(advice("gfx1032") != Contains("untested"));
  CHECK(advice("gfx942") == Contains("gfx9-4-generic"));
  for (const char* alone : {"gfx803", "gfx908", "gfx90a", "gfx1250", "gfx1300", "sm_90"})
    CHECK(advice(alone) != Contains("generic"));
  CHECK(advice("gfx1039") == Contains("gfx10-3-generic"));
  for (const char* unheard_of : {"gfx1039", "gfx1300", "sm_130"})
    CHECK(advice(unheard_of) == Contains("untested"));
}

TEST_CASE_FIXTURE(scene, "a near miss is named") {
  listed("gfx906:sramecc+:xnack-", "mi50");
  image("gfx9-generic", 6);
  CHECK(notice() == Contains("this ROCr is too old"));
  images[0].arch = "gfx906:xnack+";
  CHECK(notice() == Contains("for gfx906:xnack+, but the card runs as gfx906:sramecc+:xnack-"));
}

TEST_CASE_FIXTURE(scene, "only AMD's and NVIDIA's GPUs on the bus are named") {
  on_bus("0000:00:02.0", "0x1a03", "0x030000", "ast");
  on_bus("0000:01:00.1", "0x10de", "0x040300", "snd_hda_intel");
  CHECK(notice() == "");
  on_bus("0000:01:00.0", "0x10de", "0x030200", "nouveau");
  CHECK(notice() == Contains("(0000:01:00.0) is not used: the kernel driver nouveau holds it"));
}

TEST_CASE_FIXTURE(scene, "the lowest layer at fault is named for a card that ROCr does not list") {
  amd_in_kernel();
  CHECK(notice() == Contains("(gfx90a, 0000:43:00.0) is not used: /dev/kfd does not exist"));
  CHECK(notice() == Contains("; then build with --offload-arch=gfx90a"));
  write("/dev/kfd", "");
  CHECK(notice() == Contains("/dev/dri/renderD129 does not exist"));
  write("/dev/dri/renderD129", "");
  CHECK(notice() == Contains("does not list it"));
  rocr.filter = "ROCR_VISIBLE_DEVICES=";
  CHECK(notice() == Contains("ROCR_VISIBLE_DEVICES= hides it"));
  rocr.call_error = "hsa_init returned 0x1008";
  CHECK(notice() == Contains("ROCr at /lib/runtime.so.1 failed: hsa_init returned 0x1008"));
  rocr = {false, "", "no such file", "", ""};
  CHECK(notice() == Contains("libhsa-runtime64.so cannot be opened (no such file)"));

  // Root may open any file, but nobody may open a link to itself.
  std::filesystem::remove(root + "/dev/kfd");
  std::filesystem::create_symlink("kfd", root + "/dev/kfd");
  CHECK(notice() == Contains("no permission to open /dev/kfd"));
  offload_disabled = true;
  CHECK(notice() == Contains("unset OMP_TARGET_OFFLOAD"));
}

TEST_CASE_FIXTURE(scene, "a card hidden beside one in use is recorded, but not announced") {
  amd_in_kernel();
  listed("gfx803", "wx");
  image("gfx803", 5);
  device_count = 1;
  CHECK(notice() == "");
  ask_kernel(root.c_str(), *this);
  CHECK(diagnose(*this).unused.size() == 1);
}

TEST_CASE_FIXTURE(scene, "the kernel names the real chip under HSA_OVERRIDE_GFX_VERSION") {
  amd_in_kernel();
  listed("gfx908", "card");
  cards[0].info.pci = "0000:43:00.0";
  ::setenv("HSA_OVERRIDE_GFX_VERSION", "9.0.8", 1);
  CHECK(notice() == Contains("(gfx90a, "));
  CHECK(notice() == Contains("--offload-arch=gfx908"));
  ::unsetenv("HSA_OVERRIDE_GFX_VERSION");
}

TEST_CASE_FIXTURE(scene, "an NVIDIA card is found without the PCI bus") {
  cuda = {false, "", "no such file", "", ""};
  for (const char* node : {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia3"}) write(node, "");
  CHECK(notice() == Contains("/dev/nvidia3 is not used: libcuda.so cannot be opened"));
  CHECK(notice() != Contains("uvm"));
  write("/proc/driver/nvidia/gpus/0000:c1:00.0/information",
        "Model: \t\t NVIDIA H200\nDevice Minor: \t 3");
  CHECK(notice() == Contains("NVIDIA H200 (0000:c1:00.0) is not used: libcuda.so"));
}

TEST_CASE_FIXTURE(scene, "a thread is held on the nearby cores, then released") {
  const auto allowed = [] {
    core_set cores{};
    ::sched_getaffinity(0, sizeof cores, cores.parts);
    return CPU_COUNT_S(sizeof cores, cores.parts);
  };
  const int before = allowed(), core = ::sched_getcpu();
  std::string mask = format("%08x", 1U << (core % 32));
  for (int word = 0; word < core / 32; ++word) mask += ",00000000";
  write("/sys/bus/pci/devices/near/local_cpus", mask);
  device_info gpu;
  gpu.pci = "near";
  find_nearby_cores(root.c_str(), gpu);
  CHECK(gpu.nearby_cores == std::to_string(core));
  {
    const near_device hold(gpu);
    CHECK(allowed() == 1);
    CHECK(::sched_getcpu() == core);
  }
  CHECK(allowed() == before);

  mask = "ffffffff";
  for (int word = 1; word < 128; ++word) mask += ",ffffffff";
  write("/sys/bus/pci/devices/near/local_cpus", mask);
  find_nearby_cores(root.c_str(), gpu);
  CHECK(!gpu.has_far_cores);
}
