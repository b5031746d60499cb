/* Recognizes the archives that this user made on this machine. An archive holds commands, and an
 * audit does not show who wrote them. Its origin tag is a keyed hash that only the holder of a
 * random key in the user's state directory can make, and it says nothing about that user. */
#ifndef PB_ARCHIVE_ORIGIN_H
#define PB_ARCHIVE_ORIGIN_H

#include "harness/base/pool.h"

/* Returns the path of `name` in the user's state directory, which is created with mode 700.
 * Returns nullptr on failure. */
[[nodiscard]] const char *pb_get_state_path(pb_pool *pool, const char *name, pb_error *error);

/* Returns the tag for `message`, or nullptr if there is no key and none can be created. */
const char *pb_create_origin_tag(pb_pool *pool, const char *message);
/* Returns true if `tag`, which may be nullptr, is this user's tag for `message`. */
bool pb_is_own_origin_tag(const char *tag, const char *message);

#endif
