/* What the parts of the preloaded library know of each other. */
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* It is ignored by default, so one that is still pending cannot kill a program after exec. */
#define SAMPLE_SIGNAL SIGURG
#define MAX_REGIONS 1024
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Holds any argument of the wrapped routines, which take only integers and pointers. */
typedef intptr_t Word;

#pragma GCC visibility push(hidden)
extern volatile int current_region;
extern THREAD_LOCAL volatile int current_routine; /* 0 outside MPI. */
const char *routine_name(int routine);
void print_traffic(FILE *file, int region);
#pragma GCC visibility pop
