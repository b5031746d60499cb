/* Records which files a command accesses. A seccomp filter stops its processes, under ptrace, only
 * at system calls that take a path. */
#ifndef PB_SYSTEM_LAUNCHER_TRACE_H
#define PB_SYSTEM_LAUNCHER_TRACE_H

#include <stdint.h>
#include <sys/types.h>

/* Runs `program` with `argv`, and writes its pb_file_access records to `output_path`. Returns the
 * program's exit status, or raises the signal that killed it. If the system forbids tracing, it
 * writes no file and returns 126. */
int pb_trace_program(const char *output_path, const char *program, char **argv);

/* file_accesses.c. `path` is the argument of a system call in the process `pid`, relative to its
 * descriptor `directory` or AT_FDCWD. `flags` are PB_ACCESS_ flags. */

/* Adds `flags` to the record of `path`, if that is a regular file or does not exist. */
void pb_record_access(pid_t pid, int directory, const char *path, uint64_t flags, bool follow_link);
/* Returns true, and records `path` as PB_ACCESS_BLOCKED, if it is in a directory of
 * PB_ENV_PROTECTED. PB_ACCESS_MISSING in `flags` means that the call fails if `path` exists. */
bool pb_block_protected_write(pid_t pid, int directory, const char *path, uint64_t flags,
                              bool follow_link);
/* Writes all records to `output_path`, sorted by path. Returns false and sets errno on failure. */
bool pb_save_accesses(const char *output_path);

#endif
