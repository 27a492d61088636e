// The vendor's host runtime, as far as tests of kernels use it. Every call has finished when it returns.
#pragma once
#pragma GCC system_header
#include <stddef.h>
#include <stdint.h>

typedef int aclError;
typedef uint16_t aclFloat16;
typedef void* aclrtStream;
typedef void* aclrtContext;
typedef enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY } aclrtMemMallocPolicy;
typedef enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_DEVICE_TO_DEVICE
} aclrtMemcpyKind;
static const aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000, ACL_ERROR_FAILURE = 500001;

#ifdef __cplusplus
extern "C" {
#endif
aclError aclInit(const char* configuration);
aclError aclFinalize(void);
aclError aclrtSetDevice(int32_t device);
aclError aclrtResetDevice(int32_t device);
aclError aclrtGetDevice(int32_t* device);
aclError aclrtGetDeviceCount(uint32_t* count);
aclError aclrtCreateContext(aclrtContext* context, int32_t device);
aclError aclrtDestroyContext(aclrtContext context);
aclError aclrtCreateStream(aclrtStream* stream);
aclError aclrtDestroyStream(aclrtStream stream);
// These two fail if a launch has failed since the last of them.
aclError aclrtSynchronizeStream(aclrtStream stream);
aclError aclrtSynchronizeDevice(void);
aclError aclrtMalloc(void** block, size_t size, aclrtMemMallocPolicy policy);
aclError aclrtFree(void* block);
aclError aclrtMallocHost(void** block, size_t size);
aclError aclrtFreeHost(void* block);
aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind);
aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind, aclrtStream stream);
aclError aclrtMemset(void* to, size_t room, int32_t byte, size_t size);
aclError aclrtMemsetAsync(void* to, size_t room, int32_t byte, size_t size, aclrtStream stream);
const char* aclGetRecentErrMsg(void);
float aclFloat16ToFloat(aclFloat16 number);
aclFloat16 aclFloatToFloat16(float number);
#ifdef __cplusplus
}
#endif
