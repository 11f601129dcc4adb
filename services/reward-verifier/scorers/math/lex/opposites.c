#include "reward-verifier/scorers/math/lex/opposites.h"

static const struct ry_lexicon_row rows[] = {
    {RY_NEGATING_GROUP, 1, "non anti counter"},
    {1, 1, "north"},
    {1, 2, "south"},
    {1, 3, "east"},
    {1, 4, "west"},
    {1, 5, "northeast"},
    {1, 6, "northwest"},
    {1, 7, "southeast"},
    {1, 8, "southwest"},
    {1, 9, "left"},
    {1, 10, "right"},
    {1, 11, "up upward upwards"},
    {1, 12, "down downward downwards"},
    {1, 13, "forward"},
    {1, 14, "backward"},
    {1, 15, "inward"},
    {1, 16, "outward"},
    {2, 1, "increase increases increased gain gains profit rise rises more higher larger absorbed"},
    {2, 2, "decrease decreases decreased loss loses fall falls less fewer lower smaller released"},
    {3, 1, "odd"},
    {3, 2, "even"},
    {4, 1, "positive"},
    {4, 2, "negative"},
    {5, 1, "clockwise"},
    {5, 2, "counterclockwise anticlockwise"},
    {6, 1, "maximum maxima"},
    {6, 2, "minimum minima"},
    {7, 1, "horizontal"},
    {7, 2, "vertical"},
    {8, 1, "real"},
    {8, 2, "complex imaginary"},
    {9, 1, "prime"},
    {9, 2, "composite"},
    {10, 1, "before earlier"},
    {10, 2, "after later"},
    {10, 3, "above"},
    {10, 4, "below"},
    {10, 5, "older"},
    {10, 6, "younger"},
    {11, 1, "attractive"},
    {11, 2, "repulsive"},
};

const struct ry_lexicon_row *ry_opposite_find(struct ry_str word)
{
    static struct ry_lexicon lexicon = {.rows = rows, .count = RY_COUNT(rows)};

    return ry_lexicon_find_folded(&lexicon, word);
}
