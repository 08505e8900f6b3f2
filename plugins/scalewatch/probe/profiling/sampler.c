/* Samples every thread of a rank and of the processes that it starts, from a signal handler.
 *
 * A process's main thread is sampled by the wall clock. Other threads are sampled by their own
 * processor time and after they have slept, so that idle ones are never woken. A sample stands for
 * the time since the last: on the CPU, blocked, or queued while somebody else had the core.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "shared.h"

/* Nanoseconds. A sample costs up to 0.18 ms on a virtual machine. Not round, so that it keeps step
 * with no loop. */
#define INTERVAL 4507000
#define SAMPLES_PER_DOUBLING 1000
#define LONGEST_INTERVAL (32 * INTERVAL)
#define LEAST_NAP 2000000
#define LEAST_STACK 65536

#ifdef RECORDS_MEMORY
#define IS_TIMED 0
#else
#define IS_TIMED 1
void forget_blocks(void) {}
void log_live_blocks(void) {}
#endif

THREAD_LOCAL Thread *self;
volatile int current_region;
static char prefix[4096];
static pid_t owner;
static int64_t region_began;
static pthread_key_t thread_key;
static struct itimerspec remaining;

int64_t nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ll + now.tv_nsec;
}

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

/* By system calls, since the library's own are points at which a thread can be cancelled. */
static int64_t time_queued(void) {
    char line[96] = "";
    int file = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    char *second = syscall(SYS_read, file, line, sizeof line - 1) > 0 ? strchr(line, ' ') : NULL;
    syscall(SYS_close, file);
    return second ? strtoll(second, NULL, 10) : 0;
}

static Clocks read_clocks(const Clocks *last) {
    Clocks now = *last;
    struct rusage usage;
    now.busy = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    now.wall = nanoseconds(CLOCK_MONOTONIC);
    if ((now.wall - last->wall) - (now.busy - last->busy) < 20000) return now;
    getrusage(RUSAGE_THREAD, &usage);
    now.blockings = usage.ru_nvcsw;
    for (int tries = 0; tries < 3; tries++) { /* The core can be taken away between the two. */
        int64_t before = nanoseconds(CLOCK_MONOTONIC);
        now.queued = time_queued();
        now.busy = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        now.wall = nanoseconds(CLOCK_MONOTONIC);
        if (now.wall - before < 200000) break;
    }
    return now;
}

/* Adds the time since the last call to the thread's `busy`, `blocked` and `queued`. */
static void account(Thread *thread) {
    Clocks last = thread->clocks, now = thread->clocks = read_clocks(&last);
    int64_t wall = now.wall - last.wall, on = least(now.busy - last.busy, wall), off = wall - on;
    int64_t taken = now.blockings == last.blockings ? off : least(off, now.queued - last.queued);
    if (taken < 0) taken = 0;
    thread->busy += on, thread->blocked += off - taken, thread->queued += taken;
}

static void log_slice(Thread *thread, int64_t stack, int64_t start, int64_t busy, int64_t blocked) {
    int kind = blocked && thread->wait_began ? thread->wait_kind : SAMPLED;
    append(SLICE,
           NUMBERS(thread->is_main ? 0 : thread->id, current_region, stack, start,
                   thread->clocks.wall, busy, blocked, thread->queued, kind),
           NULL, 0);
    thread->busy -= busy, thread->blocked -= blocked, thread->queued = 0;
    thread->sampled_at = thread->clocks.wall;
    if (busy) thread->last_stack = stack;
}

static void log_work(Thread *thread, int64_t stack) {
    log_slice(thread, stack, thread->clocks.wall - thread->busy - thread->queued, thread->busy, 0);
}

