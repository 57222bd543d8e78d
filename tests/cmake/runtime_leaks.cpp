// Hides from LeakSanitizer what LLVM leaks while it registers images, at constructor priority 101.
// Suppressing all of libomptarget would hide leaked device memory too.
#include <sanitizer/lsan_interface.h>

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wprio-ctor-dtor"

namespace {
[[gnu::constructor(100)]] void before_images() { __lsan_disable(); }
[[gnu::constructor(102)]] void after_images() { __lsan_enable(); }
} // namespace

// LLVM also leaks a few teams, once for each thread. With stacks cut to the allocator's caller,
// this hides only what libomp allocates itself.
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
extern "C" const char* __asan_default_options() { return "malloc_context_size=2"; }
extern "C" const char* __lsan_default_suppressions() { return "leak:libomp.so"; }
