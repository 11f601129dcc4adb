/* gate.h: lets a bounded number of threads through at once, in the order that they came. */
#ifndef RY_VERIFIER_GATE_H
#define RY_VERIFIER_GATE_H

#include <pthread.h>
#include <stdint.h>

struct ry_gate {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned width;
    uint64_t arrived;
    uint64_t left;
};

void ry_gate_init(struct ry_gate *gate, unsigned width);

/* Those already inside stay. */
void ry_gate_resize(struct ry_gate *gate, unsigned width);

unsigned ry_gate_width(struct ry_gate *gate);
void ry_gate_enter(struct ry_gate *gate);
void ry_gate_leave(struct ry_gate *gate);

#endif
