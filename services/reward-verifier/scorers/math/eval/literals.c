/* Written numbers, exactly. */
#include "reward-verifier/scorers/math/eval/evaluate.h"

enum { DIGITS_IN_WORD = 9 };

static ulong digit_value(char c)
{
    return (ulong)(ry_is_digit(c) ? c - '0' : ry_to_lower(c) - 'a' + 10);
}

/* Appends the digits to the numerator. As decimals, they scale the denominator too. */
static void append_digits(fmpq_t number, bool are_decimals, struct ry_str digits, ulong base)
{
    for (size_t at = 0; at < digits.size;) {
        ulong chunk = 0;
        ulong power = 1;

        for (size_t end = ry_min(at + DIGITS_IN_WORD, digits.size); at < end; at++) {
            chunk = chunk * base + digit_value(digits.data[at]);
            power *= base;
        }
        fmpz_mul_ui(fmpq_numref(number), fmpq_numref(number), power);
        fmpz_add_ui(fmpq_numref(number), fmpq_numref(number), chunk);
        if (are_decimals)
            fmpz_mul_ui(fmpq_denref(number), fmpq_denref(number), power);
    }
}

/* With x the digits so far and y those with one period more, the number is (y - x) / (10^b - 10^a).
 */
static void append_period(fmpq_t number, struct ry_str period)
{
    fmpq_t longer;

    fmpq_init(longer);
    fmpq_set(longer, number);
    append_digits(longer, true, period, 10);
    fmpz_sub(fmpq_numref(number), fmpq_numref(longer), fmpq_numref(number));
    fmpz_sub(fmpq_denref(number), fmpq_denref(longer), fmpq_denref(number));
    fmpq_clear(longer);
}

void ry_evaluate_literal(struct ry_eval *eval, const struct ry_node *node, struct ry_value *value)
{
    struct ry_str text = node->text;
    ulong base = node->kind == RY_NODE_NUMERAL ? (ulong)node->detail : 10;
    size_t point = ry_str_skip(text, 0, ry_is_alnum);
    size_t period = ry_str_skip(text, point + 1, ry_is_alnum);
    int64_t size = (int64_t)text.size;

    if (!ry_spend(eval, value,
                  size + size * size / 1024 + (point < text.size) * ry_exact_work(7 * size, true)))
        return;
    ry_value_set_integer(value, 0);
    append_digits(value->exact, false, ry_str_slice(text, 0, point), base);
    if (point == text.size)
        return;
    append_digits(value->exact, true, ry_str_slice(text, point + 1, period), base);
    if (ry_str_at(text, period) == '(')
        append_period(value->exact, ry_str_slice(text, period + 1, text.size - 1));
    fmpq_canonicalise(value->exact);
}
