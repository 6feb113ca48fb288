/* For LD_PRELOAD: writes to files hang for as long as the file in $SLOW_DISK exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    const char *flag = getenv("SLOW_DISK");

    while (flag && access(flag, F_OK) == 0)
        usleep(10000);
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}
