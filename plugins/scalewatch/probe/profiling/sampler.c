/* Samples the main thread's call stack by the wall clock, from inside a signal handler.
 *
 * It is preloaded into each rank. A sample's weight is the time since the last one, split into
 * time on the CPU, time blocked, and time for which the kernel gave the core to somebody else.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "shared.h"

/* Nanoseconds. A sample costs up to 0.18 ms on a virtual machine. Not round, so that it keeps step
 * with no loop. */
#define INTERVAL 4507000
#define MAX_FRAMES 128
#define SLOTS (1 << 18)
#define ARENA (128 << 20)

typedef struct {
    int region, routine, frames, text;
    uintptr_t addresses[MAX_FRAMES];
} Stack;

typedef struct {
    double busy, blocked;
    size_t size;
    char key[]; /* The used part of a Stack, then Python's traceback. */
} Entry;

typedef struct {
    double wall, thread, process, queued;
    long blockings;
} Clocks;

volatile int current_region;
static Entry **slots;
static char *arena;
static size_t arena_used, entries;
static timer_t timer;
static struct itimerspec remaining = {{0, INTERVAL}, {0, INTERVAL / 2}};
static pid_t owner;
static int schedstat = -1;
static Clocks last;
static double busy, blocked, by_other_threads, descheduled[MAX_REGIONS];

static Stack stack;
static struct sigaction on_segv, on_bus;
sigjmp_buf escape;
THREAD_LOCAL int is_reading_stack;

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static double seconds_queued(void) {
    char line[96] = "";
    char *second = pread(schedstat, line, sizeof line - 1, 0) > 0 ? strchr(line, ' ') : NULL;
    return second ? strtoull(second, NULL, 10) * 1e-9 : 0;
}

static Clocks read_clocks(void) {
    Clocks now;
    struct rusage usage;
    now.thread = seconds(CLOCK_THREAD_CPUTIME_ID);
    now.process = seconds(CLOCK_PROCESS_CPUTIME_ID);
    getrusage(RUSAGE_THREAD, &usage);
    now.blockings = usage.ru_nvcsw;
    for (int tries = 0; tries < 3; tries++) { /* The core can be taken away between the two. */
        double before = seconds(CLOCK_MONOTONIC);
        now.queued = seconds_queued();
        now.wall = seconds(CLOCK_MONOTONIC);
        if (now.wall - before < 1e-4) break;
    }
    return now;
}

static double least(double a, double b) { return a < b ? a : b; }

/* Adds the time since the last call to `busy`, `blocked` and `descheduled`. */
static void account(void) {
    Clocks now = read_clocks();
    double wall = now.wall - last.wall, on = least(now.thread - last.thread, wall), off = wall - on;
    double taken = now.blockings == last.blockings ? off : least(off, now.queued - last.queued);
    /* Waiting for the process's own threads is computing. Their clocks advance in ticks. */
    by_other_threads += (now.process - last.process) - (now.thread - last.thread);
    double covered = by_other_threads > 0 ? least(off - taken, by_other_threads) : 0;
    by_other_threads = least(by_other_threads - covered, 0.01);
    busy += on + covered;
    blocked += off - taken - covered;
    descheduled[current_region] += taken;
    last = now;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *interrupted) {
    int is_exact = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    *(int *)interrupted |= is_exact; /* The frames before that one are the handler's. */
    if (!*(int *)interrupted || !address) return _URC_NO_REASON;
    if (interpreter_loop && _Unwind_GetRegionStart(context) == interpreter_loop)
        return _URC_END_OF_STACK;
    stack.addresses[stack.frames++] = address - !is_exact;
    return stack.frames < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* A stack can be half built when the signal comes. That must cost a sample, not the program. */
static void on_fault(int number) {
    if (is_reading_stack) siglongjmp(escape, FAULT);
    sigaction(number, number == SIGSEGV ? &on_segv : &on_bus, NULL);
}

static int read_stack(void) {
    struct sigaction guard = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
    int interrupted = 0;
    volatile int is_whole = 1;
    stack.region = current_region, stack.routine = current_routine;
    stack.frames = python_text_size = 0;
    sigaction(SIGSEGV, &guard, &on_segv);
    sigaction(SIGBUS, &guard, &on_bus);
    is_reading_stack = 1;
    if (!sigsetjmp(escape, 0)) _Unwind_Backtrace(add_frame, &interrupted);
    if (interpreter_loop) {
        switch (sigsetjmp(escape, 0)) {
            case 0: read_python_stack(); break;
            case FAULT: is_whole = 0;
        }
        end_python_stack();
    }
    is_reading_stack = 0;
    stack.text = python_text_size;
    sigaction(SIGSEGV, &on_segv, NULL);
    sigaction(SIGBUS, &on_bus, NULL);
    return is_whole;
}

static Entry *entry_of_stack(void) {
    size_t native = offsetof(Stack, addresses) + stack.frames * sizeof(uintptr_t);
    size_t size = native + stack.text, room = (sizeof(Entry) + size + 15) & ~(size_t)15;
    if (arena_used + room > ARENA) return NULL;
    Entry *draft = (Entry *)(arena + arena_used);
    memcpy(draft->key, &stack, native);
    memcpy(draft->key + native, python_text, stack.text);
    uint64_t hash = 14695981039346656037u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ (unsigned char)draft->key[i]) * 1099511628211u;
    for (hash %= SLOTS; slots[hash]; hash = (hash + 1) % SLOTS)
        if (slots[hash]->size == size && !memcmp(slots[hash]->key, draft->key, size))
            return slots[hash];
    if (entries > SLOTS / 4 * 3) return NULL;
    draft->busy = draft->blocked = 0;
    draft->size = size, arena_used += room, entries++;
    return slots[hash] = draft;
}

