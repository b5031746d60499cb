/* A .bin file has no header, so its row width is inferred from the statistics of its columns. */
#ifndef CAL_ROW_WIDTH_H
#define CAL_ROW_WIDTH_H

#include "harness/base/files.h"

/* Returns the number of floats per row of `file`. That is 4, unless the signs and magnitudes of the
 * values clearly have another period, from 3 to 12. */
int cal_detect_row_width(const pb_bytes *file);

#endif
