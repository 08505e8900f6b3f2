/* A stand-in for NVIDIA's driver with two devices, whose kernels only let time pass. */
#include <unistd.h>

static int queued[2], references[2];
static __thread int *current;

void launch(int device, int microseconds) {
    references[device] = 1;
    queued[device] += microseconds;
}
int users(int device) { return references[device]; }

int cuCtxGetCurrent(int **context) { *context = current; return 0; }
int cuCtxSetCurrent(int *context) { current = context; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDevicePrimaryCtxRelease(int device) { references[device]--; return 0; }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    *active = references[device] > 0;
    return 0;
}

int cuDevicePrimaryCtxRetain(int **context, int device) {
    references[device]++;
    *context = &queued[device];
    return 0;
}

int cuCtxSynchronize(void) {
    if (!current) return 201;
    usleep(*current);
    *current = 0;
    return 0;
}
