#include "harness/model/method.h"

#include "harness/base/text.h"

/* Oldest first. */
static const pb_method methods[] = {
    {.name = "paired-signs-1", .format = 2},
    {.name = "paired-signs-2",
     .format = 3,
     .couple_outlier_count = 1,
     .estimates_from_couples = true,
     .tests_total_cost = true,
     .counts_every_call = true,
     .matches_name_prefixes = true,
     .requires_negative_control = true},
};

const pb_method *pb_get_current_method(void) {
    return &methods[PB_COUNT(methods) - 1];
}

const pb_method *pb_find_method(const char *name) {
    for (size_t i = 0; i < PB_COUNT(methods); i++)
        if (!name || pb_strings_equal(name, methods[i].name))
            return &methods[i];
    return nullptr;
}
