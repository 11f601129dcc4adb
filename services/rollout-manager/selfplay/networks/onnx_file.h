/* onnx_file.h: an ONNX file as it is on disk, without ONNX Runtime. Before its version 1.24, that
 * would read weights from any path that a model names. */
#ifndef RY_MANAGER_SELFPLAY_ONNX_FILE_H
#define RY_MANAGER_SELFPLAY_ONNX_FILE_H

#include "common/base/error.h"
#include "common/base/text.h"

/* A visit that returns false ends the walk, and has set the message. It may be NULL. */
struct ry_onnx_visitor {
    bool (*visit)(void *context, struct ry_str name, struct ry_error *error);
    void *context;
};

/* Visits the location of each tensor's external data, as the model gives it. */
bool ry_onnx_walk(struct ry_str model, struct ry_onnx_visitor visitor, struct ry_error *error);

/* Refuses what is no ONNX model, wherever its weights are. */
bool ry_onnx_check_bytes(struct ry_str model, struct ry_error *error);

/* Also refuses one that keeps weights outside its own folder. The message names the file. */
bool ry_onnx_check_file(const char *path, struct ry_error *error);

#endif
