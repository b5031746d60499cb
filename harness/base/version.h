#ifndef PB_BASE_VERSION_H
#define PB_BASE_VERSION_H

/* The Makefile parses this line. */
#define PB_VERSION "0.3.0"

#endif
