/* Converts a verified format 1 record to the current model. */
#ifndef PB_ARCHIVE_FORMAT1_CONVERT_H
#define PB_ARCHIVE_FORMAT1_CONVERT_H

#include "harness/archive/format1/record.h"
#include "harness/model/experiment.h"

/* Fills `experiment` from `record` and its recomputed `summary`. The record must have passed every
 * check, and experiment->manifest must already be decoded. The experiment copies what it keeps or
 * takes its own reference, so the caller still frees `record` and `summary`. */
void f1_convert_record(const f1_record *record, json_t *summary, pb_experiment *experiment);

#endif
