/* What the parts of the preloaded library know of each other. */
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* It is ignored by default, so one that is still pending cannot kill a program after exec. */
#define SAMPLE_SIGNAL SIGURG
#define MAX_REGIONS 1024
#define MAX_FRAMES 128
#define MAX_TEXT 16384
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Holds any argument of the wrapped routines, which take only integers and pointers. */
typedef intptr_t Word;

/* raw_samples.py has the same numbers. */
enum { PROCESS = 1, ADDRESS, STACK, SLICE, TRAFFIC, BLOCK, FREED, EXIT, FULL };
enum { SAMPLED, WAITED, SLEPT };

/* All times are nanoseconds. */
typedef struct {
    int64_t wall, busy, queued;
    long blockings;
} Clocks;

typedef struct {
    int id, is_main, has_timer;
    timer_t timer;
    int64_t interval, sampled_at, last_stack;
    Clocks clocks;
    int64_t busy, blocked, queued; /* What no sample has taken yet. */
    int64_t wait_began, napped;    /* Of the call that has just returned, and of recent sleeps. */
    int wait_kind;

    int is_reading_stack;
    sigjmp_buf escape; /* Reading is left by a jump, once enough is read or if it was half built. */
    int frames;
    int64_t addresses[MAX_FRAMES];
    size_t text_size, text_written;
    char text[MAX_TEXT]; /* Python's traceback. */
} Thread;
enum { ENOUGH = 1, FAULT };

#pragma GCC visibility push(hidden)
extern THREAD_LOCAL Thread *self;
extern volatile int current_region;
int64_t nanoseconds(clockid_t clock);
int has_napped_enough(Thread *thread);

int open_log(const char *prefix);
int is_logging(void);
int is_new_to_log(uint64_t key);
void append(int kind, const int64_t *numbers, int count, const char *text, size_t length);
#define NUMBERS(...) (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / 8

void prepare_stacks(void);
int64_t log_stack(Thread *thread, int is_in_handler);
void lock(int *flag);
void unlock(int *flag);

extern THREAD_LOCAL volatile int current_routine; /* 0 outside MPI. */
const char *routine_name(int routine);
void log_traffic(void);
void forget_traffic(void);

extern uintptr_t interpreter_loop; /* 0 unless Python's frames can be read. */
void follow_python(int descriptor, void (*faulthandler)(int));
void prepare_python(void);
int begin_python_stack(void);
void read_python_stack(void);
void end_python_stack(void);
int keeps_python_text(int file, const void *bytes, size_t count);

/* allocations.c has these, and is only in the library that records memory. */
void forget_blocks(void);
void log_live_blocks(void);
#pragma GCC visibility pop
