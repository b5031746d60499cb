/* The reader of archive format 1, which version 0.1.0 wrote. This directory preserves that
 * version's schemas, checks, stopping rule and summary, so that its archives always audit with the
 * same verdict. Do not change its strings or arithmetic. The rest of the harness includes only this
 * header, and nothing writes the format.
 *
 * The stored names and the messages use that version's terms: "side" for an arm, "seal" for build
 * digests, "census" for a GPU profile and "capsule" for a source archive. Pairs and workers are
 * numbered from 0, as in the stored documents. */
#ifndef PB_ARCHIVE_FORMAT1_FORMAT1_H
#define PB_ARCHIVE_FORMAT1_FORMAT1_H

#include "harness/archive/bag.h"
#include "harness/model/experiment.h"

/* Verifies the payload of `bag`, and adds a diagnostic for each inconsistency. Fills `experiment`,
 * which the caller creates and frees. It is complete only if there are no diagnostics. */
void pb_read_format1(pb_bag *bag, pb_experiment *experiment, pb_diagnostics *diagnostics);

#endif
