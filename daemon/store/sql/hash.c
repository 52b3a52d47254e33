#include "daemon/store/sql/hash.h"

#include <string.h>

XXH128_hash_t kv_hash_strings(const char *const *strings, int count) {
    XXH128_hash_t hash = {0};
    for (int i = 0; i < count; i++) {
        uint64_t earlier = hash.low64;
        hash = XXH3_128bits_withSeed(strings[i], strlen(strings[i]), hash.high64);
        hash.low64 ^= earlier;
    }
    return hash;
}