static int is_at_system_call(const ucontext_t *context) {
#if defined(__x86_64__)
    const char *next = (const char *)context->uc_mcontext.gregs[REG_RIP];
    size_t in_page = (uintptr_t)next % 4096;
    return (in_page >= 2 && !memcmp(next - 2, "\x0f\x05", 2)) ||
           (in_page < 4095 && !memcmp(next, "\x0f\x05", 2));
#elif defined(__aarch64__)
    const uint32_t *next = (const uint32_t *)context->uc_mcontext.pc;
    return *next == 0xd4000001 || ((uintptr_t)next % 4096 && next[-1] == 0xd4000001);
#else
    return blocked > busy;
#endif
}

static void on_sample(int number, siginfo_t *info, void *context) {
    if (!current_region || info->si_code != SI_TIMER) return;
    int saved_errno = errno;
    account();
    Entry *entry = read_stack() ? entry_of_stack() : NULL;
    /* Each kind of time waits for a sample of its kind, or a sleep would leak into its neighbours. */
    int may_block = is_at_system_call(context) || stack.routine;
    int was_blocked = may_block && !stack.routine && blocked > busy / 4 && busy < 2e-9 * INTERVAL;
    if (entry && !was_blocked) entry->busy += busy, busy = 0;
    if (entry && may_block) entry->blocked += blocked, blocked = 0;
    errno = saved_errno;
}

static void handle_signal(struct sigaction *previous) {
    struct sigaction action = {.sa_sigaction = on_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV);
    sigdelset(&action.sa_mask, SIGBUS);
    sigaction(SAMPLE_SIGNAL, &action, previous);
}

