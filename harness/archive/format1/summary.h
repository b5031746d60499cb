/* Recomputes the summary, which holds every derived figure of an experiment. Each function returns
 * a new reference. */
#ifndef PB_ARCHIVE_FORMAT1_SUMMARY_H
#define PB_ARCHIVE_FORMAT1_SUMMARY_H

#include "harness/archive/format1/record.h"

/* Returns the summary of `record`, which must have at least one pair. The result conforms to
 * schemas/summary.json. */
json_t *f1_compute_summary(const f1_record *record);

/* Returns the totals of the GPU profile of `arm`, or JSON null if it has no kernel counts. */
json_t *f1_summarize_gpu_profile(const f1_record *record, f1_arm arm);
/* Returns the kernels that differ between the arms, by descending difference in device time, or
 * JSON null unless both GPU profiles have kernel counts. */
json_t *f1_list_kernel_changes(const f1_record *record);
/* Returns the CPU load, GPU clocks and causes of disturbance over all runs. */
json_t *f1_summarize_conditions(const f1_record *record);

#endif
