#ifndef PB_BASE_EMBED_H
#define PB_BASE_EMBED_H

/* Defines `name` as the NUL-terminated contents of the file at `path`, relative to the project
 * root. The Makefile must list the file as a prerequisite: the compiler's dependency output
 * omits it. */
#define PB_EMBED(name, path)                                                                       \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ": .incbin \"" path                         \
            "\"\n.byte 0\n.popsection");                                                           \
    extern const char(name)[] __attribute__((visibility("hidden")))

#endif
