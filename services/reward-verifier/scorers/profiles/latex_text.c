/* pylatexenc has a character for a thousand commands, and drops any other. Here the usual ones of
 * both kinds are listed. The rest keep their names, so that they equal only themselves. */
#include "reward-verifier/scorers/profiles/latex_text.h"

#include "common/base/take.h"
#include "reward-verifier/scorers/text/python_text.h"

enum { MOST_DEPTH = 64 };

/* NAME=TEXT, with a space on either side. */
static const char SYMBOLS[] =
    " pi=π infty=∞ cup=∪ cap=∩ cdot=· times=× div=÷ pm=± mp=∓ circ=∘ le=≤ leq=≤ ge=≥ geq=≥ neq=≠"
    " approx=≈ equiv=≡ sim=∼ in=∈ mid=| vert=| prime=' ldots=… dots=… cdots=⋯ to=→ rightarrow=→"
    " emptyset=∅ varnothing=∅ angle=∠ perp=⊥ sum=∑ prod=∏ int=∫ ast=∗ ell=ℓ hbar=ħ langle=⟨"
    " rangle=⟩ lfloor=⌊ rfloor=⌋ lceil=⌈ rceil=⌉ lbrace={ rbrace=} {={ }=} &=& #=# _=_"
    " alpha=α beta=β gamma=γ delta=δ epsilon=ϵ varepsilon=ε zeta=ζ eta=η theta=θ kappa=κ lambda=λ"
    " mu=μ nu=ν xi=ξ rho=ρ sigma=σ tau=τ phi=ϕ varphi=φ chi=χ psi=ψ omega=ω Gamma=Γ Delta=Δ"
    " Theta=Θ Lambda=Λ Pi=Π Sigma=Σ Phi=Φ Psi=Ψ Omega=Ω ";

/* These lose only the backslash. */
static const char FUNCTIONS[] =
    " sin cos tan arcsin arccos arctan sinh cosh tanh exp ln log lim max min ";

static const char SPACES[] = " , ; : quad qquad ";

/* These vanish, and what follows them stays. */
static const char DROPPED[] =
    " left right big Big bigg Bigg bigl bigr Bigl Bigr displaystyle textstyle limits boxed fbox"
    " operatorname textnormal textcircled boldsymbol bm rm bf it phantom hline binom dbinom cfrac"
    " sec csc cot gcd det mod bmod pmod ne lt gt degree triangle ";

/* These are their argument. */
static const char WRAPPERS[] =
    " text textbf textit textrm textsc textsl emph mathrm overline underline widehat widetilde"
    " overrightarrow overleftarrow overbrace underbrace ";

/* These vanish with their argument. */
static const char DISCARDERS[] = " mbox texttt textsf textup textmd hspace color label ";

static const char MATRICES[] = " array pmatrix bmatrix smallmatrix ";

/* Where Unicode's mathematical alphabets have their A. */
static const struct {
    const char *name;
    uint32_t first;
} ALPHABETS[] = {{"mathbf", 0x1D400}, {"mathit", 0x1D434}, {"mathcal", 0x1D49C},
                 {"mathbb", 0x1D538}, {"mathsf", 0x1D5A0}, {"mathtt", 0x1D670}};

struct converter {
    struct ry_str text;
    size_t at;
    size_t depth;
    bool has_failed;
    struct ry_buffer out;
};

/* What follows the name in the list, if `after` does; else NULL data. */
static struct ry_str look_up(const char *list, struct ry_str name, char after)
{
    struct ry_str all = ry_str_of(list);

    for (size_t at = 0; name.size && (at = ry_str_search(all, at + 1, name)) != RY_NOT_FOUND;)
        if (list[at - 1] == ' ' && list[at + name.size] == after)
            return ry_str_from(all, at + name.size + 1);
    return (struct ry_str){0};
}

static bool is_listed(const char *list, struct ry_str name)
{
    return look_up(list, name, ' ').data;
}

static bool take(struct converter *converter, const char *mark)
{
    bool is_there = ry_str_has_at(converter->text, converter->at, mark);

    converter->at += is_there ? strlen(mark) : 0;
    return is_there;
}

static void skip_space(struct converter *converter)
{
    converter->at = ry_py_skip_space(converter->text, converter->at);
}

static bool goes_on(const struct converter *converter)
{
    return converter->at < converter->text.size && !converter->has_failed;
}

static void convert_item(struct converter *converter);

static void convert_until(struct converter *converter, const char *closer)
{
    while (goes_on(converter) && !take(converter, closer))
        convert_item(converter);
}

static void convert_argument(struct converter *converter)
{
    skip_space(converter);
    converter->has_failed |= !goes_on(converter);
    if (goes_on(converter) && converter->text.data[converter->at] != '}')
        convert_item(converter);
}

static void drop_argument(struct converter *converter)
{
    size_t size = converter->out.size;

    convert_argument(converter);
    converter->out.size = size;
}

static void drop_option(struct converter *converter)
{
    size_t size = converter->out.size;

    if (take(converter, "["))
        convert_until(converter, "]");
    converter->out.size = size;
}

/* Removes the output from `start` on, and returns it. The caller frees it. */
static struct ry_buffer take_output(struct converter *converter, size_t start)
{
    struct ry_buffer taken = {0};

    ry_buffer_append(&taken, ry_str_from(ry_buffer_text(&converter->out), start));
    converter->out.size = start;
    converter->out.failed |= taken.failed;
    return taken;
}

