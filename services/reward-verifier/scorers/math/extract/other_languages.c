/* Statements in languages other than English and Chinese. Little is known of their grammar, so
 * only the plainest forms commit. */
#include "common/base/lexicon.h"
#include "reward-verifier/scorers/math/extract/cues.h"
#include "reward-verifier/scorers/math/extract/stance_words.h"

#include <unictype.h>

enum { MOST_ADJECTIVES = 4, FIRST_UNSPACED = 0x600 };

enum kind { ADJECTIVE, VERB, FILLER, DOUBT };

static const struct ry_lexicon_row rows[] = {
    {ADJECTIVE, 0,
     "finale final correcte correcta correta corretta esatta giusta certa definitiva donc also "
     "poprawna akhir akhirnya yang benar án số đúng cuối cùng النهائية الصحيحة النهائي الصحيح "
     "نهایی "
     "สุดท้าย"},
    {VERB, 0,
     "est es é è ist lautet beträgt is luidt to brzmi adalah ialah là это равен будет هي هو है হলো "
     "হল"},
    {FILLER, 0,
     "la le el a o de donc also dus quindi dunque entonces então portanto "
     "l'option l'opzione opción opção alternativa letra option "
     "вариант "
     "environ aproximadamente circa etwa ungefähr примерно"},
    {DOUBT, 0,
     "pas non no não nicht kein keine niet nie tidak bukan değil değildir không не ні нет ou o "
     "oder of "
     "oppure lub albo atau veya hoặc или либо або peut quizás talvez forse vielleicht возможно "
     "moins plus menos más mais meno più mindestens höchstens mehr weniger größer kleiner больше "
     "меньше более менее faux fausse incorrecte incorrecta errada falsch неверно sauf fois carré "
     "veces vezes mal नहीं या না ليس ليست أو نیست یا"},
};

static bool is_of_kind(struct ry_str word, enum kind kind)
{
    static struct ry_lexicon lexicons[RY_COUNT(rows)] = {
        {.rows = rows + ADJECTIVE, .count = 1},
        {.rows = rows + VERB, .count = 1},
        {.rows = rows + FILLER, .count = 1},
        {.rows = rows + DOUBT, .count = 1},
    };

    return ry_lexicon_find_folded(&lexicons[kind], word);
}

static bool starts_with_digit(struct ry_str word)
{
    uint32_t code;

    ry_utf8_decode(word, 0, &code);
    return uc_decimal_value(code) >= 0;
}

size_t ry_foreign_cue_end(struct ry_str text, struct ry_cue cue, struct ry_statement *statement)
{
    static const char *const links[] = {":", "：",   "—",  "–",  "- ",
                                        "=", "は、", "は", "คือ", "สุดท้ายคือ"};
    size_t at = cue.start + cue.size;

    statement->is_foreign = true;
    if (text.data[at - 1] == ':')
        return at;
    at += ry_str_has_at(text, at, "nya") ? strlen("nya") : 0;
    for (size_t count = 0; count < MOST_ADJECTIVES; count++) {
        at = ry_str_skip_any(text, at, " *");
        for (size_t i = 0; i < RY_COUNT(links); i++)
            if (ry_str_has_at(text, at, links[i]))
                return at + strlen(links[i]);
        struct ry_str word = ry_word_at(text, at);

        statement->needs_value = true;
        if (is_of_kind(word, VERB))
            return at + word.size;

        /* Korean, Hindi and Turkish put their verb last. */
        if (!is_of_kind(word, ADJECTIVE))
            return ry_is_one_of(text.data[cue.start], "\xEB\xE0\xD9\xD8"
                                                      "cC") &&
                           (word.size <= 1 || starts_with_digit(word))
                       ? at
                       : RY_NOT_FOUND;
        statement->needs_value = false;
        at += word.size;
    }
    return RY_NOT_FOUND;
}

/* For the scripts whose words are not set apart. */
static bool has_unspaced_doubt(struct ry_str text)
{
    static const char *const doubts[] = {
        "ではな", "ではあり", "じゃな", "でな", "か",   "または", "以上", "以下", "未満", "より",
        "乗",     "倍",       "아니",   "아닙", "아닌", "또는",   "혹은", "이나", "이상", "이하",
        "보다",   "제곱",     "만",     "억",   "천",   "ไม่",     "หรือ",  "กว่า",
    };

    for (size_t i = 0; i < RY_COUNT(doubts); i++)
        if (ry_str_find(text, 0, doubts[i]) != RY_NOT_FOUND)
            return true;
    return false;
}

/* Whether the character is a letter of a script whose words are stuck to numbers, or follow them as
 * a verb: "42です", "42입니다", "42 है". */
static bool is_suffix(uint32_t code)
{
    return (code >= FIRST_UNSPACED && code <= 0xE7F && uc_decimal_value(code) < 0) ||
           (code >= 0x3041 && code <= 0x30FF) || (code >= 0xAC00 && code <= 0xD7A3);
}

struct ry_str ry_plain_foreign_statement(struct ry_str text)
{
    struct ry_str word;
    size_t end = RY_NOT_FOUND;

    while ((word = ry_word_at(text, 0)).size && word.size < text.size &&
           !ry_is_option_label(word) && is_of_kind(word, FILLER))
        text = ry_str_trim(ry_str_from(text, word.size));
    if (has_unspaced_doubt(text))
        return RY_STR("");
    for (size_t at = 0; at < text.size; at += ry_max(word.size, 1))
        if (is_of_kind(word = ry_word_at(text, at), DOUBT))
            return RY_STR("");
    for (size_t at = 0, size; at < text.size; at += size) {
        uint32_t code;

        size = ry_utf8_decode(text, at, &code);
        if (end != RY_NOT_FOUND && ry_is_digit(text.data[at]))
            return RY_STR("");
        if (end == RY_NOT_FOUND &&
            (is_suffix(code) || (code == '\'' && ry_is_digit(ry_str_at(text, at - 1)))))
            end = at;
    }
    return ry_str_trim(ry_str_slice(text, 0, end));
}
