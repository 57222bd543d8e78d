// Plain OpenMP kernels for tests of flags.
#include <omp.h>

#ifdef __AMDGPU__
// Loops over local memory, of sizes on both sides of the limit that GFX906_LIMIT_UNROLL sets.
[[clang::loader_uninitialized]] float [[clang::address_space(3)]] local[1024];

template <int Count>
float fold(float x) {
  for (int k = 0; k < Count; ++k) x = x * local[k] + 1;
  if constexpr (Count < 250) x = fold<Count + 30>(x);
  return x;
}
#endif

// The number of devices on which a kernel really runs off the host.
int working_devices() {
  int count = 0;
  for (int device = 0; device < omp_get_num_devices(); ++device) {
    int on_host = 1;
    float x = 1;
#pragma omp target device(device) map(on_host, x)
    {
      on_host = omp_is_initial_device();
#ifdef __AMDGPU__
      local[static_cast<int>(x)] = x;
      x = fold<70>(x);
#else
      x += 1;
#endif
    }
    count += on_host == 0 ? 1 : 0;
  }
  return count;
}
