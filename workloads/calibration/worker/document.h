/* Encodes a result as the JSON of manifests/schemas/calibration-result.json. It contains no timing,
 * path or variant name, so the documents of any two runs on the same scans are comparable. */
#ifndef CAL_DOCUMENT_H
#define CAL_DOCUMENT_H

#include "workloads/calibration/input/source.h"

/* Returns a new reference. `source` is the input from which `result` was computed. */
json_t *cal_encode_result(const cal_result *result, const cal_source *source);

#endif