static int is_at_system_call(const Thread *thread, const ucontext_t *context) {
#if defined(__x86_64__)
    const char *next = (const char *)context->uc_mcontext.gregs[REG_RIP];
    size_t in_page = (uintptr_t)next % 4096;
    return (in_page >= 2 && !memcmp(next - 2, "\x0f\x05", 2)) ||
           (in_page < 4095 && !memcmp(next, "\x0f\x05", 2));
#elif defined(__aarch64__)
    const uint32_t *next = (const uint32_t *)context->uc_mcontext.pc;
    return *next == 0xd4000001 || ((uintptr_t)next % 4096 && next[-1] == 0xd4000001);
#else
    return thread->blocked > thread->busy;
#endif
}

/* Each kind of time waits for a sample of its kind, or a sleep would leak into its neighbours. */
static void log_main_thread(Thread *thread, int64_t stack, const ucontext_t *context) {
    int may_block = is_at_system_call(thread, context) || current_routine;
    int was_blocked = may_block && !current_routine && thread->blocked > thread->busy / 4 &&
                      thread->busy < 2 * thread->interval;
    int64_t start = was_blocked && thread->wait_began ? thread->wait_began : thread->sampled_at;
    log_slice(thread, stack, start, was_blocked ? 0 : thread->busy, may_block ? thread->blocked : 0);
}

int has_napped_enough(Thread *thread) { return thread->napped >= LEAST_NAP; }

static void start_timer(Thread *thread, int64_t first, int64_t interval) {
    thread->interval = interval;
    timer_settime(thread->timer, 0, &(struct itimerspec){{0, interval}, {0, first}}, NULL);
}

/* A long region is sampled ever more rarely, which keeps the log short. */
static int64_t interval_at(int64_t now) {
    int64_t interval = INTERVAL;
    while (interval < LONGEST_INTERVAL && now - region_began > SAMPLES_PER_DOUBLING * interval)
        interval *= 2;
    return interval;
}

static void on_sample(int number, siginfo_t *info, void *context) {
    Thread *thread = self;
    if (!thread || !thread->has_timer || !is_logging() || (thread->is_main && !current_region)) return;
    int has_napped = thread->wait_began && has_napped_enough(thread), saved_errno = errno;
    if (info->si_code != SI_TIMER && !has_napped) return;
    account(thread);
    int64_t stack = log_stack(thread, 1), now = thread->clocks.wall;
    if (stack && thread->is_main) log_main_thread(thread, stack, context);
    else if (stack && !has_napped) log_work(thread, stack);
    else if (stack) log_slice(thread, stack, now - thread->napped, 0, thread->napped), thread->napped = 0;
    if (interval_at(now) != thread->interval) start_timer(thread, interval_at(now), interval_at(now));
    errno = saved_errno;
}

static void handle_signal(struct sigaction *previous) {
    struct sigaction action = {.sa_sigaction = on_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV);
    sigdelset(&action.sa_mask, SIGBUS);
    sigaction(SAMPLE_SIGNAL, &action, previous);
}

static void adopt(Thread *thread, int is_main) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    clockid_t clock = is_main ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
    memset(thread, 0, offsetof(Thread, escape));
    event._sigev_un._tid = thread->id = syscall(SYS_gettid);
    thread->is_main = is_main, thread->interval = INTERVAL;
    thread->clocks = read_clocks(&thread->clocks);
    thread->has_timer = IS_TIMED && !timer_create(clock, &event, &thread->timer);
    self = thread;
}

/* What a thread has done since its last sample counts as more of the same. */
static void log_rest(Thread *thread) {
    if (!thread->has_timer) return;
    thread->has_timer = 0;
    timer_delete(thread->timer);
    account(thread);
    log_work(thread, thread->last_stack);
}

static void end_thread(void *thread) {
    log_rest(thread);
    self = NULL;
    free(thread);
}

typedef struct {
    Thread thread;
    void *(*routine)(void *), *argument;
} NewThread;

static void *begin_thread(void *given) {
    NewThread *new = given;
    sigset_t samples;
    adopt(&new->thread, 0);
    pthread_setspecific(thread_key, new);
    if (new->thread.has_timer) start_timer(&new->thread, INTERVAL / 2, INTERVAL);
    sigemptyset(&samples);
    sigaddset(&samples, SAMPLE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &samples, NULL); /* Pools often start theirs with all blocked. */
    return new->routine(new->argument);
}

