/* A stand-in for libnvidia-ml.so.1, so that tests drive the real pynvml without a GPU.
 *
 * Each GPU draws 250 W. Its counter moves every 100 ms, as a real one does. The folder
 * $FAKE_NVML holds the state that all processes share, a number per file:
 *
 *   gpus, slices    how many GPUs, and how many MIG slices on each
 *   FUNCTION        makes that function return this error code
 *   deaf            setters succeed and do nothing
 *   clockN, limitN  what GPU N is set to
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef long handle; /* 1 + GPU + 100 * (1 + slice) */
#define GPU(h) ((int)((h) % 100 - 1))
#define SLICE(h) ((int)((h) / 100 - 1))
#define CHECKED if (get(__func__, -1, 0)) return get(__func__, -1, 0)
enum { NOT_SUPPORTED = 3, NOT_FOUND = 6 };

static char *path(char *buffer, const char *name, int gpu) {
    snprintf(buffer, 4096, gpu < 0 ? "%s/%s" : "%s/%s%d", getenv("FAKE_NVML"), name, gpu);
    return buffer;
}

static int get(const char *name, int gpu, int value) {
    char buffer[4096];
    FILE *file = fopen(path(buffer, name, gpu), "r");
    if (file) {
        (void)!fscanf(file, "%d", &value);
        fclose(file);
    }
    return value;
}

static int set(const char *name, int gpu, int value) {
    char buffer[4096];
    if (get("deaf", -1, 0)) return 0;
    FILE *file = fopen(path(buffer, name, gpu), "w");
    fprintf(file, "%d", value);
    return fclose(file);
}

int nvmlInitWithFlags(unsigned flags) { CHECKED; return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "550.54"); return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = get("gpus", -1, 1); return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *h) { *h = index + 1; return 0; }

int nvmlDeviceGetUUID(handle h, char *text, unsigned size) {
    snprintf(text, size, SLICE(h) < 0 ? "GPU-a%d" : "MIG-a%d-%d", GPU(h), SLICE(h));
    return 0;
}

int nvmlDeviceGetName(handle h, char *text, unsigned size) {
    snprintf(text, size, "NVIDIA A100%s", SLICE(h) < 0 ? "" : " MIG 1g.5gb");
    return 0;
}

int nvmlDeviceGetTotalEnergyConsumption(handle h, unsigned long long *millijoules) {
    CHECKED;
    if (SLICE(h) >= 0) return NOT_SUPPORTED;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = (now.tv_sec * 10ULL + now.tv_nsec / 100000000) * 25000;
    return 0;
}

int nvmlDeviceGetPowerUsage(handle h, unsigned *milliwatts) { CHECKED; *milliwatts = 250000; return 0; }

int nvmlDeviceGetMemoryInfo(handle h, unsigned long long total_free_used[3]) {
    total_free_used[2] = 1000000;
    return 0;
}

int nvmlDeviceGetClockInfo(handle h, int kind, unsigned *mhz) {
    *mhz = get("clock", GPU(h), 1410);
    return SLICE(h) < 0 ? 0 : NOT_SUPPORTED;
}

int nvmlDeviceSetGpuLockedClocks(handle h, unsigned low, unsigned high) { CHECKED; return set("clock", GPU(h), high); }
int nvmlDeviceResetGpuLockedClocks(handle h) { CHECKED; return set("clock", GPU(h), 1410); }
int nvmlDeviceGetPowerManagementLimit(handle h, unsigned *milliwatts) { *milliwatts = get("limit", GPU(h), 400000); return 0; }
int nvmlDeviceSetPowerManagementLimit(handle h, unsigned milliwatts) { CHECKED; return set("limit", GPU(h), milliwatts); }

int nvmlDeviceGetMigMode(handle h, unsigned *current, unsigned *pending) {
    *current = *pending = get("slices", -1, 0) > 0;
    return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(handle h, unsigned *count) { *count = 7; return 0; }
int nvmlDeviceGetGpuInstanceId(handle h, unsigned *id) { *id = SLICE(h) + 7; return 0; }
int nvmlDeviceGetComputeInstanceId(handle h, unsigned *id) { *id = 0; return 0; }

int nvmlDeviceGetMigDeviceHandleByIndex(handle h, unsigned index, handle *slice) {
    *slice = h + 100 * (index + 1);
    return (int)index < get("slices", -1, 0) ? 0 : NOT_FOUND;
}
