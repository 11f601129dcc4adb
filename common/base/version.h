#ifndef RY_BASE_VERSION_H
#define RY_BASE_VERSION_H

#define RY_VERSION "0.1.0"

#endif
