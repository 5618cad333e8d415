// A pipeline: each chunk's upload, kernel and download go into one stream.
#include <chrono>
#include <cstdio>
#include <cstdlib>

// Nearly every CUDA call returns a status. This stops the program at the first that is an error.
#define CHECK(call) \
    if (cudaError_t status = (call)) { \
        fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
        exit(1); \
    }

const int N = 1 << 26, STREAMS = 4;

__global__ void twice(float *x, int size) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) x[i] *= 2;
}

double clock_ms() {
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::milli>(now).count();
}

int main() {
    float *source, *result, *x;
    CHECK(cudaMallocHost(&source, N * sizeof(float)));  // pinned
    CHECK(cudaMallocHost(&result, N * sizeof(float)));
    CHECK(cudaMalloc(&x, N * sizeof(float)));
    for (int i = 0; i < N; i++) source[i] = i % 1000;
    cudaStream_t streams[STREAMS];
    for (cudaStream_t &stream : streams) {
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    }

    const int rounds[] = {4, 1, 4, 16};  // numbers of chunks, which must divide N
    for (int round = 0; round < 4; round++) {
        int chunks = rounds[round], size = N / chunks;
        size_t bytes = size * sizeof(float);
        for (int i = 0; i < N; i++) result[i] = -1;

        double start = clock_ms();
        for (int k = 0; k < chunks; k++) {
            cudaStream_t stream = streams[k % STREAMS];
            int at = k * size;
            CHECK(cudaMemcpyAsync(x + at, source + at, bytes, cudaMemcpyHostToDevice, stream));
            twice<<<(size + 255) / 256, 256, 0, stream>>>(x + at, size);
            CHECK(cudaGetLastError());
            CHECK(cudaMemcpyAsync(result + at, x + at, bytes, cudaMemcpyDeviceToHost, stream));
        }
        CHECK(cudaDeviceSynchronize());
        double ms = clock_ms() - start;

        for (int i = 0; i < N; i++) {
            if (result[i] != 2 * source[i]) {
                fprintf(stderr, "element %d is wrong\n", i);
                return 1;
            }
        }
        if (round > 0) printf("%2d chunks: %.2f ms\n", chunks, ms);  // round 0 warms up
    }

    for (cudaStream_t stream : streams) {
        CHECK(cudaStreamDestroy(stream));
    }
    CHECK(cudaFree(x));
    CHECK(cudaFreeHost(result));
    CHECK(cudaFreeHost(source));
}
