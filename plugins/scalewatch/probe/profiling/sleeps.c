/* Holds samples back during the calls that a signal would cut short, even with SA_RESTART.
 *
 * The sample arrives as the call returns, with the caller's stack and the whole wait as its weight.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>

#include "shared.h"

/* Under another name in C, since the headers declare some of these with their real types. */
#define UNDISTURBED(name)                                                          \
    Word undisturbed_##name(Word, Word, Word, Word, Word, Word) __asm__(#name);    \
    Word undisturbed_##name(Word a, Word b, Word c, Word d, Word e, Word f) {      \
        static Word (*next)(Word, Word, Word, Word, Word, Word);                   \
        sigset_t samples, before;                                                  \
        if (!next) next = dlsym(RTLD_NEXT, #name);                                 \
        /* MPI polls all the time, and expects to be interrupted. */               \
        if (!current_region || current_routine) return next(a, b, c, d, e, f);     \
        sigemptyset(&samples);                                                     \
        sigaddset(&samples, SAMPLE_SIGNAL);                                        \
        pthread_sigmask(SIG_BLOCK, &samples, &before);                             \
        Word result = next(a, b, c, d, e, f);                                      \
        int saved_errno = errno;                                                   \
        pthread_sigmask(SIG_SETMASK, &before, NULL);                               \
        errno = saved_errno;                                                       \
        return result;                                                             \
    }

UNDISTURBED(sleep)
UNDISTURBED(usleep)
UNDISTURBED(nanosleep)
UNDISTURBED(clock_nanosleep)
UNDISTURBED(thrd_sleep)
UNDISTURBED(pause)
UNDISTURBED(poll)
UNDISTURBED(__poll_chk)
UNDISTURBED(ppoll)
UNDISTURBED(select)
UNDISTURBED(pselect)
UNDISTURBED(epoll_wait)
UNDISTURBED(epoll_pwait)
UNDISTURBED(sem_timedwait)
UNDISTURBED(sem_clockwait)
UNDISTURBED(semop)
UNDISTURBED(msgrcv)
UNDISTURBED(sigtimedwait)
UNDISTURBED(sigwaitinfo)
