#include "reward-verifier/scorers/math/extract/stance_words.h"

#include "common/base/lexicon.h"

enum { LONGEST_WORD = 48 };

static const struct ry_lexicon_row rows[] = {
    {RY_ROLE_LIGHT, 0,
     "the a an it we you this our be been being equal to just simply really definitely certainly "
     "clearly surely obviously have has had am do does did will would must can on as at all option "
     "choice letter value result final well now ever even quite made make go with one out in fact "
     "try take pick let second course indeed exactly statement either only for by means however "
     "though although still please like equivalently la el die het es é è"},
    {RY_ROLE_LIGHT | RY_ROLE_RIGHT, 0, "likely"},
    {RY_ROLE_IS, 0, "is seems looks was were equals it's that's"},
    {RY_ROLE_REPORTS, 0, "that think believe say claim conclude way case get"},
    {RY_ROLE_NOT, 0,
     "not nobody never cannot nothing none 不是 并非 nicht pas non não niet nie не tidak bukan "
     "không"},
    {RY_ROLE_NOT | RY_ROLE_DOUBTS, 0, "nor neither"},
    {RY_ROLE_NO, 0, "no nope nah"},
    {RY_ROLE_WRONG, 0,
     "incorrect mistake mistaken miscalculation trap error typo flawed mauvaise fausse falsche "
     "неверный Неверный неправильный Неправильный"},
    {RY_ROLE_WRONG | RY_ROLE_FAILS, 0,
     "wrong contradicts fails ruled rejected discarded eliminated excluded miscalculated "
     "miscounted misread overcounts undercounts"},
    {RY_ROLE_WRONG | RY_ROLE_OF_FACTS, 0, "false untrue invalid impossible extraneous"},
    {RY_ROLE_RIGHT | RY_ROLE_OF_FACTS, 0, "valid satisfy work works possible hold solution"},
    {RY_ROLE_RIGHT | RY_ROLE_OF_FACTS | RY_ROLE_CORRECTS, 0, "true"},
    {RY_ROLE_RIGHT, 0, "know acceptable plausible"},
    {RY_ROLE_RIGHT | RY_ROLE_CORRECTS, 0, "correct right"},
    {RY_ROLE_RIGHT | RY_ROLE_ANSWER, 0, "answer"},
    {RY_ROLE_OWN, 0, "i i'm i've i'd i'll my above previous earlier boxed"},
    {RY_ROLE_DOUBTS, 0,
     "doubt unlikely deny reject rule tempting tempted naively naive wrongly incorrectly "
     "mistakenly"},
    {RY_ROLE_OR, 0,
     "or alternatively alternative otherwise else backup fallback failing ou oder oppure lub atau "
     "veya hoặc или либо 或 "
     "或者"},
    {RY_ROLE_MAYBE, 0, "maybe perhaps possibly could might may possibility guess probably"},
    {RY_ROLE_OTHER, 0, "also another too equally"},
    {RY_ROLE_OTHER | RY_ROLE_CONTRAST, 0, "other"},
    {RY_ROLE_IF, 0,
     "if suppose supposing assume assuming whether unless depending si se wenn falls если Если"},
    {RY_ROLE_THEN, 0, "then so therefore thus hence"},
    {RY_ROLE_PAUSE, 0, "wait actually oops whoops sorry hmm oh reflection edit"},
    {RY_ROLE_PAUSE | RY_ROLE_AMENDS, 0, "correction"},
    {RY_ROLE_AMENDS, 0, "forgot overlooked missed"},
    {RY_ROLE_PAUSE | RY_ROLE_DOUBTS, 0, "thought"},
    {RY_ROLE_UNDO, 0,
     "scratch disregard ignore forget retract withdraw kidding joking nevermind mind back"},
    {RY_ROLE_CORRECTS, 0, "real actual should meant corrected"},
    {RY_ROLE_CORRECTS | RY_ROLE_REPORTS, 0, "mean"},
    {RY_ROLE_CORRECTS | RY_ROLE_CONTRAST, 0, "instead rather"},
    {RY_ROLE_CONTRAST, 0, "anything"},
    {RY_ROLE_THAN, 0, "than of"},
    {RY_ROLE_THAN | RY_ROLE_LINK, 0, "but"},
    {RY_ROLE_ABOUT, 0, "about approximately approx roughly around"},
    {RY_ROLE_BOUND, 0, "least most more less fewer greater larger smaller under over away"},
    {RY_ROLE_OPERATES, 0,
     "twice thrice double triple half square cube root reciprocal inverse multiple power negative "
     "plus minus times choose divided multiplied raised"},
    {RY_ROLE_OPERATED, 0,
     "squared cubed doubled tripled halved negated factorial repeating recurring"},
    {RY_ROLE_LINK, 0, "which and"},
    {RY_ROLE_BECAUSE, 0, "because since"},
};

