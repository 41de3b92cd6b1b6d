// libxgboost binds its listening sockets to all addresses, and has no option for that. A function of the
// program takes precedence over the C library's, so this bind can choose loopback before the socket listens.
// It changes nothing except on a thread that has asked for it. Go's own sockets do not pass through it.

#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// Older C libraries define it only under _GNU_SOURCE, which would give bind another prototype.
#ifndef RTLD_NEXT
#define RTLD_NEXT ((void *)-1L)
#endif

static __thread int loopback_only;

void xr_set_loopback_only(int on) { loopback_only = on; }

__attribute__((weak)) int bind(int fd, const struct sockaddr *address, socklen_t length) {
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  if (loopback_only && address->sa_family == AF_INET) {
    v4 = *(const struct sockaddr_in *)address;
    v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address = (const struct sockaddr *)&v4;
  } else if (loopback_only && address->sa_family == AF_INET6) {
    v6 = *(const struct sockaddr_in6 *)address;
    v6.sin6_addr = in6addr_loopback;
    address = (const struct sockaddr *)&v6;
  }
  int (*next)(int, const struct sockaddr *, socklen_t) = dlsym(RTLD_NEXT, "bind");
  return next != NULL ? next(fd, address, length) : syscall(SYS_bind, fd, address, length);
}
