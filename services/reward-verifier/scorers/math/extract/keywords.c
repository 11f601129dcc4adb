/* The spellings of the cues, and the search for them. */
#include "common/base/scan.h"
#include "reward-verifier/scorers/math/extract/cues.h"

/* A group is the scanner's: its members start alike. ASCII letters are in lower case. */
static const struct spelling {
    unsigned group;
    enum ry_cue_kind kind;
    const char *text;
} spellings[] = {
    {0, RY_CUE_BOX, "boxed"},         {0, RY_CUE_BOX, "\boxed"},
    {1, RY_CUE_BOX, "fbox"},          {1, RY_CUE_BOX, "\fbox"},
    {0, RY_CUE_BOX, "_box|"},         {2, RY_CUE_ANSWER, "answer"},
    {2, RY_CUE_SHORT, "ans:"},        {3, RY_CUE_RESULT, "result"},
    {5, RY_CUE_RESULT, "solution"},   {5, RY_CUE_VALUE, "value"},
    {4, RY_CUE_OPTION, "option"},     {4, RY_CUE_OPTION, "choice"},
    {6, RY_CUE_CHINESE, "答案"},      {6, RY_CUE_CHINESE, "答："},
    {6, RY_CUE_CHINESE, "答:"},       {6, RY_CUE_CHINESE, "故选"},
    {6, RY_CUE_FOREIGN, "答え"},      {6, RY_CUE_FOREIGN, "正解"},
    {6, RY_CUE_FOREIGN, "답은"},      {6, RY_CUE_FOREIGN, "답:"},
    {0, RY_CUE_FOREIGN, "réponse"},   {3, RY_CUE_FOREIGN, "respuesta"},
    {3, RY_CUE_FOREIGN, "resposta"},  {3, RY_CUE_FOREIGN, "risposta"},
    {2, RY_CUE_FOREIGN, "antwort"},   {2, RY_CUE_FOREIGN, "antwoord"},
    {4, RY_CUE_FOREIGN, "odpowiedź"}, {5, RY_CUE_FOREIGN, "cevap"},
    {5, RY_CUE_FOREIGN, "jawaban"},   {7, RY_CUE_FOREIGN, "ответ"},
    {7, RY_CUE_FOREIGN, "Ответ"},     {7, RY_CUE_FOREIGN, "відповідь"},
    {7, RY_CUE_FOREIGN, "Відповідь"}, {7, RY_CUE_FOREIGN, "đáp"},
    {7, RY_CUE_FOREIGN, "Đáp"},       {7, RY_CUE_FOREIGN, "إجابة"},
    {7, RY_CUE_FOREIGN, "جواب"},      {7, RY_CUE_FOREIGN, "پاسخ"},
    {6, RY_CUE_FOREIGN, "उत्तर"},      {6, RY_CUE_FOREIGN, "উত্তর"},
    {6, RY_CUE_FOREIGN, "คำตอบ"},
};

static struct ry_keywords keywords;
static uint64_t spellings_by_first_byte[256];

__attribute__((constructor)) static void index_spellings(void)
{
    _Static_assert(RY_COUNT(spellings) <= 64, "each needs a bit");
    for (size_t i = 0; i < RY_COUNT(spellings); i++) {
        unsigned char first = (unsigned char)spellings[i].text[0];

        ry_keywords_add(&keywords, spellings[i].group, spellings[i].text);
        spellings_by_first_byte[first] |= UINT64_C(1) << i;
        if (ry_is_lower((char)first))
            spellings_by_first_byte[first - 'a' + 'A'] |= UINT64_C(1) << i;
    }
}

bool ry_previous_cue(struct ry_str text, size_t end, struct ry_cue *cue)
{
    const struct ry_scanner *scanner = ry_scanner();

    while ((end = scanner->last_keyword(text, end, &keywords)) != RY_NOT_FOUND) {
        for (uint64_t left = spellings_by_first_byte[(unsigned char)text.data[end]]; left;
             left &= left - 1) {
            const struct spelling *spelling = &spellings[__builtin_ctzll(left)];
            size_t size = 1;

            while (spelling->text[size] &&
                   spelling->text[size] == ry_to_lower(ry_str_at(text, end + size)))
                size++;
            if (!spelling->text[size]) {
                *cue = (struct ry_cue){spelling->kind, end, size};
                return true;
            }
        }
    }
    return false;
}
