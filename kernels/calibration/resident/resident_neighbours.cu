#include "kernels/calibration/resident/jobs.h"

/* Proposes the shortlist of each map point. A warp searches for 32 adjacent points as one packet.
 */
PB_KERNEL resident_neighbours(const __grid_constant__ cal_build_job job) {
    __shared__ cal_traversal traversals[CAL_ROW_THREADS / PB_WARP_SIZE];
    cal_traversal *traversal = &traversals[threadIdx.x / PB_WARP_SIZE];
    const cal_index *map = &job.sample.map;
    int32_t point_index = min(pb_get_thread_index(), map->count - 1);
    cal_coarse_point query = map->coarse[point_index];
    cal_packet packet = {query.x, query.y, query.z};
    float tags[CAL_SHORTLIST_LENGTH + 1];
    cal_shortlist list;
    list.bound = cal_propose_candidates(map, packet, cal_compute_neighbour_reach(map, point_index),
                                        traversal, tags, CAL_SHORTLIST_LENGTH + 1);
    for (int k = 0; k < CAL_SHORTLIST_LENGTH; k++)
        list.point_indices[k] = cal_get_tagged_point(cal_to_bits(tags[k]), traversal);
    if (pb_get_thread_index() < map->count)
        job.shortlists[point_index] = list;
}
