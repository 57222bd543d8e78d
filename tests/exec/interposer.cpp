#include "exec/interposer.hpp"

#include <dlfcn.h>
#include <omp.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace {

struct ledger {
  std::mutex mutex;
  std::map<void*, std::size_t> blocks;
  std::size_t bytes[2] = {}; ///< on devices, and pinned
  std::size_t peak = 0;
  long skipped = 0;
  long to_fail = 0;
  long failed = 0;
  int corrupt = -1;
};

/// Locks the ledger, which is never destroyed: static pools free memory as the program ends.
struct opened {
  static ledger& only() {
    static auto* const one = new ledger;
    return *one;
  }
  std::scoped_lock<std::mutex> lock{only().mutex};
  ledger* operator->() const { return &only(); }
};

bool fails() {
  const opened book;
  if (book->to_fail == 0 || book->skipped-- > 0) return false;
  --book->to_fail;
  ++book->failed;
  return true;
}

template <class Result, class... Argument>
Result real(const char* name, Argument... arguments) {
  return reinterpret_cast<Result (*)(Argument...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

void* allocate(const char* name, bool pinned, std::size_t size, int device) {
  void* const block = fails() ? nullptr : real<void*>(name, size, device);
  if (block == nullptr) return nullptr;
  const opened book;
  book->blocks[block] = size;
  book->bytes[pinned ? 1 : 0] += size;
  book->peak = std::max(book->peak, book->bytes[0]);
  return block;
}

void release(const char* name, bool pinned, void* block, int device) {
  if (const opened book; book->blocks.contains(block))
    book->bytes[pinned ? 1 : 0] -= book->blocks.extract(block).mapped();
  real<void>(name, block, device);
}

} // namespace

#ifdef __clang__
#define AS_DECLARED
#else
#define AS_DECLARED noexcept
#endif

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
void* omp_target_alloc(std::size_t size, int device) AS_DECLARED {
  return allocate(__func__, false, size, device);
}
void omp_target_free(void* block, int device) AS_DECLARED {
  release(__func__, false, block, device);
}
void* llvm_omp_target_alloc_host(std::size_t size, int device) {
  return allocate(__func__, true, size, device);
}
void llvm_omp_target_free_host(void* block, int device) { release(__func__, true, block, device); }

int omp_target_memcpy(void* to, const void* from, std::size_t size, std::size_t to_offset,
                      std::size_t from_offset, int to_device, int from_device) AS_DECLARED {
  if (fails()) return 1;
  const int status =
      real<int>(__func__, to, from, size, to_offset, from_offset, to_device, from_device);
  if (to_device == omp_get_initial_device() && from_device == opened()->corrupt)
    static_cast<unsigned char*>(to)[size - 1] ^= 0x40U;
  return status;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace test::runtime {

void fail(long skipped, long count) {
  const opened book;
  book->skipped = skipped;
  book->to_fail = count;
  book->failed = 0;
}

long stop_failing() {
  const opened book;
  book->to_fail = 0;
  return book->failed;
}

void corrupt_downloads(int device) { opened()->corrupt = device; }
std::size_t device_bytes() { return opened()->bytes[0]; }
std::size_t pinned_bytes() { return opened()->bytes[1]; }
std::size_t peak_device_bytes() { return opened()->peak; }

std::size_t restart_peak() {
  const opened book;
  return book->peak = book->bytes[0];
}

} // namespace test::runtime
