/* Logs where memory is allocated and when it is freed, in a launch that is not timed.
 *
 * Every large block is followed. Of the small ones, one in every STRIDE bytes stands for them all.
 * Python's own pools come from mmap, so each counts for the place that needed a new one.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shared.h"

#define STRIDE (128 << 10)
#define BUCKETS (1 << 16)
#define WAYS 8
#define OVERHEAD 16 /* What the allocator adds to a block, roughly. */

static uintptr_t live[BUCKETS][WAYS];
static size_t sizes[BUCKETS][WAYS];
static int has_blocks;
static THREAD_LOCAL int is_inside;
static THREAD_LOCAL long until_sample;
static THREAD_LOCAL unsigned int seed;

/* dlsym may allocate while it looks for the allocator. */
static char early[4096] __attribute__((aligned(16)));
static size_t early_used;
static THREAD_LOCAL int is_looking;

#define NEXT(name)                                                  \
    static __typeof__(&name) next;                                  \
    if (!next && !is_looking)                                       \
        is_looking = 1, next = dlsym(RTLD_NEXT, #name), is_looking = 0

static void *early_block(size_t size) {
    size_t at = __atomic_fetch_add(&early_used, (size + 15) & ~(size_t)15, __ATOMIC_RELAXED);
    return at + size <= sizeof early ? early + at : NULL;
}

static size_t bucket_of(uintptr_t address) { return address * 0x9e3779b97f4a7c15u >> 48; }

/* Pages that were never touched are not part of the peak. */
static int64_t touched(uintptr_t address, size_t size) {
    unsigned char states[4096];
    size_t page = getpagesize(), pages = (address % page + size + page - 1) / page, found = 0;
    if (size < STRIDE) return STRIDE;
    for (size_t done = 0; done < pages; done += sizeof states) {
        size_t count = pages - done < sizeof states ? pages - done : sizeof states;
        if (mincore((void *)(address - address % page + done * page), count * page, states)) break;
        while (count--) found += states[count] & 1;
    }
    return found * page < size ? found * page : size;
}

static void *noted(void *block, size_t size) {
    if (!block || is_inside || !self || self->is_reading_stack) return block;
    if (size < STRIDE) {
        if ((until_sample -= size + OVERHEAD) > 0) return block;
        until_sample += STRIDE / 2 + rand_r(&seed) % STRIDE; /* So that it keeps step with no loop. */
    }
    int saved_errno = errno;
    size_t bucket = bucket_of((uintptr_t)block);
    is_inside = has_blocks = 1;
    for (int way = 0; way < WAYS; way++) {
        if (!__sync_bool_compare_and_swap(&live[bucket][way], 0, (uintptr_t)block)) continue;
        sizes[bucket][way] = size;
        append(BLOCK, NUMBERS((Word)block, nanoseconds(CLOCK_MONOTONIC), log_stack(self, 0), size < STRIDE ? STRIDE : size), NULL, 0);
        break;
    }
    is_inside = 0, errno = saved_errno;
    return block;
}

static void log_end(size_t bucket, int way) {
    int saved_errno = errno;
    uintptr_t address = live[bucket][way];
    append(FREED, NUMBERS(address, nanoseconds(CLOCK_MONOTONIC), touched(address, sizes[bucket][way])), NULL, 0);
    live[bucket][way] = 0, errno = saved_errno;
}

static void note_end(void *block) {
    size_t bucket = bucket_of((uintptr_t)block);
    for (int way = 0; block && way < WAYS; way++)
        if (live[bucket][way] == (uintptr_t)block) log_end(bucket, way);
}

void forget_blocks(void) {
    if (has_blocks) memset(live, 0, sizeof live);
    has_blocks = 0;
}

void log_live_blocks(void) {
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        for (int way = 0; way < WAYS; way++)
            if (live[bucket][way]) log_end(bucket, way);
}

/* An allocator may get its blocks from another of these functions, which must not count twice. */
#define ALLOCATED(call, size) ({ is_inside++; void *made = call; is_inside--; noted(made, size); })

void *malloc(size_t size) {
    NEXT(malloc);
    return next ? ALLOCATED(next(size), size) : early_block(size);
}

void *calloc(size_t count, size_t size) {
    NEXT(calloc);
    return next ? ALLOCATED(next(count, size), count * size) : early_block(count * size);
}

void *realloc(void *block, size_t size) {
    NEXT(realloc);
    note_end(block);
    return ALLOCATED(next(block, size), size);
}

void free(void *block) {
    NEXT(free);
    if (!next || (uintptr_t)block - (uintptr_t)early < sizeof early) return;
    note_end(block);
    next(block);
}

void *aligned_alloc(size_t alignment, size_t size) {
    NEXT(aligned_alloc);
    return ALLOCATED(next(alignment, size), size);
}

void *memalign(size_t alignment, size_t size) {
    NEXT(memalign);
    return ALLOCATED(next(alignment, size), size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    NEXT(posix_memalign);
    is_inside++;
    int error = next(block, alignment, size);
    is_inside--;
    if (!error) noted(*block, size);
    return error;
}

void *mmap(void *address, size_t size, int access, int flags, int file, off_t offset) {
    void *block = (void *)syscall(SYS_mmap, address, size, (long)access, (long)flags, (long)file, offset);
    int is_memory = block != MAP_FAILED && flags & MAP_ANONYMOUS && access & PROT_WRITE;
    return is_memory && size >= STRIDE ? noted(block, size) : block;
}

void *mmap64(void *address, size_t size, int access, int flags, int file, off64_t offset)
    __attribute__((alias("mmap")));

int munmap(void *block, size_t size) {
    note_end(block);
    return syscall(SYS_munmap, block, size);
}
