/* Notes which MPI routine a thread is in, and counts each routine's calls and bytes.
 *
 * It includes no mpi.h and passes the arguments on as they came, so one build fits whichever MPI
 * the program loads. The PMPI_ names are wrapped too, because the Fortran bindings call those.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared.h"

/* How a routine's bytes follow from its arguments `a`. Receives count at their sender. */
#define NOTHING 0
#define UNCOUNTED -1
#define OF(count, type) bytes_of(is_large ? a[count] : (int)a[count], a[type])
#define TO(peer, count, type) ((int)a[peer] < 0 ? 0 : OF(count, type)) /* As for MPI_PROC_NULL. */
#define ROOTED(buffer, count, type, root) \
    (is_in_place(a[buffer]) || (int)a[root] < 0 ? 0 : OF(count, type))
#define SUM(counts, type, comm) bytes_of(sum_of(a[counts], a[comm], is_large), a[type])

#define BOTH(X, blocking, immediate, bytes) X(blocking, bytes) X(immediate, bytes)

/* These also have a large-count form, NAME_c, which is the one that mpi4py calls. */
#define WITH_COUNTS(X)                                                                  \
    BOTH(X, Send, Isend, TO(3, 1, 2)) BOTH(X, Ssend, Issend, TO(3, 1, 2))               \
    BOTH(X, Bsend, Ibsend, TO(3, 1, 2)) BOTH(X, Rsend, Irsend, TO(3, 1, 2))             \
    BOTH(X, Recv, Irecv, NOTHING) BOTH(X, Mrecv, Imrecv, NOTHING)                       \
    X(Sendrecv, TO(3, 1, 2)) X(Sendrecv_replace, TO(3, 1, 2))                           \
    BOTH(X, Bcast, Ibcast, TO(3, 1, 2))                                                 \
    BOTH(X, Reduce, Ireduce, TO(5, 2, 3))                                               \
    BOTH(X, Allreduce, Iallreduce, OF(2, 3))                                            \
    BOTH(X, Scan, Iscan, OF(2, 3)) BOTH(X, Exscan, Iexscan, OF(2, 3))                   \
    BOTH(X, Reduce_scatter_block, Ireduce_scatter_block, OF(2, 3))                      \
    BOTH(X, Reduce_scatter, Ireduce_scatter, SUM(2, 3, 5))                              \
    BOTH(X, Gather, Igather, ROOTED(0, 1, 2, 6))                                        \
    BOTH(X, Gatherv, Igatherv, ROOTED(0, 1, 2, 7))                                      \
    BOTH(X, Scatter, Iscatter, ROOTED(3, 4, 5, 6))                                      \
    BOTH(X, Scatterv, Iscatterv, ROOTED(4, 5, 6, 7))                                    \
    BOTH(X, Allgather, Iallgather, OF(4, 5) * peers_in(a[6]))                           \
    BOTH(X, Allgatherv, Iallgatherv, SUM(4, 6, 7))                                      \
    BOTH(X, Alltoall, Ialltoall, OF(4, 5) * peers_in(a[6]))                             \
    BOTH(X, Alltoallv, Ialltoallv, SUM(5, 7, 8))                                        \
    BOTH(X, Alltoallw, Ialltoallw, UNCOUNTED)                                           \
    BOTH(X, Neighbor_allgather, Ineighbor_allgather, UNCOUNTED)                         \
    BOTH(X, Neighbor_allgatherv, Ineighbor_allgatherv, UNCOUNTED)                       \
    BOTH(X, Neighbor_alltoall, Ineighbor_alltoall, UNCOUNTED)                           \
    BOTH(X, Neighbor_alltoallv, Ineighbor_alltoallv, UNCOUNTED)                         \
    BOTH(X, Neighbor_alltoallw, Ineighbor_alltoallw, UNCOUNTED)                         \
    BOTH(X, Put, Rput, TO(3, 1, 2)) BOTH(X, Get, Rget, TO(3, 1, 2))                     \
    BOTH(X, Accumulate, Raccumulate, TO(3, 1, 2)) X(Get_accumulate, TO(6, 4, 5))        \
    X(Pack, NOTHING) X(Unpack, NOTHING)                                                 \
    BOTH(X, File_read, File_write, OF(2, 3))                                            \
    BOTH(X, File_read_all, File_write_all, OF(2, 3))                                    \
    BOTH(X, File_read_at, File_write_at, OF(3, 4))                                      \
    BOTH(X, File_read_at_all, File_write_at_all, OF(3, 4))

#define WITHOUT_COUNTS(X)                                                               \
    BOTH(X, Barrier, Ibarrier, NOTHING) BOTH(X, Start, Startall, UNCOUNTED)             \
    BOTH(X, Wait, Test, NOTHING) BOTH(X, Waitall, Testall, NOTHING)                     \
    BOTH(X, Waitany, Testany, NOTHING) BOTH(X, Waitsome, Testsome, NOTHING)             \
    BOTH(X, Probe, Iprobe, NOTHING) BOTH(X, Mprobe, Improbe, NOTHING)                   \
    X(Init, NOTHING) X(Init_thread, NOTHING) X(Finalize, NOTHING)                       \
    X(Comm_dup, NOTHING) X(Comm_split, NOTHING) X(Comm_split_type, NOTHING)             \
    X(Comm_create, NOTHING) X(Comm_free, NOTHING) X(Cart_create, NOTHING)               \
    X(Win_create, NOTHING) X(Win_allocate, NOTHING) X(Win_free, NOTHING)                \
    X(Win_fence, NOTHING) X(Win_lock, NOTHING) X(Win_unlock, NOTHING)                   \
    X(Win_lock_all, NOTHING) X(Win_unlock_all, NOTHING) X(Win_flush, NOTHING)           \
    X(Win_flush_all, NOTHING) X(Win_start, NOTHING) X(Win_complete, NOTHING)            \
    X(Win_wait, NOTHING) X(Fetch_and_op, NOTHING) X(Compare_and_swap, NOTHING)          \
    X(File_open, NOTHING) X(File_close, NOTHING) X(File_sync, NOTHING)

