// A host program for prelu.cpp, as it would be written for a chip.
#include <acl/acl.h>

#include <cstdio>
#include <vector>

void launch_prelu(float* x, float* slope, float* out, int rows, void* stream);

constexpr int ROWS = 100, COUNT = ROWS * 64;
constexpr size_t BYTES = COUNT * sizeof(float);

static float* to_device(const std::vector<float>& values) {
    void* block;
    aclrtMalloc(&block, BYTES, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(block, BYTES, values.data(), BYTES, ACL_MEMCPY_HOST_TO_DEVICE);
    return static_cast<float*>(block);
}

int main() {
    std::vector<float> x(COUNT), slope(COUNT), out(COUNT);
    for (int i = 0; i < COUNT; ++i) {
        x[i] = i % 7 - 3.5f;
        slope[i] = (i % 5) / 10.0f;
    }

    aclrtStream stream;
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    float *device_x = to_device(x), *device_slope = to_device(slope), *device_out = to_device(out);
    launch_prelu(device_x, device_slope, device_out, ROWS, stream);
    if (aclrtSynchronizeStream(stream) != ACL_SUCCESS) return 1;
    aclrtMemcpy(out.data(), BYTES, device_out, BYTES, ACL_MEMCPY_DEVICE_TO_HOST);
    for (float* block : {device_x, device_slope, device_out}) aclrtFree(block);
    aclrtDestroyStream(stream);
    aclFinalize();

    int right = 0;
    for (int i = 0; i < COUNT; ++i) right += out[i] == (x[i] > 0 ? x[i] : x[i] * slope[i]);
    std::printf("%d of %d results are right\n", right, COUNT);
    return right != COUNT;
}
