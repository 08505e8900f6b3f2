/* Reads a thread's call stack, wherever a signal has interrupted it.
 *
 * The library has its own copy of libgcc's unwinder. The program's takes a lock once a JIT has
 * registered frames, and the interrupted thread may hold that lock for an exception.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <string.h>
#include <unwind.h>

#include "shared.h"

static struct sigaction on_segv, on_bus;
static int guard_lock, guarded_threads;
static THREAD_LOCAL volatile int is_in_loader;

void lock(int *flag) {
    while (__sync_lock_test_and_set(flag, 1)) sched_yield();
}

void unlock(int *flag) { __sync_lock_release(flag); }

/* Before glibc 2.35 the unwinder calls this too, and must not while the thread takes its lock. */
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    static __typeof__(&dl_iterate_phdr) next;
    if (!next) next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    int was = is_in_loader;
    is_in_loader = 1;
    int result = next(visit, data);
    is_in_loader = was;
    return result;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *has_begun) {
    int is_exact = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    *(int *)has_begun |= is_exact; /* The frames before that one are the handler's. */
    if (!*(int *)has_begun || !address) return _URC_NO_REASON;
    if (interpreter_loop && _Unwind_GetRegionStart(context) == interpreter_loop)
        return _URC_END_OF_STACK;
    self->addresses[self->frames++] = address - !is_exact;
    return self->frames < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void prepare_stacks(void) {
    int has_begun = 0;
    guard_lock = guarded_threads = 0; /* Another thread may have been reading during a fork. */
    prepare_python();
    _Unwind_Backtrace(add_frame, &has_begun); /* Its first call is not safe in a handler. */
}

/* A stack can be half built when the signal comes. That must cost a sample, not the program. */
static void on_fault(int number, siginfo_t *info, void *context) {
    if (self && self->is_reading_stack) siglongjmp(self->escape, FAULT);
    struct sigaction *own = number == SIGSEGV ? &on_segv : &on_bus;
    if (own->sa_flags & SA_SIGINFO) own->sa_sigaction(number, info, context);
    else sigaction(number, own, NULL);
}

static void swap_handler(int number, struct sigaction *own, int is_guarding) {
    struct sigaction guard = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    struct sigaction found;
    sigaction(number, is_guarding ? &guard : own, &found);
    if (found.sa_sigaction == on_fault) return;
    if (is_guarding) *own = found;
    else sigaction(number, &found, NULL); /* Another thread has set it meanwhile. */
}

static void guard(int is_guarding) {
    lock(&guard_lock);
    if (is_guarding ? !guarded_threads++ : !--guarded_threads) {
        swap_handler(SIGSEGV, &on_segv, is_guarding);
        swap_handler(SIGBUS, &on_bus, is_guarding);
    }
    unlock(&guard_lock);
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

/* dladdr takes a lock. A module's code lies between its start and its dynamic section. */
static void log_address(uintptr_t address, int is_caller) {
    struct link_map *found = NULL;
    for (struct link_map *module = _r_debug.r_map; module; module = module->l_next)
        if (module->l_addr <= address && address < (uintptr_t)module->l_ld &&
            (!found || module->l_addr > found->l_addr))
            found = module;
    if (!found) return;
    uintptr_t called = is_caller ? called_at(address) : 0, base = found->l_addr;
    append(ADDRESS, NUMBERS(address, address - base, called ? called - base : 0), found->l_name,
           strlen(found->l_name));
}

static uint64_t hashed(uint64_t hash, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) hash = (hash ^ ((unsigned char *)bytes)[i]) * 1099511628211u;
    return hash;
}

static int64_t describe(Thread *thread) {
    int64_t numbers[MAX_FRAMES + 1];
    size_t size = thread->frames * sizeof *numbers;
    uint64_t key = hashed(14695981039346656037u + current_routine, thread->addresses, size);
    numbers[0] = key = hashed(key, thread->text, thread->text_size) >> 1 | 1ull << 62;
    if (!is_new_to_log(key)) return key;
    for (int i = 0; i < thread->frames; i++)
        if (is_new_to_log(thread->addresses[i])) log_address(thread->addresses[i], i > 0);
    memcpy(numbers + 1, thread->addresses, size);
    size_t length = strlen(routine_name(current_routine)); /* It follows the last line. */
    memcpy(thread->text + thread->text_size, routine_name(current_routine), length);
    append(STACK, numbers, thread->frames + 1, thread->text, thread->text_size + length);
    return key;
}

/* Returns the number by which the log knows the thread's stack, or 0 if it cannot be read now. */
int64_t log_stack(Thread *thread, int is_in_handler) {
    if (is_in_loader || thread->is_reading_stack) return 0;
    int has_begun = !is_in_handler;
    volatile int is_whole = 1;
    volatile int64_t key = 0;
    thread->frames = thread->text_size = thread->text_written = 0;
    guard(1);
    thread->is_reading_stack = 1;
    if (!sigsetjmp(thread->escape, 0)) _Unwind_Backtrace(add_frame, &has_begun);
    if (begin_python_stack()) {
        switch (sigsetjmp(thread->escape, 0)) {
            case 0: read_python_stack(); break;
            case FAULT: is_whole = 0;
        }
        end_python_stack();
    }
    if (is_whole)
        if (!sigsetjmp(thread->escape, 0)) key = describe(thread);
    thread->is_reading_stack = 0;
    guard(0);
    return key;
}
