#include "reward-verifier/scorers/math/lex/words.h"

#include "common/base/lexicon.h"

static const struct ry_lexicon_row word_rows[] = {
    {RY_WORD_DOUBT, 0,
     "not never cannot neither nor either or maybe perhaps possibly probably likely unlikely might "
     "could may guess unless if whether except excluding between suppose assume assuming wrong "
     "incorrect unsure uncertain alternatively isn't aren't wasn't can't don't doesn't didn't "
     "won't wouldn't shouldn't couldn't"},
    {RY_WORD_BOUND, 0, "than least most over under exceeds exceeding within beyond upto but"},
    {RY_WORD_ARITHMETIC, 0,
     "squared cubed plus twice double triple factorial root reciprocal divided multiplied "
     "divisible multiple multiples opposite sixths sevenths eighths ninths"},
    {RY_WORD_ARITHMETIC, 2, "half halves"},
    {RY_WORD_ARITHMETIC, 3, "thirds"},
    {RY_WORD_ARITHMETIC, 4, "fourths"},
    {RY_WORD_ARITHMETIC, 5, "fifths"},
    {RY_WORD_ARITHMETIC, 10, "tenths"},
    {RY_WORD_ARITHMETIC, 100, "hundredths"},
    {RY_WORD_ARITHMETIC, 1000, "thousandths"},
    {RY_WORD_PART, 3, "third"},
    {RY_WORD_PART, 4, "quarter quarters fourth"},
    {RY_WORD_PART, 5, "fifth"},
    {RY_WORD_RELATIVE, 0, "power square cube factor divisor inverse different far"},
    {RY_WORD_REFERENCE, 0, "step equation formula figure base line case part problem question"},
    {RY_WORD_PRECISION, 0, "decimal significant"},
    {RY_WORD_FILLER, 0,
     "about approximately approx roughly exactly only just simply indeed still therefore thus 约 "
     "大约 第"},
    {RY_WORD_VERDICT, 0,
     "yes no true false undefined none impossible infinite dne diverges converges"},
    {RY_WORD_REMARK, 0,
     "answer correct valid reasonable consistent confirmed verified accurate unknown unclear clear "
     "obvious shown independent follows following"},
    {RY_WORD_METHOD, 0,
     "right given found rounded expressed written obtained calculated derived based below above "
     "same unchanged boxed here final"},
    {RY_WORD_CHECKING, 0, "check checking verify verifying confirm confirming test testing"},
    {RY_WORD_DOMAIN, 0,
     "all any some every each is are an being arbitrary constant constants integer integers real "
     "reals number numbers positive natural nonnegative whole"},
    {RY_WORD_NUMBER, 0, "zero"},
    {RY_WORD_NUMBER, 1, "one"},
    {RY_WORD_NUMBER, 2, "two"},
    {RY_WORD_NUMBER, 3, "three"},
    {RY_WORD_NUMBER, 4, "four"},
    {RY_WORD_NUMBER, 5, "five"},
    {RY_WORD_NUMBER, 6, "six"},
    {RY_WORD_NUMBER, 7, "seven"},
    {RY_WORD_NUMBER, 8, "eight"},
    {RY_WORD_NUMBER, 9, "nine"},
    {RY_WORD_NUMBER, 10, "ten"},
    {RY_WORD_NUMBER, 11, "eleven"},
    {RY_WORD_NUMBER, 12, "twelve"},
    {RY_WORD_NUMBER, 13, "thirteen"},
    {RY_WORD_NUMBER, 14, "fourteen"},
    {RY_WORD_NUMBER, 15, "fifteen"},
    {RY_WORD_NUMBER, 16, "sixteen"},
    {RY_WORD_NUMBER, 17, "seventeen"},
    {RY_WORD_NUMBER, 18, "eighteen"},
    {RY_WORD_NUMBER, 19, "nineteen"},
    {RY_WORD_NUMBER, 20, "twenty"},
    {RY_WORD_NUMBER, 30, "thirty"},
    {RY_WORD_NUMBER, 40, "forty"},
    {RY_WORD_NUMBER, 50, "fifty"},
    {RY_WORD_NUMBER, 60, "sixty"},
    {RY_WORD_NUMBER, 70, "seventy"},
    {RY_WORD_NUMBER, 80, "eighty"},
    {RY_WORD_NUMBER, 90, "ninety"},
};

enum ry_word_class ry_word_class(struct ry_str word, int *number)
{
    static struct ry_lexicon lexicon = {.rows = word_rows, .count = RY_COUNT(word_rows)};
    const struct ry_lexicon_row *row = ry_lexicon_find_folded(&lexicon, word);

    /* The month is no hedge. */
    if (!row || ry_str_is(word, "May"))
        return ry_str_ends_with(word, "n’t") ? RY_WORD_DOUBT : RY_WORD_PLAIN;
    if (number)
        *number = row->detail;
    return (enum ry_word_class)row->kind;
}

int ry_ordinal_value(struct ry_str word)
{
    static const char *const ordinals[] = {"first",       "second",     "third",      "fourth",
                                           "fifth",       "sixth",      "seventh",    "eighth",
                                           "ninth",       "tenth",      "eleventh",   "twelfth",
                                           "thirteenth",  "fourteenth", "fifteenth",  "sixteenth",
                                           "seventeenth", "eighteenth", "nineteenth", "twentieth"};

    for (size_t i = 0; i < RY_COUNT(ordinals); i++)
        if (ry_str_equal_nocase(word, ry_str_of(ordinals[i])))
            return (int)i + 1;
    return 0;
}

bool ry_chinese_has_doubt(struct ry_str text)
{
    static const char *const doubts[] = {
        "不是", "不等", "不为", "不对", "并非",   "可能",   "也许",   "如果", "至少",
        "至多", "大于", "小于", "以上", "以下",   "根号",   "分之",   "一半", "个半",
        "倒数", "倍数", "倍根", "或",   "的平方", "的立方", "相反数", "乘以", "除以",
        "加上", "减去", "次方", "次幂", "阶乘",   "ない",   "ません", "以外", "未満",
        "아니", "아닙", "이상", "이하", "제곱",   "नहीं",
    };

    if (text.size == 0 || (unsigned char)text.data[0] < 0x80)
        return false;
    for (size_t i = 0; i < RY_COUNT(doubts); i++)
        if (ry_str_find(text, 0, doubts[i]) != RY_NOT_FOUND)
            return true;
    return false;
}
