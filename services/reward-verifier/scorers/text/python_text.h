/* python_text.h: text as Python's str and re see it, since the originals' quirks follow from that.
 *
 * A result borrows from the text or the arena. When memory runs out it is wrong, and the arena is
 * marked as failed. */
#ifndef RY_VERIFIER_TEXT_PYTHON_TEXT_H
#define RY_VERIFIER_TEXT_PYTHON_TEXT_H

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* The index after the character at `at`; the end, if that is where `at` is. */
size_t ry_py_next(struct ry_str text, size_t at);

/* 0 past the end. */
uint32_t ry_py_code_at(struct ry_str text, size_t at);

struct ry_str ry_py_last_characters(struct ry_str text, size_t count);

/* The first index from `at` on that is not white space. */
size_t ry_py_skip_space(struct ry_str text, size_t at);
struct ry_str ry_py_strip(struct ry_str text);

/* What \w matches. */
bool ry_py_is_word(uint32_t code);
bool ry_py_is_digits(struct ry_str text);

/* The small ASCII letter that `code` matches when case is ignored, or NUL. */
char ry_py_as_letter(uint32_t code);

/* The index after `word`, which is in small letters, if it is at `at` in any case; else 0. */
size_t ry_py_match_word(struct ry_str text, size_t at, const char *word);

struct ry_str ry_py_lower(struct ry_str text, struct ry_arena *arena);
struct ry_str ry_py_replace(struct ry_str text, const char *old, const char *with,
                            struct ry_arena *arena);

/* Replaces in turn: `pairs` is what, with what, what, ..., and NULL. */
struct ry_str ry_py_replace_each(struct ry_str text, const char *const *pairs,
                                 struct ry_arena *arena);

/* As float(), but false for what is not finite or has over RY_LONGEST_NUMBER characters. */
bool ry_py_read_float(struct ry_str text, double *value);

/* str(int(value)), for a finite value. */
struct ry_str ry_py_int_text(double value, struct ry_arena *arena);

/* What is inside the \boxed{...} that starts at `at`. NULL data if there is no such thing. */
struct ry_str ry_py_box_at(struct ry_str text, size_t at);

/* Whether it may be part of an identifier. Any byte beyond ASCII may. */
static inline bool ry_py_is_name_byte(char c)
{
    return ry_is_alnum(c) || c == '_' || (unsigned char)c >= 0x80;
}

#endif
