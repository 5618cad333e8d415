// A MOCK of CUPTI and of the driver's launches, with the real headers' structures. No kernel runs.
#include <cupti.h>
#include <string.h>
#include <time.h>

typedef NEWEST_KERNEL_RECORD Kernel;

static CUpti_CallbackFunc subscriber;
static void *user;
static CUpti_BuffersCallbackRequestFunc lend;
static CUpti_BuffersCallbackCompleteFunc take;
static uint8_t *buffer;
static size_t size, used;
static uint32_t correlations;

uint64_t current_context = 0xC0;
CUresult next_status;
uint64_t written = 0x30000, rows = 256;  // of each launch's last array

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    subscriber = callback, user = data;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    subscriber = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) {
    lend = request, take = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    uint8_t *full = buffer;
    size_t bytes = used;
    buffer = NULL, size = used = 0;
    if (full) take(NULL, 0, full, bytes, bytes);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *start, size_t bytes, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(Kernel) : start;
    if (next >= start + bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

// Only one thread at a time may be in here, although any number may be in a callback.
static void run_kernel(uint32_t correlation) {
    static char is_taken;
    while (__atomic_test_and_set(&is_taken, __ATOMIC_ACQUIRE)) nanosleep(&(struct timespec){0, 1000}, NULL);
    if (used + sizeof(Kernel) > size) {
        size_t most;
        cuptiActivityFlushAll(0);
        lend(&buffer, &size, &most);
    }
    uint64_t start = now();
    *(Kernel *)(buffer + used) = (Kernel){
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .start = start, .end = start + 100, .correlationId = correlation};
    used += sizeof(Kernel);
    __atomic_clear(&is_taken, __ATOMIC_RELEASE);
}

static void call(CUpti_CallbackId id, const void *params, int is_launch) {
    CUresult status = next_status;
    uint64_t shared = -1;  // CUPTI promises no value
    if (!subscriber) return;
    CUpti_CallbackData data = {
        .callbackSite = CUPTI_API_ENTER, .functionParams = params, .functionReturnValue = &status,
        .symbolName = is_launch ? "mock" : NULL, .context = (CUcontext)current_context, .correlationData = &shared,
        .correlationId = __atomic_add_fetch(&correlations, 1, __ATOMIC_RELAXED)};
    subscriber(user, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    if (is_launch && !status) run_kernel(data.correlationId);
    data.callbackSite = CUPTI_API_EXIT;
    if (subscriber) subscriber(user, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

// As CuPy launches. Each of the three arguments is a 1-D CArray: data, size, shape and stride.
void launch(uint64_t function, uint64_t stream, unsigned blocks) {
    uint64_t arrays[3][4] = {{0x10000, 256, 256, 4}, {0x20000, 256, 256, 4}, {written, rows, rows, 4}};
    void *arguments[] = {arrays[0], arrays[1], arrays[2]};
    cuLaunchKernel_params params;
    memset(&params, correlations, sizeof params);  // padding holds anything
    params.f = (CUfunction)function, params.hStream = (CUstream)stream, params.kernelParams = arguments;
    params.gridDimX = blocks, params.blockDimX = 128, params.sharedMemBytes = 0;
    params.gridDimY = params.gridDimZ = params.blockDimY = params.blockDimZ = 1;
    call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &params, 1);
}

// As Numba launches: an array of 256 floats is seven arguments.
void launch_ex(uint64_t function, uint64_t stream, unsigned blocks) {
    uint64_t words[] = {0, 0, 256, 4, written, rows, 4};
    void *arguments[] = {words, words + 1, words + 2, words + 3, words + 4, words + 5, words + 6};
    CUlaunchConfig config = {blocks, 1, 1, 256, 1, 1, 16, (CUstream)stream};
    call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, &(cuLaunchKernelEx_params){&config, (CUfunction)function, arguments}, 1);
}

void synchronize(uint64_t stream) {
    call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, &(cuStreamSynchronize_params){(CUstream)stream}, 0);
}

void destroy_stream(uint64_t stream) {
    call(CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2, &(cuStreamDestroy_v2_params){(CUstream)stream}, 0);
}

void unload(void) {
    call(CUPTI_DRIVER_TRACE_CBID_cuModuleUnload, &(cuModuleUnload_params){NULL}, 0);
}