static void convert_in_alphabet(struct converter *converter, uint32_t first)
{
    size_t start = converter->out.size;

    convert_argument(converter);
    struct ry_buffer plain = take_output(converter, start);

    for (size_t i = 0; i < plain.size; i++) {
        char c = plain.data[i];
        char encoded[4] = {c};
        uint32_t place = (uint32_t)(ry_is_upper(c) ? c - 'A' : 26 + c - 'a');
        size_t size = ry_is_letter(c) ? ry_utf8_encode(first + place, encoded) : 1;

        ry_buffer_append(&converter->out, (struct ry_str){encoded, size});
    }
    ry_buffer_free(&plain);
}

static void strip_output(struct converter *converter, size_t start)
{
    struct ry_buffer taken = take_output(converter, start);

    ry_buffer_append(&converter->out, ry_py_strip(ry_buffer_text(&taken)));
    ry_buffer_free(&taken);
}

static struct ry_str take_environment_name(struct converter *converter)
{
    struct ry_str rest = ry_str_from(converter->text, converter->at);

    converter->has_failed |= ry_str_at(rest, 0) != '{';
    struct ry_str name = ry_str_from(ry_take_until(&rest, "}"), 1);

    converter->at = converter->text.size - rest.size;
    return name;
}

/* As [a b; c d]. */
static void convert_matrix(struct converter *converter)
{
    ry_buffer_append_char(&converter->out, '[');
    size_t cell = converter->out.size;

    while (goes_on(converter) && !take(converter, "\\\\\\end") && !take(converter, "\\end")) {
        const char *separator = take(converter, "&") ? " " : take(converter, "\\\\") ? ";" : NULL;

        if (!separator) {
            convert_item(converter);
            continue;
        }
        strip_output(converter, cell);
        if (*separator == ';')
            drop_option(converter);
        ry_buffer_append(&converter->out, ry_str_of(separator));
        cell = converter->out.size;
    }
    strip_output(converter, cell);
    ry_buffer_append_char(&converter->out, ']');
    take_environment_name(converter);
}

static void convert_environment(struct converter *converter)
{
    struct ry_str name = take_environment_name(converter);

    if (ry_str_is(name, "array") || ry_str_is(name, "tabular"))
        drop_argument(converter);
    if (is_listed(MATRICES, name))
        convert_matrix(converter);
}

/* False, with nothing read, unless the command takes arguments. */
static bool convert_with_arguments(struct converter *converter, struct ry_str name)
{
    for (size_t i = 0; i < RY_COUNT(ALPHABETS); i++) {
        if (ry_str_is(name, ALPHABETS[i].name)) {
            convert_in_alphabet(converter, ALPHABETS[i].first);
            return true;
        }
    }
    if (ry_str_is(name, "frac")) {
        convert_argument(converter);
        ry_buffer_append_char(&converter->out, '/');
        convert_argument(converter);
    } else if (ry_str_is(name, "sqrt")) {
        drop_option(converter);
        ry_buffer_append(&converter->out, RY_STR("√("));
        convert_argument(converter);
        ry_buffer_append_char(&converter->out, ')');
    } else if (ry_str_is(name, "\\")) {
        take(converter, "*");
        drop_option(converter);
        ry_buffer_append_char(&converter->out, '\n');
    } else if (ry_str_is(name, "begin")) {
        convert_environment(converter);
    } else if (ry_str_is(name, "end")) {
        take_environment_name(converter);
    } else if (is_listed(WRAPPERS, name)) {
        convert_argument(converter);
    } else if (is_listed(DISCARDERS, name)) {
        drop_argument(converter);
    } else {
        return false;
    }
    return true;
}

/* After the backslash. */
static void convert_command(struct converter *converter)
{
    size_t start = converter->at;
    size_t word_end = ry_str_skip(converter->text, start, ry_is_letter);
    bool is_word = word_end > start;

    converter->at = is_word ? word_end : ry_py_next(converter->text, start);
    struct ry_str name = ry_str_slice(converter->text, start, converter->at);
    struct ry_str symbol = look_up(SYMBOLS, name, '=');

    if (is_word)
        skip_space(converter);
    if (convert_with_arguments(converter, name))
        return;
    if (symbol.data)
        ry_buffer_append(&converter->out, ry_take_until(&symbol, " "));
    else if (ry_str_is(name, " ") || is_listed(SPACES, name))
        ry_buffer_append_char(&converter->out, ' ');
    else if (is_listed(FUNCTIONS, name))
        ry_buffer_append(&converter->out, name);
    else if (is_word && !is_listed(DROPPED, name))
        ry_buffer_format(&converter->out, "\\%.*s", RY_STR_ARG(name));
}

static void convert_characters(struct converter *converter)
{
    static const char *const ligatures[] = {"---", "—",      "--", "–", "''", "”",
                                            "~",   "\u00a0", "&",  " ", "}",  ""};
    size_t start = converter->at;

    for (size_t i = 0; i < RY_COUNT(ligatures); i += 2) {
        if (take(converter, ligatures[i])) {
            ry_buffer_append(&converter->out, ry_str_of(ligatures[i + 1]));
            return;
        }
    }
    converter->at = ry_py_next(converter->text, start);
    ry_buffer_append(&converter->out, ry_str_slice(converter->text, start, converter->at));
}

/* Reads at least a character, or fails. */
static void convert_item(struct converter *converter)
{
    if (++converter->depth > MOST_DEPTH)
        converter->has_failed = true;
    else if (take(converter, "{"))
        convert_until(converter, "}");
    else if (take(converter, "\\"))
        convert_command(converter);
    else
        convert_characters(converter);
    converter->depth--;
}

struct ry_str ry_latex_text(struct ry_str latex, struct ry_arena *arena)
{
    struct converter converter = {.text = latex};

    while (goes_on(&converter))
        convert_item(&converter);
    struct ry_str text = ry_arena_take(arena, &converter.out);

    return converter.has_failed ? (struct ry_str){0} : text;
}
