// The host's side of whatever `ptojax cc` links. Device memory and launches are requests to frontends/cpp/device.py.
#include <acl/acl.h>
#include <pthread.h>
#include <ptojax/core.hpp>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "stream.hpp"

// The programs that run the cores, which the link has embedded.
extern "C" __attribute__((visibility("hidden"))) const char ptojax_image[], ptojax_image_end[];

namespace {

enum Action : uint64_t { ALLOCATE, RELEASE, UPLOAD, DOWNLOAD, COPY, FILL, LAUNCH, SYNCHRONISE };

// Each part of a request is sent after its header. A reply is a status, and then `reply_size` bytes if that is zero.
struct Request {
    Action action;
    uint64_t numbers[3], sizes[5], reply_size;
    const void* parts[5];
    void* reply;
};

pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
int connection = -1;
pid_t connected_process;
bool has_failed;

[[noreturn]] void give_up(const char* why) {
    fprintf(stderr, "ptojax: error: %s\n", why);
    exit(2);
}

void connect_to_device() {
    const char* path = getenv("PTOJAX_DEVICE");
    if (!path) give_up("this was built by 'ptojax cc', so start it, or the script that loads it, with 'ptojax exec'");
    sockaddr_un address{AF_UNIX};
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), connected_process = getpid();
    if (connect(connection, reinterpret_cast<sockaddr*>(&address), sizeof address)) give_up("'ptojax exec' has ended");
}

aclError over_socket(const Request& request) {
    aclError status;
    pthread_mutex_lock(&turn);
    if (connected_process != getpid()) connect_to_device();
    bool is_sound = send_all(connection, &request, offsetof(Request, parts));
    for (int i = 0; i < 5; ++i) is_sound = is_sound && send_all(connection, request.parts[i], request.sizes[i]);
    is_sound = is_sound && receive_all(connection, &status, sizeof status);
    is_sound = is_sound && (status || receive_all(connection, request.reply, request.reply_size));
    pthread_mutex_unlock(&turn);
    if (!is_sound) give_up(errno == EFAULT ? "a copy was given a bad host pointer" : "'ptojax exec' has ended");
    return status;
}

// Inside the Python process itself, tensors belong to the caller's thread, so the request is a plain call.
aclError ask(const Request& request) {
    const char* callback = getenv("PTOJAX_DEVICE_CALLBACK");
    int process = 0;
    void* address = nullptr;
    if (callback) sscanf(callback, "%d:%p", &process, &address);
    const aclError status = process == getpid() ? reinterpret_cast<aclError (*)(const Request*)>(address)(&request) : over_socket(request);
    has_failed |= status != ACL_SUCCESS;
    return status;
}

template <class T>
aclError give(T* to, T value) { return *to = value, ACL_SUCCESS; }

}  // namespace

extern "C" {

void ptojax_launch(const char* key, const char* kernel, uint64_t blocks, const char* arguments, const size_t* sizes, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; ++i) total += sizes[i];
    fflush(stdout);
    ask({LAUNCH, {blocks}, {uint64_t(ptojax_image_end - ptojax_image), strlen(key), strlen(kernel), total, count * sizeof *sizes},
         0, {ptojax_image, key, kernel, arguments, sizes}});
}

aclError aclrtSynchronizeDevice() { return ask({SYNCHRONISE}); }
aclError aclrtSynchronizeStream(aclrtStream) { return aclrtSynchronizeDevice(); }
aclError aclrtMalloc(void** block, size_t size, aclrtMemMallocPolicy) { return ask({ALLOCATE, {size}, {}, sizeof *block, {}, block}); }
// Some of the vendor's tests give it host memory, and ignore the status.
aclError aclrtFree(void* block) {
    if (uint64_t(block) - ptojax::GLOBAL < ptojax::GLOBAL) return ask({RELEASE, {uint64_t(block)}});
    fprintf(stderr, "ptojax: warning: aclrtFree is given %p, which is not device memory, so it frees nothing\n", block);
    return ACL_ERROR_INVALID_PARAM;
}
aclError aclrtMallocHost(void** block, size_t size) { return (*block = calloc(size, 1)) ? ACL_SUCCESS : ACL_ERROR_FAILURE; }
aclError aclrtFreeHost(void* block) { return free(block), ACL_SUCCESS; }

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind) {
    switch (kind) {
        case ACL_MEMCPY_HOST_TO_DEVICE: return ask({UPLOAD, {uint64_t(to), room}, {size}, 0, {from}});
        case ACL_MEMCPY_DEVICE_TO_HOST: return ask({DOWNLOAD, {uint64_t(from), room, size}, {}, size, {}, to});
        case ACL_MEMCPY_DEVICE_TO_DEVICE: return size > room ? ACL_ERROR_INVALID_PARAM : ask({COPY, {uint64_t(to), uint64_t(from), size}});
        default: return size > room ? ACL_ERROR_INVALID_PARAM : (memmove(to, from, size), ACL_SUCCESS);
    }
}

aclError aclrtMemset(void* to, size_t room, int32_t byte, size_t size) {
    if (size > room) return ACL_ERROR_INVALID_PARAM;
    if (uint64_t(to) - ptojax::GLOBAL >= ptojax::GLOBAL) return memset(to, byte, size), ACL_SUCCESS;
    return ask({FILL, {uint64_t(to), uint8_t(byte), size}});
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind, aclrtStream) {
    return aclrtMemcpy(to, room, from, size, kind);
}
aclError aclrtMemsetAsync(void* to, size_t room, int32_t byte, size_t size, aclrtStream) { return aclrtMemset(to, room, byte, size); }

aclError aclInit(const char*) { return ACL_SUCCESS; }
aclError aclFinalize() { return ACL_SUCCESS; }
aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
aclError aclrtGetDevice(int32_t* device) { return give(device, 0); }
aclError aclrtGetDeviceCount(uint32_t* count) { return give(count, 1u); }
aclError aclrtCreateContext(aclrtContext* context, int32_t) { return give<void*>(context, &turn); }
aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
aclError aclrtCreateStream(aclrtStream* stream) { return give<void*>(stream, &turn); }
aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
const char* aclGetRecentErrMsg() { return has_failed ? "ptojax has printed the cause" : nullptr; }
float aclFloat16ToFloat(aclFloat16 number) { return __builtin_bit_cast(half, number); }
aclFloat16 aclFloatToFloat16(float number) { return half(number).bits; }

// A kernel's source is compiled for the host too, where its intrinsics must link but never run.
void ptojax_send(const char*, ptojax::Line, const ptojax::Operand*, int, int) { give_up("the host called a kernel without <<<...>>>"); }
uint64_t ptojax_receive() { give_up("the host called a kernel without <<<...>>>"); }
ptojax_core_t ptojax_core() { give_up("the host called a kernel without <<<...>>>"); }
uint64_t ptojax_unplaced() { return 0; }

}  // extern "C"
