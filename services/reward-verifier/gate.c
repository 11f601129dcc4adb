#include "reward-verifier/gate.h"

void ry_gate_init(struct ry_gate *gate, unsigned width)
{
    *gate = (struct ry_gate){.width = width};
    pthread_mutex_init(&gate->lock, NULL);
    pthread_cond_init(&gate->changed, NULL);
}

void ry_gate_resize(struct ry_gate *gate, unsigned width)
{
    pthread_mutex_lock(&gate->lock);
    gate->width = width;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

unsigned ry_gate_width(struct ry_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    unsigned width = gate->width;

    pthread_mutex_unlock(&gate->lock);
    return width;
}

void ry_gate_enter(struct ry_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    uint64_t ticket = gate->arrived++;

    while (ticket >= gate->left + gate->width)
        pthread_cond_wait(&gate->changed, &gate->lock);
    pthread_mutex_unlock(&gate->lock);
}

void ry_gate_leave(struct ry_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    gate->left++;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}