/* Gets ready to sample the calling thread. Returns 0 if that cannot be done. */
int scalewatch_prepare(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, interrupted = 0;
    event._sigev_un._tid = syscall(SYS_gettid);
    slots = mmap(NULL, SLOTS * sizeof *slots + ARENA, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (slots == MAP_FAILED || timer_create(CLOCK_MONOTONIC, &event, &timer)) return 0;
    arena = (char *)(slots + SLOTS);
    schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    _Unwind_Backtrace(add_frame, &interrupted); /* Its first call is not safe in a handler. */
    handle_signal(NULL);
    owner = getpid();
    return 1;
}

/* Takes over the handler that faulthandler.register has just set. -1 lets go of it again. */
void scalewatch_follow_python(int descriptor) {
    struct sigaction previous;
    if (owner != getpid()) return;
    handle_signal(&previous);
    follow_python(descriptor, previous.sa_handler);
}

/* Counts what follows towards a region, or towards none if that is 0. */
void scalewatch_enter(int region) {
    static const struct itimerspec stopped;
    if (owner != getpid()) return;
    int was = current_region;
    if (was) {
        timer_settime(timer, 0, &stopped, &remaining);
        if (!remaining.it_value.tv_nsec) remaining.it_value.tv_nsec = 1;
        remaining.it_interval.tv_nsec = INTERVAL;
        account();
    }
    static int latest;
    if (region && region != latest && !was) busy = blocked = 0; /* Left by another case. */
    if (region) latest = region;
    current_region = region < MAX_REGIONS ? region : 0;
    if (current_region) {
        last = read_clocks();
        timer_settime(timer, 0, &remaining, NULL);
    }
}

/* Finds the function that a frame has called, which a tail call takes off the stack. */
static uintptr_t called_at(uintptr_t address) {
#if defined(__x86_64__)
    int32_t distance;
    if (address % 4096 < 4 || *(unsigned char *)(address - 4) != 0xe8) return 0;
    memcpy(&distance, (void *)(address - 3), sizeof distance);
    return address + 1 + distance;
#elif defined(__aarch64__)
    uint32_t *call = (uint32_t *)(address & ~(uintptr_t)3);
    return *call >> 26 == 0x25 ? (uintptr_t)(call + ((int32_t)(*call << 6) >> 6)) : 0;
#else
    return 0;
#endif
}

static void print_address(FILE *file, uintptr_t address, int is_caller) {
    /* dladdr searches all of a library's symbols each time. */
    static struct { uintptr_t address; Dl_info symbol; struct link_map *module; } known[8191], *it;
    it = &known[address % 8191];
    if (it->address != address &&
        !dladdr1((void *)address, &it->symbol, (void **)&it->module, RTLD_DL_LINKMAP))
        it->module = NULL;
    it->address = address;
    if (!it->module) return;
    uintptr_t called = is_caller ? called_at(address) : 0, base = it->module->l_addr;
    fprintf(file, "native\t%lx\t%lx\t%s\t%s\n", (unsigned long)(address - base),
            (unsigned long)(called ? called - base : 0),
            it->symbol.dli_sname ? it->symbol.dli_sname : "", it->module->l_name);
}

/* Writes all that was sampled so far, in the format that raw_samples.py reads. */
void scalewatch_write(const char *path) {
    char program[4096] = "";
    FILE *file = owner == getpid() ? fopen(path, "w") : NULL;
    if (!file) return;
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) program[0] = 0;
    fprintf(file, "process\t%d\t%d\t%s\n", getpid(), getppid(), program);
    for (int region = 1; region < MAX_REGIONS; region++) {
        if (descheduled[region] > 0)
            fprintf(file, "descheduled\t%d\t%lld\n", region, (long long)(descheduled[region] * 1e9));
        print_traffic(file, region);
    }
    for (size_t at = 0; at < arena_used;) {
        Entry *entry = (Entry *)(arena + at);
        Stack *seen = (Stack *)entry->key;
        /* Whole numbers, since the program may have set a locale with a decimal comma. */
        fprintf(file, "sample\t%d\t%lld\t%lld\t%s\n", seen->region, (long long)(entry->busy * 1e9),
                (long long)(entry->blocked * 1e9), routine_name(seen->routine));
        for (int i = 0; i < seen->frames; i++) print_address(file, seen->addresses[i], i > 0);
        fwrite(entry->key + entry->size - seen->text, 1, seen->text, file);
        at += (sizeof(Entry) + entry->size + 15) & ~(size_t)15;
    }
    fclose(file);
}

/* A command is sampled from start to end, in each of its processes. */
static char command_file[4200];

__attribute__((constructor)) static void begin_command(void) {
    const char *prefix = getenv("SCALEWATCH_SAMPLES");
    if (!prefix || !scalewatch_prepare()) return;
    snprintf(command_file, sizeof command_file, "%s%d", prefix, getpid());
    scalewatch_enter(1);
}

__attribute__((destructor)) static void end_command(void) {
    if (!command_file[0]) return;
    scalewatch_enter(0);
    scalewatch_write(command_file);
}