#define NUMBER(name, bytes) ROUTINE_##name,
#define NAME(name, bytes) "MPI_" #name,
enum { OUTSIDE, WITH_COUNTS(NUMBER) WITHOUT_COUNTS(NUMBER) ROUTINES };
static const char *const names[] = {"", WITH_COUNTS(NAME) WITHOUT_COUNTS(NAME)};

THREAD_LOCAL volatile int current_routine;
static struct { long long calls, bytes; } traffic[MAX_REGIONS][ROUTINES];
static int last_region;

const char *routine_name(int routine) { return names[routine]; }

void log_traffic(void) {
    for (int region = 1; region <= last_region; region++)
        for (int routine = 1; routine < ROUTINES; routine++)
            if (traffic[region][routine].calls)
                append(TRAFFIC, NUMBERS(region, traffic[region][routine].calls, traffic[region][routine].bytes),
                       names[routine], strlen(names[routine]));
}

void forget_traffic(void) { memset(traffic, 0, (last_region + 1) * sizeof *traffic); }

/* Finds the real routine, also in a library that Python has loaded privately. */
static void *real(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    struct link_map *module = NULL;
    Dl_info own, other;
    dladdr((void *)real, &own);
    if (!found) dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &module);
    for (; module && !found; module = module->l_next) {
        void *handle = *module->l_name ? dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        found = handle ? dlsym(handle, name) : NULL;
        if (found && dladdr(found, &other) && other.dli_fbase == own.dli_fbase) found = NULL;
    }
    if (found) return found;
    if (name[0] == 'P') return real(name + 1); /* Serial stand-ins for MPI lack these names. */
    fprintf(stderr, "scalewatch: the profiler found no %s to pass the call on to\n", name);
    abort();
}

#define ASK(name, handle, answer)                       \
    do {                                                \
        static int (*ask)(Word, void *);                \
        if (!ask) ask = real(name);                     \
        ask(handle, answer);                            \
    } while (0)

static long long bytes_of(long long count, Word type) {
    int size = 0;
    if (count > 0) ASK("MPI_Type_size", type, &size); /* With no elements, it may be invalid. */
    return size > 0 ? count * size : 0;
}

static int peers_in(Word comm) {
    int is_between_groups = 0, size = 0;
    ASK("MPI_Comm_test_inter", comm, &is_between_groups);
    if (!is_between_groups) ASK("MPI_Comm_size", comm, &size);
    return size;
}

static long long sum_of(Word counts, Word comm, int is_large) {
    long long sum = 0;
    for (int peer = peers_in(comm); peer--;)
        sum += is_large ? ((int64_t *)counts)[peer] : ((int *)counts)[peer];
    return sum;
}

/* MPI_IN_PLACE is -1 in MPICH, and 1 in Open MPI and in the standard's own binary interface. */
static int is_in_place(Word buffer) { return buffer == -1 || buffer == 1; }

#define BYTES(name, bytes) case ROUTINE_##name: return bytes;

static long long bytes_in_call(int routine, const Word *a, int is_large) {
    switch (routine) { WITH_COUNTS(BYTES) WITHOUT_COUNTS(BYTES) }
    return 0;
}

#define TWELVE(x) x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7), x(8), x(9), x(10), x(11)
#define PARAMETER(n) Word a##n
#define ARGUMENT(n) a##n
#define ELEMENT(n) a[n]

__attribute__((noinline)) static int pass_on(const char *name, int routine, int is_large, Word *a) {
    static int (*reals[ROUTINES][2])(TWELVE(PARAMETER));
    if (!reals[routine][is_large]) reals[routine][is_large] = real(name);
    int region = current_region, outer = current_routine;
    if (!outer) current_routine = routine;
    int error = reals[routine][is_large](TWELVE(ELEMENT));
    if (region && !outer) {
        if (region > last_region) last_region = region;
        long long bytes = error ? 0 : bytes_in_call(routine, a, is_large);
        __atomic_fetch_add(&traffic[region][routine].calls, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&traffic[region][routine].bytes, bytes, __ATOMIC_RELAXED);
    }
    current_routine = outer;
    return error;
}

#define WRAPPER(symbol, routine, is_large)                                   \
    int symbol(TWELVE(PARAMETER)) {                                          \
        return pass_on("P" #symbol, routine, is_large, (Word[]){TWELVE(ARGUMENT)}); \
    }                                                                        \
    int P##symbol(TWELVE(PARAMETER)) __attribute__((alias(#symbol)));
#define PLAIN(name, bytes) WRAPPER(MPI_##name, ROUTINE_##name, 0)
#define LARGE(name, bytes) WRAPPER(MPI_##name##_c, ROUTINE_##name, 1)

WITH_COUNTS(PLAIN)
WITHOUT_COUNTS(PLAIN)
#ifndef WITHOUT_LARGE_COUNTS
WITH_COUNTS(LARGE)
#endif
