/* The text form of a calibration result. */
#ifndef CAL_PRINT_H
#define CAL_PRINT_H

#include <jansson.h>

/* Prints `document`, from cal_encode_result, on standard output. */
void cal_print_result(const json_t *document);

#endif
