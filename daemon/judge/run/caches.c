#include "daemon/judge/run/caches.h"

#include <stdbool.h>
#include <stdint.h>

enum { LINE = 64 };

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

/* Unlike clflush, it doesn't wait for the line before. */
__attribute__((target("clflushopt"))) static void evict_together(char *line, const char *end) {
    for (; line < end; line += LINE)
        _mm_clflushopt(line);
}

/* Asked once, since a virtual machine takes tens of microseconds to answer. */
static bool has_clflushopt;
__attribute__((constructor)) static void look_for_clflushopt(void) {
    unsigned eax, ebx, ecx, edx;
    has_clflushopt = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ebx & bit_CLFLUSHOPT;
}

static void evict_lines(char *line, const char *end) {
    if (has_clflushopt)
        evict_together(line, end);
    else
        for (; line < end; line += LINE)
            _mm_clflush(line);
    _mm_mfence();
}
#elif defined(__aarch64__)
static void evict_lines(char *line, const char *end) {
    for (; line < end; line += LINE)
        __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
    __asm__ volatile("dsb ish" : : : "memory");
}
#else
static void evict_lines(char *line, const char *end) {
    (void)line, (void)end;
}
#endif

void kv_caches_evict(const void *memory, size_t bytes) {
    if (bytes)
        evict_lines((char *)memory - (uintptr_t)memory % LINE, (const char *)memory + bytes);
}
