#include "reward-verifier/math/lex/words.h"

#include "common/lexicon.h"

#define NUMBER(value, spellings)                                                                   \
    {                                                                                              \
        RY_WORD_NUMBER, value, spellings                                                           \
    }

static const struct ry_lexicon_row word_rows[] = {
    {RY_WORD_DOUBT, 0,
     "not never cannot neither nor either or maybe perhaps possibly probably likely unlikely might "
     "could may guess unless if whether except excluding between suppose assume assuming wrong "
     "incorrect unsure uncertain alternatively isn't aren't wasn't can't don't doesn't didn't "
     "won't wouldn't shouldn't couldn't"},
    {RY_WORD_BOUND, 0, "than least most over under exceeds exceeding within beyond upto"},
    {RY_WORD_ARITHMETIC, 0,
     "squared cubed plus twice double triple half halves thirds fourths fifths sixths sevenths "
     "eighths ninths tenths hundredths thousandths root reciprocal divided multiplied divisible "
     "multiple multiples opposite"},
    {RY_WORD_FILLER, 0,
     "about approximately approx roughly exactly only just simply indeed 约 大约"},
    {RY_WORD_VERDICT, 0,
     "yes no true false undefined none impossible infinite dne diverges converges"},
    {RY_WORD_REMARK, 0,
     "answer correct right valid reasonable consistent confirmed verified accurate unknown unclear "
     "clear "
     "obvious given shown below above follows following same unchanged boxed here final still "
     "therefore thus"},
    {RY_WORD_CHECKING, 0, "check checking verify verifying confirm confirming test testing"},
    {RY_WORD_DOMAIN, 0,
     "all any some every each is are an being arbitrary constant constants integer integers real "
     "reals number numbers positive natural nonnegative whole"},
    NUMBER(0, "zero"),
    NUMBER(1, "one"),
    NUMBER(2, "two"),
    NUMBER(3, "three"),
    NUMBER(4, "four"),
    NUMBER(5, "five"),
    NUMBER(6, "six"),
    NUMBER(7, "seven"),
    NUMBER(8, "eight"),
    NUMBER(9, "nine"),
    NUMBER(10, "ten"),
    NUMBER(11, "eleven"),
    NUMBER(12, "twelve"),
    NUMBER(13, "thirteen"),
    NUMBER(14, "fourteen"),
    NUMBER(15, "fifteen"),
    NUMBER(16, "sixteen"),
    NUMBER(17, "seventeen"),
    NUMBER(18, "eighteen"),
    NUMBER(19, "nineteen"),
    NUMBER(20, "twenty"),
    NUMBER(30, "thirty"),
    NUMBER(40, "forty"),
    NUMBER(50, "fifty"),
    NUMBER(60, "sixty"),
    NUMBER(70, "seventy"),
    NUMBER(80, "eighty"),
    NUMBER(90, "ninety"),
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

bool ry_chinese_has_doubt(struct ry_str text)
{
    static const char *const doubts[] = {"不是", "不等", "不为", "不对", "并非",
                                         "可能", "也许", "或",   "至少", "至多",
                                         "大于", "小于", "以上", "以下", "如果"};

    if (text.size == 0 || (unsigned char)text.data[0] < 0x80)
        return false;
    for (size_t i = 0; i < RY_COUNT(doubts); i++)
        if (ry_str_find(text, 0, doubts[i]) != RY_NOT_FOUND)
            return true;
    return false;
}
