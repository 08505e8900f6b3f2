/* Holds samples back during the calls that a signal would cut short, even with SA_RESTART.
 *
 * The sample arrives as the call returns, with the caller's stack and the whole wait as its weight.
 * That also tells just when a wait ended, so the waits for threads and children are here too.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

#include "shared.h"

/* unistd.h and sys/socket.h would declare the wrapped names too. */
long syscall(long number, ...);
#include <asm/socket.h>

#define SIX Word a, Word b, Word c, Word d, Word e, Word f
#define WHOLE_WRITE 4096 /* A signal can make a longer one to a pipe stop halfway. */

typedef Word (*Call)(SIX);
enum { WAITS, SLEEPS, POLLS, TRIES }; /* The last two return 0 and -1 when their time is up. */

static int has_timed_socket;

static void note_wait(Thread *thread, int manner, int result, int64_t began) {
    thread->wait_began = began;
    thread->wait_kind = manner == SLEEPS ? SLEPT : WAITED;
    int ran_out = manner == SLEEPS || (manner == POLLS && !result) || (manner == TRIES && result);
    if (thread->is_main || !ran_out) return;
    thread->napped += nanoseconds(CLOCK_MONOTONIC) - began;
    if (has_napped_enough(thread)) syscall(SYS_tgkill, syscall(SYS_getpid), thread->id, SAMPLE_SIGNAL);
}

/* `mask_at` is the place of an argument that is the signal mask for the wait, or else -1. */
static Word undisturbed(Call next, int manner, int mask_at, Word *a) {
    Thread *thread = self;
    sigset_t samples, before, own;
    /* MPI polls all the time, and expects to be interrupted. */
    if (!thread || !thread->has_timer || (thread->is_main && !current_region) || current_routine)
        return next(a[0], a[1], a[2], a[3], a[4], a[5]);
    if (mask_at >= 0 && a[mask_at]) {
        own = *(sigset_t *)a[mask_at];
        sigaddset(&own, SAMPLE_SIGNAL);
        a[mask_at] = (Word)&own;
    }
    sigemptyset(&samples);
    sigaddset(&samples, SAMPLE_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &samples, &before);
    int64_t began = nanoseconds(CLOCK_MONOTONIC);
    Word result = next(a[0], a[1], a[2], a[3], a[4], a[5]);
    int saved_errno = errno;
    if (!sigismember(&before, SAMPLE_SIGNAL)) {
        note_wait(thread, manner, result, began);
        pthread_sigmask(SIG_UNBLOCK, &samples, NULL);
        thread->wait_began = 0;
    }
    errno = saved_errno;
    return result;
}

/* Under another name in C, since the headers declare some of these with their real types. */
#define WRAPPER(name, ...)                           \
    Word undisturbed_##name(SIX) __asm__(#name);     \
    Word undisturbed_##name(SIX) {                   \
        static Call next;                            \
        if (!next) next = dlsym(RTLD_NEXT, #name);   \
        if (!next) return errno = ENOSYS, -1;        \
        Word all[] = {a, b, c, d, e, f};             \
        __VA_ARGS__;                                 \
    }
#define MASKED(name, manner, mask_at) WRAPPER(name, return undisturbed(next, manner, mask_at, all))
#define UNDISTURBED(name, manner) MASKED(name, manner, -1)
#define ONLY_IF(condition) return condition ? undisturbed(next, WAITS, -1, all) : next(a, b, c, d, e, f)

UNDISTURBED(sleep, SLEEPS)
UNDISTURBED(usleep, SLEEPS)
UNDISTURBED(nanosleep, SLEEPS)
UNDISTURBED(clock_nanosleep, SLEEPS)
UNDISTURBED(thrd_sleep, SLEEPS)
UNDISTURBED(pause, WAITS)
MASKED(sigsuspend, WAITS, 0)
UNDISTURBED(sigtimedwait, TRIES)
UNDISTURBED(sigwaitinfo, WAITS)

UNDISTURBED(poll, b ? POLLS : SLEEPS)
UNDISTURBED(__poll_chk, POLLS)
UNDISTURBED(select, (int)a ? POLLS : SLEEPS)
UNDISTURBED(epoll_wait, POLLS)
MASKED(ppoll, POLLS, 3)
MASKED(__ppoll_chk, POLLS, 3)
MASKED(pselect, POLLS, 5)
MASKED(epoll_pwait, POLLS, 4)
MASKED(epoll_pwait2, POLLS, 4)

UNDISTURBED(sem_wait, WAITS)
UNDISTURBED(sem_timedwait, TRIES)
UNDISTURBED(sem_clockwait, TRIES)
UNDISTURBED(semop, WAITS)
UNDISTURBED(semtimedop, TRIES)
UNDISTURBED(msgrcv, WAITS)
UNDISTURBED(msgsnd, WAITS)
UNDISTURBED(pthread_join, WAITS)
UNDISTURBED(waitpid, WAITS)
UNDISTURBED(wait4, WAITS)
UNDISTURBED(waitid, WAITS)

/* On a socket with a time limit, none of these is restarted. */
UNDISTURBED(accept, WAITS)
UNDISTURBED(accept4, WAITS)
UNDISTURBED(connect, WAITS)
UNDISTURBED(recv, WAITS)
UNDISTURBED(__recv_chk, WAITS)
UNDISTURBED(recvfrom, WAITS)
UNDISTURBED(recvmsg, WAITS)
UNDISTURBED(recvmmsg, WAITS)
UNDISTURBED(send, WAITS)
UNDISTURBED(sendto, WAITS)
UNDISTURBED(sendmsg, WAITS)
UNDISTURBED(sendmmsg, WAITS)
UNDISTURBED(sendfile, WAITS)
UNDISTURBED(sendfile64, WAITS)
UNDISTURBED(writev, WAITS)
WRAPPER(read, ONLY_IF(has_timed_socket))
WRAPPER(__read_chk, ONLY_IF(has_timed_socket))
WRAPPER(readv, ONLY_IF(has_timed_socket))
WRAPPER(write, if (keeps_python_text(a, (void *)b, c)) return c; ONLY_IF(has_timed_socket || c > WHOLE_WRITE))
WRAPPER(setsockopt, has_timed_socket |= (int)b == SOL_SOCKET && ((int)c == SO_RCVTIMEO || (int)c == SO_SNDTIMEO); ONLY_IF(0))
