/* A plan is a specification and the archive to write for it. Each subcommand that measures
 * something supplies one. */
#ifndef PB_RUNNER_PLAN_H
#define PB_RUNNER_PLAN_H

#include "harness/archive/audit/audit.h"
#include "harness/model/specification.h"
#include "harness/system/system.h"
#include "harness/workspace/build_cache.h"

/* The runner neither changes nor owns anything that a plan points to, except that a resumption adds
 * to the experiment in `original`. */
typedef struct {
    pb_system *system;
    pb_specification spec;
    const char *target; /* the absolute path of the archive */
    /* An incomplete archive to continue in place, or nullptr to start a new one. */
    const char *staging_directory;

    /* For a rerun, a resumption or a job: the archive that gives the sources and the inputs'
     * hashes. */
    pb_audit *original;
    bool is_resumption;

    /* The remaining members are for an experiment inside a bisection or a job. */
    bool is_nested; /* it logs no progress, and its incomplete archive is temporary */
    pb_build_cache *build_cache;
    bool is_part;       /* it is one cell of a larger experiment */
    bool is_later_cell; /* and that cell is not the first */
} pb_plan;

/* What running a plan leaves. Always free `audit` with pb_audit_free. */
typedef struct {
    pb_audit audit; /* of the published archive */
    /* After a failure, the directory that records it, in the workload's pool; or nullptr. */
    const char *incomplete;
} pb_plan_result;

#endif
