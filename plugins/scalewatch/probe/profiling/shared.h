/* What the parts of the preloaded library know of each other. */
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* It is ignored by default, so one that is still pending cannot kill a program after exec. */
#define SAMPLE_SIGNAL SIGURG
#define MAX_REGIONS 1024
#define MAX_TEXT 16384
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Holds any argument of the wrapped routines, which take only integers and pointers. */
typedef intptr_t Word;

#pragma GCC visibility push(hidden)
extern volatile int current_region;
extern THREAD_LOCAL volatile int current_routine; /* 0 outside MPI. */
const char *routine_name(int routine);
void print_traffic(FILE *file, int region);

/* Reading a stack is left by a jump, once enough is read or if it was half built. */
enum { ENOUGH = 1, FAULT };
extern sigjmp_buf escape;
extern THREAD_LOCAL int is_reading_stack;

extern uintptr_t interpreter_loop; /* 0 unless Python's frames can be read. */
extern char python_text[MAX_TEXT];
extern size_t python_text_size;
void follow_python(int descriptor, void (*faulthandler)(int));
void read_python_stack(void);
void end_python_stack(void);
#pragma GCC visibility pop
