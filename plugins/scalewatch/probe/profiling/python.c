/* Reads Python's frames inside a signal handler.
 *
 * Python's faulthandler can do that in every version, but only into a file. So the wrapper of
 * `write` hands over what goes to that one descriptor.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "shared.h"

#define ROOM_FOR_ROUTINE 64

uintptr_t interpreter_loop;

static int descriptor = -1, handler_lock;
static void (*handler)(int);
static void (*dump_traceback)(int, void *);
static void *(*this_thread)(void);

/* Python's writable data, a copy made while the handler runs, and its flag that it is running. */
static int *data, *data_meanwhile, *is_running, has_copied;
static size_t data_count;

int keeps_python_text(int file, const void *bytes, size_t count) {
    Thread *thread = self;
    if (file != descriptor || !thread || !(thread->is_reading_stack || data_meanwhile)) return 0;
    if (data_meanwhile) {
        if (!has_copied++) memcpy(data_meanwhile, data, data_count * sizeof *data);
        return 1;
    }
    if (thread->text_written + count + ROOM_FOR_ROUTINE >= MAX_TEXT) siglongjmp(thread->escape, ENOUGH);
    memcpy(thread->text + thread->text_written, bytes, count);
    thread->text_written += count;
    if (count && thread->text[thread->text_written - 1] == '\n') {
        thread->text[thread->text_written] = 0;
        if (strstr(thread->text + thread->text_size, "/probe/rank/stopwatch.py"))
            siglongjmp(thread->escape, ENOUGH);
        thread->text_size = thread->text_written;
    }
    return 1;
}

void prepare_python(void) {
    handler_lock = 0;
    if (is_running) *is_running = 0;
}

/* Returns 0 for a thread that runs no Python. The handler serves one thread at a time. */
int begin_python_stack(void) {
    if (!interpreter_loop || !this_thread()) return 0;
    if (!dump_traceback) lock(&handler_lock);
    return 1;
}

void read_python_stack(void) {
    if (dump_traceback) dump_traceback(descriptor, this_thread());
    else handler(SAMPLE_SIGNAL);
}

void end_python_stack(void) {
    if (is_running) *is_running = 0;
    unlock(&handler_lock);
}

static int find_data(struct dl_phdr_info *module, size_t size, void *unused) {
    int has_handler = 0;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        uintptr_t start = module->dlpi_addr + part->p_vaddr;
        if (part->p_type != PT_LOAD) continue;
        has_handler |= (uintptr_t)handler - start < part->p_memsz;
        if (part->p_flags & PF_W) data = (int *)(start & ~3ul), data_count = part->p_memsz / 4;
    }
    return has_handler;
}

/* The handler does nothing while its flag is set, and a jump out of it leaves that set. The flag has
 * no name, but is the one number that is 1 only while the handler runs. */
static void find_running_flag(void) {
    int found = 0;
    if (!dl_iterate_phdr(find_data, NULL) || !(data_meanwhile = calloc(data_count, 4))) return;
    has_copied = 0;
    handler(SAMPLE_SIGNAL);
    for (size_t i = 0; i < data_count; i++)
        if (data_meanwhile[i] == 1 && data[i] == 0) is_running = found++ ? NULL : data + i;
    free(data_meanwhile);
    data_meanwhile = NULL;
}

void follow_python(int file, void (*faulthandler)(int)) {
    interpreter_loop = 0, descriptor = file, handler = faulthandler;
    if (file < 0) return;
    this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    dump_traceback = dlsym(RTLD_DEFAULT, "_Py_DumpTraceback"); /* Hidden since Python 3.13. */
    if (!dump_traceback) find_running_flag();
    if (this_thread && (dump_traceback || is_running))
        interpreter_loop = (uintptr_t)dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
}
