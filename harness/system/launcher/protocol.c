#include "harness/system/launcher/protocol.h"

#include <sys/resource.h>

bool pb_send_all(int socket, const void *data, size_t size) {
    for (ssize_t sent; size; size -= (size_t)sent, data = (const char *)data + sent)
        if ((sent = send(socket, data, size, MSG_NOSIGNAL)) < 0)
            return false;
    return true;
}

bool pb_receive_all(int socket, void *data, size_t size) {
    for (ssize_t received; size; size -= (size_t)received, data = (char *)data + received)
        if ((received = recv(socket, data, size, 0)) <= 0)
            return false;
    return true;
}

double pb_get_cpu_seconds(int who) {
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}