static void create_key(void) { pthread_key_create(&thread_key, end_thread); }

int pthread_create(pthread_t *id, const pthread_attr_t *options, void *(*routine)(void *), void *argument) {
    static __typeof__(&pthread_create) next;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t room = LEAST_STACK; /* For the signal handler. */
    if (!next) next = dlsym(RTLD_NEXT, "pthread_create");
    pthread_once(&once, create_key);
    if (options) pthread_attr_getstacksize(options, &room);
    NewThread *new = room >= LEAST_STACK ? malloc(sizeof *new) : NULL;
    if (!new) return next(id, options, routine, argument);
    new->routine = routine, new->argument = argument;
    int error = next(id, options, begin_thread, new);
    if (error) free(new);
    return error;
}

static int begin_process(void) {
    static Thread first;
    current_region = 0;
    remaining.it_value.tv_nsec = INTERVAL / 2;
    region_began = nanoseconds(CLOCK_MONOTONIC);
    Thread *thread = self ? self : &first;
    self = NULL; /* The log's own memory is not the program's. */
    forget_blocks();
    if (!open_log(prefix)) return 0;
    adopt(thread, 1);
    thread->is_reading_stack = 1;
    prepare_stacks();
    thread->is_reading_stack = 0;
    owner = getpid();
    return 1;
}

/* Counts what the main thread does next towards a region, or towards none if that is 0. */
void scalewatch_enter(int region) {
    static const struct itimerspec stopped;
    static int latest;
    Thread *thread = self;
    if (owner != getpid() || !thread || !thread->is_main || !thread->has_timer) return;
    int was = current_region;
    if (was) {
        timer_settime(thread->timer, 0, &stopped, &remaining);
        current_region = 0;
        account(thread);
    }
    if (!region || region >= MAX_REGIONS) return;
    thread->clocks = read_clocks(&thread->clocks);
    thread->sampled_at = thread->clocks.wall;
    if (region != latest && !was) { /* What is left is another case's. */
        thread->busy = thread->blocked = thread->queued = 0;
        region_began = thread->clocks.wall;
    }
    current_region = latest = region;
    start_timer(thread, remaining.it_value.tv_nsec ? remaining.it_value.tv_nsec : 1, thread->interval);
}

static void begin_child(void) {
    int saved_errno = errno;
    forget_traffic();
    if (begin_process()) scalewatch_enter(1);
    errno = saved_errno;
}

/* Gets ready to sample this process and those that it forks, into files that begin with `path`.
 * Returns 0 if that cannot be done. */
int scalewatch_prepare(const char *path) {
    snprintf(prefix, sizeof prefix, "%s", path);
    if (!begin_process()) return 0;
    handle_signal(NULL);
    pthread_atfork(NULL, NULL, begin_child);
    return 1;
}

/* Takes over the handler that faulthandler.register has just set. -1 lets go of it again. */
void scalewatch_follow_python(int descriptor) {
    struct sigaction previous;
    if (owner != getpid()) return;
    handle_signal(&previous);
    follow_python(descriptor, previous.sa_handler);
}

/* Logs what is only counted while the program runs. */
void scalewatch_finish(void) {
    if (owner != getpid()) return;
    owner = 0;
    if (self && self->is_main && current_region) log_rest(self);
    log_traffic();
    log_live_blocks();
    append(EXIT, NUMBERS(nanoseconds(CLOCK_MONOTONIC)), NULL, 0);
}

/* A program that a rank starts is sampled from start to end. */
__attribute__((constructor)) static void begin_program(void) {
    const char *path = getenv("SCALEWATCH_SAMPLES");
    if (path && scalewatch_prepare(path)) scalewatch_enter(1);
}

__attribute__((destructor)) static void end_program(void) { scalewatch_finish(); }

void _exit(int code) {
    scalewatch_finish();
    for (;;) syscall(SYS_exit_group, code);
}

void _Exit(int code) { _exit(code); }
