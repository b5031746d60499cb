/* Compares a result with the values published for KITTI's drive 0018. */
#ifndef CAL_PUBLISHED_H
#define CAL_PUBLISHED_H

#include <jansson.h>

/* Returns a new reference: an object with the data set's name, whether `document` agrees with it,
 * and the fields that differ. Returns JSON null unless `document` is for the published scans,
 * centres and window. */
json_t *cal_compare_with_published(const json_t *document);

#endif
