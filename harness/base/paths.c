#include "harness/base/paths.h"

#include "harness/base/files.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *pb_resolve_path(pb_pool *pool, const char *directory, const char *path) {
    PB_AUTO char *joined = pb_heap_join_path(directory, path);
    char *normalized = pb_pool_allocate(pool, strlen(joined) + 2, 1);
    char *end = normalized;
    for (char *rest = joined, *component; (component = strsep(&rest, "/"));) {
        if (pb_strings_equal(component, "..")) {
            end = end > normalized ? strrchr(normalized, '/') : normalized;
            *end = '\0';
        } else if (*component && !pb_strings_equal(component, ".")) {
            end = stpcpy(stpcpy(end, "/"), component);
        }
    }
    return *normalized ? normalized : pb_pool_strdup(pool, "/");
}

char *pb_get_absolute_path(pb_pool *pool, const char *path) {
    const char *home = getenv("HOME");
    PB_AUTO char *working_directory = getcwd(nullptr, 0);
    if (pb_starts_with(path, "~/") && home)
        return pb_pool_sprintf(pool, "%s%s", home, path + 1);
    return pb_join_path(pool, working_directory ? working_directory : ".", path);
}

const char *pb_get_real_path(pb_pool *pool, const char *path) {
    const char *real = pb_pool_adopt(pool, realpath(path, nullptr));
    const char *name = pb_get_file_name(path);
    if (real)
        return real;
    if (name == path)
        return path;
    const char *directory = pb_pool_sprintf(pool, "%.*s", (int)(name - path) - 1, path);
    return pb_resolve_path(pool, *directory ? pb_get_real_path(pool, directory) : "/", name);
}

pb_strings pb_list_directory(pb_pool *pool, const char *directory) {
    struct dirent **entries = nullptr;
    int count = scandir(directory, &entries, nullptr, versionsort);
    pb_strings names = {0};
    for (int i = 0; i < count; i++) {
        const char *name = ((struct dirent *)pb_pool_adopt(pool, entries[i]))->d_name;
        if (!pb_strings_equal(name, ".") && !pb_strings_equal(name, ".."))
            pb_push(pool, names, name);
    }
    free(entries);
    return names;
}

const char *pb_get_relative_path(const char *path, const char *directory) {
    size_t length = strlen(directory);
    if (length && directory[length - 1] == '/')
        length--;
    if (strncmp(path, directory, length) != 0 || (path[length] && path[length] != '/'))
        return nullptr;
    return path + length + (path[length] == '/');
}

bool pb_is_below_any(const char *path, pb_strings directories) {
    PB_EACH (directory, directories)
        if (pb_get_relative_path(path, *directory))
            return true;
    return false;
}

char *pb_join_path(pb_pool *pool, const char *directory, const char *name) {
    return *name ? pb_pool_adopt(pool, pb_heap_join_path(directory, name))
                 : pb_pool_strdup(pool, directory);
}

const char *pb_get_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
