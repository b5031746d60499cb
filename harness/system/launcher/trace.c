#include "harness/system/launcher/trace.h"

#include "harness/base/error.h"
#include "harness/system/launcher/protocol.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define GET_ARGUMENTS(registers)                                                                   \
    {(registers).rdi, (registers).rsi, (registers).rdx, (registers).r10}
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define GET_ARGUMENTS(registers)                                                                   \
    {(registers).regs[0], (registers).regs[1], (registers).regs[2], (registers).regs[3]}
#else
#error "the tracer knows the registers of x86-64 and AArch64 only"
#endif

enum { NONE = -1, NOT_TRACED = 126, PAGE_BYTES = 4096 };
/* The timeout is shorter than the launcher's grace period. The alarm repeats, in case it arrives
 * outside waitpid. */
enum { ORPHAN_TIMEOUT_US = PB_ORPHAN_GRACE_SECONDS * 400000, ALARM_INTERVAL_US = 10000 };
static_assert(ORPHAN_TIMEOUT_US < 1000000, "ualarm accepts only less than a second");
enum {
    OPENS = 0,                 /* the access depends on the call's open flags */
    OPENS_BY_STRUCT = 1 << 16, /* likewise, but they are the first member of a struct open_how */
    REPLACES = PB_ACCESS_WRITE | PB_ACCESS_REPLACE,
    CREATES = PB_ACCESS_WRITE | PB_ACCESS_MISSING
};

/* The system calls whose accesses are recorded. */
static const struct syscall_rule {
    unsigned number;
    int directory_index, path_index; /* among its arguments; the flags of an open follow its path */
    unsigned flags;                  /* PB_ACCESS_ flags, OPENS or OPENS_BY_STRUCT */
} access_rules[] = {
#ifdef SYS_open
    {SYS_open, NONE, 0, OPENS},
    {SYS_creat, NONE, 0, REPLACES},
    {SYS_stat, NONE, 0, PB_ACCESS_STAT},
    {SYS_lstat, NONE, 0, PB_ACCESS_STAT},
    {SYS_access, NONE, 0, PB_ACCESS_STAT},
    {SYS_unlink, NONE, 0, REPLACES},
    {SYS_rename, NONE, 1, REPLACES},
    {SYS_link, NONE, 1, REPLACES},
#endif
    {SYS_openat, 0, 1, OPENS},
    {SYS_openat2, 0, 1, OPENS_BY_STRUCT},
    {SYS_execve, NONE, 0, PB_ACCESS_READ | PB_ACCESS_EXECUTE},
    {SYS_execveat, 0, 1, PB_ACCESS_READ | PB_ACCESS_EXECUTE},
    {SYS_newfstatat, 0, 1, PB_ACCESS_STAT},
    {SYS_statx, 0, 1, PB_ACCESS_STAT},
    {SYS_faccessat, 0, 1, PB_ACCESS_STAT},
    {SYS_faccessat2, 0, 1, PB_ACCESS_STAT},
    {SYS_unlinkat, 0, 1, REPLACES},
    {SYS_renameat, 2, 3, REPLACES},
    {SYS_renameat2, 2, 3, REPLACES},
    {SYS_linkat, 2, 3, REPLACES},
};

/* Writes that do not show which contents a command used, and so are only compared with the
 * protected directories. The entries for renames refer to the source, which a rename removes. */
static const struct syscall_rule write_rules[] = {
#ifdef SYS_open
    {SYS_mkdir, NONE, 0, CREATES},         {SYS_rmdir, NONE, 0, REPLACES},
    {SYS_symlink, NONE, 1, CREATES},       {SYS_chmod, NONE, 0, PB_ACCESS_WRITE},
    {SYS_rename, NONE, 0, REPLACES},
#endif
    {SYS_mkdirat, 0, 1, CREATES},          {SYS_symlinkat, 1, 2, CREATES},
    {SYS_fchmodat, 0, 1, PB_ACCESS_WRITE}, {SYS_truncate, NONE, 0, PB_ACCESS_WRITE},
    {SYS_renameat, 0, 1, REPLACES},        {SYS_renameat2, 0, 1, REPLACES},
};

static const struct syscall_rule *find_rule(const struct syscall_rule *table, size_t count,
                                            unsigned long number) {
    for (size_t i = 0; i < count; i++)
        if (table[i].number == number)
            return &table[i];
    return nullptr;
}

static struct sock_filter *add_filter_branch(struct sock_filter *instruction, unsigned number,
                                             unsigned action) {
    *instruction++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
    *instruction++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
    return instruction;
}

