/* Appends records to a process's file, from any thread and from signal handlers.
 *
 * The file is mapped, so nothing is lost when the process is killed or calls exec, and it takes up
 * no descriptor that the program could close.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shared.h"

#define CAPACITY ((size_t)256 << 20) /* Sparse. */
#define CHUNK (1 << 20)
#define KEYS (1 << 19)
#define PROBES 32

typedef struct {
    uint32_t kind, size, count, length;
} Header;

static char *records;
static size_t used;
static uint64_t *keys;

int is_logging(void) { return records != NULL; }

/* Begins this process's file, and lets go of its parent's. Returns 0 if that cannot be done. */
int open_log(const char *prefix) {
    char path[4200], program[4096];
    char *inherited = records;
    records = NULL, used = 0;
    if (inherited) munmap(inherited, CAPACITY), munmap(keys, KEYS * sizeof *keys);

    long long now = nanoseconds(CLOCK_MONOTONIC); /* A process keeps its number through exec. */
    snprintf(path, sizeof path, "%s%lld.%d", prefix, now, getpid());
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644), access = PROT_READ | PROT_WRITE;
    if (file < 0) return 0;
    char *mapped = ftruncate(file, CAPACITY) ? MAP_FAILED : mmap(NULL, CAPACITY, access, MAP_SHARED, file, 0);
    close(file);
    keys = mmap(NULL, KEYS * sizeof *keys, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED || keys == MAP_FAILED) return 0;
    madvise(mapped, CAPACITY, MADV_RANDOM);
    records = mapped;
    ssize_t length = readlink("/proc/self/exe", program, sizeof program);
    append(PROCESS, NUMBERS(getpid(), getppid()), program, length > 0 ? length : 0);
    return 1;
}

void append(int kind, const int64_t *numbers, int count, const char *text, size_t length) {
    if (!records) return;
    size_t size = (sizeof(Header) + count * sizeof *numbers + length + 7) & ~(size_t)7;
    size_t at = __atomic_fetch_add(&used, size, __ATOMIC_RELAXED), end = CAPACITY - sizeof(Header);
    Header *header = (Header *)(records + at);
    if (at + size > end) {
        if (at <= end) *header = (Header){FULL, sizeof(Header), 0, 0};
        return;
    }
    /* What is written leaves the process, or the log would add to its peak memory. */
    if (at / CHUNK != (at + size) / CHUNK) madvise(records + at / CHUNK * CHUNK, CHUNK, MADV_DONTNEED);
    *header = (Header){0, size, count, length};
    memcpy(header + 1, numbers, count * sizeof *numbers);
    if (length) memcpy((int64_t *)(header + 1) + count, text, length);
    __atomic_store_n(&header->kind, kind, __ATOMIC_RELEASE); /* Only now is it whole. */
}

/* Tells whether a stack or an address has yet to be described. Describing one twice does no harm. */
int is_new_to_log(uint64_t key) {
    for (uint64_t at = key * 0x9e3779b97f4a7c15u >> 40, last = at + PROBES; at < last; at++) {
        uint64_t found = __sync_val_compare_and_swap(&keys[at % KEYS], 0, key);
        if (!found || found == key) return !found;
    }
    return 1;
}