unsigned ry_roles_of(struct ry_str word)
{
    static struct ry_lexicon lexicon = {.rows = rows, .count = RY_COUNT(rows)};

    if (!word.size)
        return 0;
    const struct ry_lexicon_row *row = ry_lexicon_find_folded(&lexicon, word);

    if (row)
        return (unsigned)row->kind;
    if (ry_str_is(word, "o")) /* Spanish and Italian. A capital names a point. */
        return RY_ROLE_OR;
    if (ry_str_ends_with(word, "’s"))
        return ry_roles_of(ry_str_slice(word, 0, word.size - strlen("’s"))) ? RY_ROLE_IS : 0;
    if (ry_str_ends_with(word, "n't") || ry_str_ends_with(word, "n’t") ||
        ry_str_ends_with(word, "不是"))
        return RY_ROLE_NOT;
    if ((word.data[0] & 0x80) &&
        (ry_str_is(word, "不对") || ry_str_ends_with(word, "是错误的") ||
         ry_str_ends_with(word, "是错的") || ry_str_ends_with(word, "错了") ||
         ry_str_has_at(word, 0, "ではな") || ry_str_has_at(word, 0, "ではありません")))
        return RY_ROLE_IS | RY_ROLE_WRONG | RY_ROLE_FAILS;
    return 0;
}

static bool is_wide_word_byte(struct ry_str text, size_t at)
{
    size_t start = at;

    while (at - start < 3 && (ry_str_at(text, start) & 0xC0) == 0x80)
        start--;
    size_t size = ry_str_at(text, start) == '\'' ? 1 : ry_str_has_at(text, start, "’") ? 3 : 0;

    if (size)
        return ry_is_letter(ry_str_at(text, start - 1)) &&
               ry_is_letter(ry_str_at(text, start + size));

    /* These first bytes start signs, dashes, emoji and the punctuation of Chinese. */
    return !ry_is_one_of(ry_str_at(text, start), "\xC2\xE2\xEF\xF0") &&
           !ry_str_has_at(text, start, "\xE3\x80");
}

RY_INLINE bool is_word_byte(struct ry_str text, size_t at)
{
    char c = text.data[at];

    return ry_is_lower((char)(c | 0x20)) ||
           (c != ' ' && (c == '\'' || (c & 0x80)) && is_wide_word_byte(text, at));
}

bool ry_is_in_word(struct ry_str text, size_t at)
{
    return at < text.size && is_word_byte(text, at);
}

struct ry_str ry_word_at(struct ry_str text, size_t at)
{
    size_t limit = ry_min(text.size, at + LONGEST_WORD);
    size_t start = ry_min(at, limit);
    size_t end = start;

    while (end < limit && is_word_byte(text, end))
        end++;
    return ry_str_slice(text, start, end);
}

struct ry_str ry_word_before(struct ry_str text, size_t end)
{
    end = end <= text.size ? end : 0;
    size_t limit = end - ry_min(end, LONGEST_WORD);
    size_t start = end;

    while (start > limit && is_word_byte(text, start - 1))
        start--;
    return ry_str_slice(text, start, end);
}

bool ry_is_option_label(struct ry_str text)
{
    if (text.size == 3 && text.data[0] == '(' && text.data[2] == ')')
        text = ry_str_slice(text, 1, 2);
    return text.size == 1 && text.data[0] >= 'A' && text.data[0] <= 'J';
}

bool ry_names_option(struct ry_str text)
{
    size_t at = ry_str_skip_any(text, 0, "$* ");

    while (ry_str_has_at(text, at, "\\text") || ry_str_has_at(text, at, "\\math"))
        at = ry_str_skip_any(text, ry_str_skip(text, at + 1, ry_is_letter), "{ ");
    at += ry_str_at(text, at) == '(';
    return ry_is_option_label(ry_str_slice(text, at, at + 1)) &&
           (at + 1 == text.size || ry_is_one_of(text.data[at + 1], ")}$"));
}