/* The data of each SECCOMP_RET_TRACE is the system call's number, which handle_syscall reads. */
static bool install_filter(void) {
    struct sock_filter instructions[2 * (PB_COUNT(access_rules) + PB_COUNT(write_rules) + 1) + 5] =
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    struct sock_filter *instruction = instructions + 4;
    for (unsigned i = 0; i < PB_COUNT(access_rules); i++)
        instruction = add_filter_branch(instruction, access_rules[i].number,
                                        SECCOMP_RET_TRACE | access_rules[i].number);
    for (unsigned i = 0; i < PB_COUNT(write_rules); i++)
        instruction = add_filter_branch(instruction, write_rules[i].number,
                                        SECCOMP_RET_TRACE | write_rules[i].number);
    /* io_uring opens files without a system call. Programs treat ENOSYS as a kernel without it. */
    instruction = add_filter_branch(instruction, SYS_io_uring_setup, SECCOMP_RET_ERRNO | ENOSYS);
    *instruction = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return false;
    struct sock_fprog filter = {.len = PB_COUNT(instructions), .filter = instructions};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/* The read is split at the page boundary, because a string may end just before an unmapped page. */
static bool read_memory(pid_t pid, uintptr_t address, void *data, size_t size) {
    size_t first_size =
        PAGE_BYTES - address % PAGE_BYTES < size ? PAGE_BYTES - address % PAGE_BYTES : size;
    /* NOLINTBEGIN(performance-no-int-to-ptr): they are another process's addresses */
    struct iovec remote[] = {{(void *)address, first_size},
                             {(void *)(address + first_size), size - first_size}};
    /* NOLINTEND(performance-no-int-to-ptr) */
    return process_vm_readv(pid, &(struct iovec){data, size}, 1, remote, 2, 0) > 0;
}

static uint64_t convert_open_flags(uint64_t open_flags) {
    if (open_flags & O_PATH)
        return PB_ACCESS_STAT;
    uint64_t access_mode = open_flags & O_ACCMODE;
    return (access_mode != O_WRONLY ? PB_ACCESS_READ : 0) |
           (access_mode != O_RDONLY ? PB_ACCESS_WRITE : 0) |
           (open_flags & O_TRUNC ? PB_ACCESS_REPLACE : 0);
}

/* Returns false if the call would write to a protected directory. */
static bool handle_path(pid_t pid, const struct syscall_rule *rule, const uint64_t *arguments,
                        bool is_recorded) {
    char path[PATH_MAX + 1] = "";
    uint64_t flags = rule->flags;
    if (flags == OPENS)
        flags = convert_open_flags(arguments[rule->path_index + 1]);
    else if (flags == OPENS_BY_STRUCT)
        flags = read_memory(pid, arguments[2], &flags, sizeof flags) ? convert_open_flags(flags)
                                                                     : PB_ACCESS_READ;
    if (!read_memory(pid, arguments[rule->path_index], path, PATH_MAX))
        return true;
    int directory =
        rule->directory_index == NONE ? AT_FDCWD : (int)arguments[rule->directory_index];
    bool follow_link = rule->flags != REPLACES && rule->flags != CREATES;
    if (flags & PB_ACCESS_WRITE &&
        pb_block_protected_write(pid, directory, path, flags, follow_link))
        return false;
    if (is_recorded)
        pb_record_access(pid, directory, path, flags, follow_link);
    return true;
}

/* Returns false if the call must not proceed. */
static bool handle_syscall(pid_t pid) {
    unsigned long number;
    struct user_regs_struct registers;
    struct iovec register_set = {.iov_base = &registers, .iov_len = sizeof registers};
    if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &number) != 0)
        return true;
    if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &register_set) != 0)
        return true;
    const uint64_t arguments[] = GET_ARGUMENTS(registers);
    const struct syscall_rule *access_rule =
        find_rule(access_rules, PB_COUNT(access_rules), number);
    const struct syscall_rule *write_rule = find_rule(write_rules, PB_COUNT(write_rules), number);
    if (access_rule && !handle_path(pid, access_rule, arguments, true))
        return false;
    return !write_rule || handle_path(pid, write_rule, arguments, false);
}

/* Waits for a byte on `start_pipe`, which the tracer sends once it has attached. */
static void become_tracee(int start_pipe, const char *program, char **argv) {
    char byte;
    if (read(start_pipe, &byte, 1) == 1 && install_filter())
        execv(program, argv);
    perror(program);
    _exit(NOT_TRACED);
}

static void interrupt_wait(int) {
}

/* Returns the wait status of `leader` once every process has exited, or ORPHAN_TIMEOUT_US after the
 * leader has. */
static int trace_processes(pid_t leader) {
    int leader_status = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt_wait}, nullptr);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            if (pid == leader) {
                leader_status = status;
                ualarm(ORPHAN_TIMEOUT_US, ALARM_INTERVAL_US);
            }
            continue;
        }
        int event = status >> 16;
        /* The process stays stopped until PTRACE_O_EXITKILL kills it, when the tracer exits. */
        if (event == PTRACE_EVENT_SECCOMP && !handle_syscall(pid)) {
            leader_status = W_EXITCODE(PB_FAILED, 0);
            break;
        }
        bool is_group_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
        ptrace(is_group_stop ? PTRACE_LISTEN : PTRACE_CONT, pid, NULL,
               (long)(event ? 0 : WSTOPSIG(status)));
    }
    ualarm(0, 0);
    return leader_status;
}

int pb_trace_program(const char *output_path, const char *program, char **argv) {
    const long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    int start_pipe[2];
    pid_t leader = pipe2(start_pipe, O_CLOEXEC) == 0 ? fork() : -1;
    if (leader == 0) {
        close(start_pipe[1]);
        become_tracee(start_pipe[0], program, argv);
    }
    if (leader < 0 || ptrace(PTRACE_SEIZE, leader, NULL, options) != 0 ||
        write(start_pipe[1], "", 1) != 1) {
        perror("this system does not allow ptrace");
        return NOT_TRACED;
    }
    int status = trace_processes(leader);
    if (!pb_save_accesses(output_path)) {
        perror(output_path);
        return NOT_TRACED;
    }
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : NOT_TRACED;
}
