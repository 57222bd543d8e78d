// The kernel that ompsplit_offload() builds to check a toolchain.
#include <omp.h>

int main() {
  int threads = 0;
#pragma omp target map(from : threads)
  threads = omp_get_num_threads();
  return threads == 1 ? 0 : 1;
}
