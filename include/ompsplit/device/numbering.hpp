// Matches OpenMP's device numbers to cards and images, by replaying the runtime's start-up.
#pragma once

#include <ompsplit/device/architecture.hpp>
#include <ompsplit/device/facts.hpp>

#include <string>
#include <vector>

namespace ompsplit::detail {

/// Bits for the kinds of image that a runtime may skip without a word, the likeliest first.
inline constexpr unsigned skip_new_formats = 1, skip_old_code_objects = 2, skip_amd = 4,
                          skip_nvidia = 8, skip_all = 15;

inline constexpr int cpu_backed_devices = 4;

OMPSPLIT_COLD inline bool is_skipped(const image_info& image, unsigned skips) {
  return ((skips & skip_new_formats) && is_new_format(image)) ||
         ((skips & skip_old_code_objects) && is_old_code_object(image)) ||
         ((skips & skip_amd) && image.vendor == gpu_vendor::amd) ||
         ((skips & skip_nvidia) && image.vendor == gpu_vendor::nvidia);
}

/// The first image that suits `gpu`, among those in `file` if that is given; or -1.
OMPSPLIT_COLD inline int first_image(const facts& known, const card& gpu, unsigned skips,
                                     const std::string* file = nullptr) {
  int position = 0;
  for (const image_info& image : known.images) {
    if (!is_skipped(image, skips) && image_suits(image, gpu.vendor, gpu.targets) &&
        (file == nullptr || image.file == *file))
      return position;
    ++position;
  }
  return -1;
}

/// A file that has kernels, but no image for `gpu`; or null.
OMPSPLIT_COLD inline const std::string* file_without_image(const facts& known, const card& gpu,
                                                           unsigned skips) {
  for (const image_info& image : known.images)
    if (image.has_kernels && first_image(known, gpu, skips, &image.file) < 0) return &image.file;
  return nullptr;
}

/// LLVM's CPU-backed device number `k`, as if it were a card.
OMPSPLIT_COLD inline card cpu_backed_card(const facts& known, int k) {
  card backed;
  backed.info = known.host;
  backed.info.kind = device_kind::cpu_backed;
  backed.info.uid = format("%s-%d", known.host.arch.c_str(), k);
  return backed;
}

OMPSPLIT_COLD inline device_info device_of(const facts& known, const card& gpu, unsigned skips) {
  device_info device = gpu.info;
  device.image = first_image(known, gpu, skips);
  if (known.gnu) {
    // Where a file could not be read, its image may be the missing one.
    device.usable = device.image >= 0 || !known.image_errors.empty();
    return device;
  }
  // LLVM loads each file's image on a device's first use, and aborts if one has none for it. A
  // file with no image for any device is ignored.
  for (const image_info& image : known.images) {
    if (!image.has_kernels || first_image(known, gpu, skips, &image.file) >= 0) continue;
    if (image.vendor == gpu_vendor::none) device.usable = false;
    for (const card& other : known.cards)
      if (other.listed && first_image(known, other, skips, &image.file) >= 0) device.usable = false;
  }
  return device;
}

/// The devices of a runtime that skips `skips`. LLVM numbers cards as it meets their images. GCC
/// numbers every card of each plugin that it finds, NVIDIA's first.
OMPSPLIT_COLD inline void replay(const facts& known, unsigned skips,
                                 std::vector<device_info>& devices) {
  devices.clear();
  if (known.gnu) {
    for (const unsigned skip : {skip_nvidia, skip_amd})
      for (const card& gpu : known.cards)
        if (gpu.listed && !(skips & skip) && (gpu.vendor == gpu_vendor::amd) == (skip == skip_amd))
          devices.push_back(device_of(known, gpu, 0));
    return;
  }
  const auto images = static_cast<int>(known.images.size());
  for (int image = 0; image < images; ++image) {
    for (const card& gpu : known.cards)
      if (gpu.listed && first_image(known, gpu, skips) == image)
        devices.push_back(device_of(known, gpu, skips));
    if (first_image(known, card{}, skips) != image) continue;
    for (int k = 0; k < cpu_backed_devices; ++k)
      devices.push_back(device_of(known, cpu_backed_card(known, k), skips));
  }
}

/// The device that the runtime calls `uid`.
OMPSPLIT_COLD inline device_info device_with_uid(const facts& known, const char* uid,
                                                 unsigned skips) {
  card found;
  const bool amd = has_text(uid, "AMDGPU-"), nvidia = has_text(uid, "CUDA-");
  if (amd || nvidia) {
    found.vendor = amd ? gpu_vendor::amd : gpu_vendor::nvidia;
    found.info.vendor = names_of(found.vendor).vendor;
  } else if (!has_text(uid, "LEVEL_ZERO")) {
    found = cpu_backed_card(known, 0);
  }
  if (found.info.name.empty()) found.info.name = "unidentified GPU";
  found.info.uid = uid;
  for (const card& gpu : known.cards)
    if (gpu.info.uid == uid || gpu.other_uid == uid) found = gpu;
  device_info device = device_of(known, found, skips);
  if (device.image < 0) device.image = first_image(known, found, 0);
  device.usable = true; // Asking for the UID has loaded its images.
  return device;
}

/// Fills `devices` in OpenMP's order, the host last, and returns what the runtime skips.
/// The replay that gives the runtime's count comes first; the runtime's answers correct it.
OMPSPLIT_COLD inline unsigned number_devices(const facts& known,
                                             std::vector<device_info>& devices) {
  const auto count = static_cast<std::size_t>(known.device_count);
  const unsigned unloaded =
      (known.rocr.in_process ? 0 : skip_amd) | (known.cuda.in_process ? 0 : skip_nvidia);
  // A runtime that has UIDs is new enough for every format.
  const unsigned possible = known.has_uids ? skip_all & ~skip_new_formats : skip_all;
  unsigned skips = 0;
  for (; skips <= skip_all; ++skips) {
    replay(known, (skips & possible) | unloaded, devices);
    if (devices.size() == count) break;
  }
  const bool certain = skips == 0 && (count == 0 || known.images.empty() ||
                                      known.images.front().file == known.images.back().file);
  const bool ask = known.uid_of != nullptr && (known.has_uids || !certain);
  skips = (skips > skip_all ? 0 : skips & possible) | unloaded;
  if (devices.size() != count) replay(known, skips, devices);
  // A surplus is images that register later, while static constructors run.
  while (devices.size() > count) devices.pop_back();

  device_info unknown;
  unknown.name = "unidentified GPU";
  while (devices.size() < count) devices.push_back(unknown);
  devices.push_back(known.host);
  int number = 0, cpus = 0;
  for (device_info& device : devices) {
    const bool offloads = number < known.device_count;
    if (offloads && ask &&
        device.usable) { // Asking about a device that lacks an image would abort.
      std::string uid = known.uid_of(known, number);
      if (uid.empty() && cpus < cpu_backed_devices && first_image(known, card{}, 0) >= 0)
        uid = cpu_backed_card(known, cpus).info.uid;
      if (!uid.empty() && uid != device.uid) device = device_with_uid(known, uid.c_str(), skips);
    }
    if (device.kind == device_kind::cpu_backed) ++cpus;
    if (offloads && known.offload_disabled) device.usable = false; // LLVM 19 still counts them.
    device.number = number++;
  }
  return skips;
}

} // namespace ompsplit::detail
