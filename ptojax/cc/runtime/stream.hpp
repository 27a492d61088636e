// Whole reads and writes on a socket.
#pragma once
#include <errno.h>
#include <stddef.h>
#include <sys/socket.h>

static bool send_all(int socket, const void* bytes, size_t size) {
    for (const char* next = static_cast<const char*>(bytes); size;) {
        const ssize_t sent = send(socket, next, size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) return false;
        if (sent > 0) next += sent, size -= sent;
    }
    return true;
}

static bool receive_all(int socket, void* bytes, size_t size) {
    for (char* next = static_cast<char*>(bytes); size;) {
        const ssize_t received = recv(socket, next, size, 0);
        if (!received || (received < 0 && errno != EINTR)) return false;
        if (received > 0) next += received, size -= received;
    }
    return true;
}
