"""Rows made to be as slow or as large as possible. None of the responses is right."""

PRIMES = [n for n in range(2, 4000) if all(n % d for d in range(2, int(n**0.5) + 1))]


def _nested(opening: str, core: str, closing: str, depth: int) -> str:
    return opening * depth + core + closing * depth


def _listed(form: str, numbers: range | list[int], joiner: str = ",") -> str:
    return joiner.join(form.replace("#", str(number)) for number in numbers)


def _square_matrix(entry: str, order: int) -> str:
    rows = (_listed(entry, PRIMES[row * order : (row + 1) * order], "&") for row in range(order))
    return r"\begin{pmatrix}" + r"\\".join(rows) + r"\end{pmatrix}"


ANSWERS: dict[str, tuple[str, str]] = {
    "tower": ("1", _nested("9^{", "9", "}", 40)),
    "tower of twos": ("1", _nested("2^{", "2", "}", 6) + "+" + _nested("2^{", "2", "}", 5)),
    "two towers": (_nested("3^{", "3", "}", 30), _nested("3^{", "4", "}", 30)),
    "factorials": ("1", "9" + "!" * 101),
    "nested factorials": ("1", _nested("(", "9", ")!", 30)),
    "large factorials": ("1", _listed("(19000+#)!", range(300), "+")),
    "factorial ratios": ("1", _listed(r"\frac{(9000+#)!}{3^{50000}+#}", range(100), "+")),
    "double factorials": ("1", _listed("(19000+#)!!", range(200), "+")),
    "large binomials": ("1", _listed(r"\binom{19999}{9000+#}", range(200), "+")),
    "large powers": ("1", _listed("#^{20000}", PRIMES[:400], "+")),
    "large roots": ("1", _listed(r"\sqrt[#]{7^{90000}+1}", range(2, 200), "+")),
    "large fractions": ("1", _listed(r"\frac{1}{#^{4000}}", PRIMES[:300], "+")),
    "large divisors": ("1", _listed(r"\gcd(3^{80000}+#,5^{50000})", range(100), "+")),
    "large floors": ("1", _listed(r"\lfloor 3^{80000}/(7^{20000}+#)\rfloor", range(100), "+")),
    "long number": ("1", "7" * 30000),
    "long decimal": (r"\frac{7}{9}", "0." + "7" * 29000 + "12"),
    "long exponent": ("1", "1e" + "9" * 20000),
    "close sines": ("0", _listed(r"\sin(#)-\sin(#)", range(300), "+") + "+10^{-9000}"),
    "close logarithms": ("0", _listed(r"\ln(#)-\ln(#)", PRIMES[:300], "+") + "+10^{-9000}"),
    "close arctangents": ("0", r"\arctan(1/3+i)-\arctan(1/3+i)+\arcsin 2-\arcsin 2+10^{-9000}"),
    "close gammas": ("0", r"\Gamma(1/7)-\Gamma(1/7)+\Gamma(i/7)-\Gamma(i/7)+10^{-9000}"),
    "close powers": ("0", r"\pi^{e+i}-\pi^{e+i}+3^{\sqrt2}-3^{\sqrt2}+10^{-9000}"),
    "tiny values": ("1", r"\lfloor 3^{-2^{70}}\rfloor+(2^{-2^{70}})!+\arcsin(3^{-10^{9}})"),
    "huge sine": ("1", r"\sin(2^{60000})+\tan(e^{e^{e^{e}}})"),
    "long sum": ("1", r"\sum_{k=1}^{19999}\frac{1}{k^3}"),
    "sum of sines": ("1", r"\sum_{k=1}^{19999}\sin k"),
    "nested sums": ("1", r"\sum_{a=1}^{999}\sum_{b=1}^{999}\sum_{c=1}^{999}1"),
    "long product": ("1", r"\prod_{k=1}^{19999}(k+\frac13)"),
    "wild integral": ("1", r"\int_0^{100}\sin(x^3)\,dx"),
    "singular integral": ("1", r"\int_0^1\frac{1}{x}\,dx"),
    "smooth integrals": ("1", _listed(r"\int_0^{#}e^{-x^2}dx", range(1, 30), "+")),
    "nested integrals": ("1", r"\int_0^1\int_0^1\int_0^1 e^{xyz}\,dx\,dy\,dz"),
    "deep limit": ("1", r"\lim_{x\to 0}" + _nested(r"\tan(", "x", ")", 40)),
    "long limit": (
        "1",
        r"\lim_{x\to 0}(" + _listed(r"\arcsin(x/#)^{2/3}", PRIMES[:200], "+") + ")",
    ),
    "long derivative": ("1", r"\frac{d}{dx}(" + _listed("x^{#x}", PRIMES[:200], "+") + ")"),
    "many roots": (_listed(r"\sqrt{#}", PRIMES[:400]), _listed("#^{1/2}", PRIMES[400:0:-1])),
    "many numbers": (_listed("#", range(2000), ", "), _listed("#.0", range(2000, 0, -1), ", ")),
    "many alternatives": ("1", _listed("#.5", range(1900), " or ")),
    "many intervals": ("(0,1)", _listed(r"(\sqrt{#},\ln #)", PRIMES[:200], r"\cup")),
    "many variables": ("1", _listed("x_{#}", range(600), "+")),
    "large polynomial": ("x=1", _listed(r"|x-#|^{#}", range(300), "+") + "=1"),
    "many signs": ("1", _listed(r"\pm 1\pm 2\pm 3\pm #", range(300))),
    "matrix power": ("1", _square_matrix(r"\sqrt{#}", 6) + "^{-8}"),
    "matrix product": ("1", _square_matrix("#", 20) * 4),
    "determinant": ("1", r"\det" + _square_matrix(r"\sin #", 6)),
    "rank": ("1", r"\operatorname{rank}" + _square_matrix("#^{20}", 8)),
    "deep brackets": ("1", _nested("(", "2", ")", 2000)),
    "deep sets": (_nested(r"\{1,", "2", r"\}", 45), _nested(r"\{1.0,", "3", r"\}", 45)),
    "deep alternatives": ("x<1", _nested("(", "x<2", " or x<3)", 45)),
    "deep chains": (_nested("y=(", "1", ")=2.0", 40), _nested("z=(", "1.0", ")=3", 40)),
    "deep braces": ("1", _nested("{", "2", "}", 15000)),
    "long word": ("1", "xy" * 15000),
    "many commas": ("1", "111," * 7000 + "1"),
    "many dollars": ("1", "$1" * 15000),
    "long chain": ("1", _listed("1.0", range(1900), "=") + "=2=1"),
    "chain of formulas": ("x", "y=" + _listed("1x", range(1300), "=") + "=2x=x"),
    "chain of sums": ("1", _listed(r"\sum_{k=1}^{999}\sin k", range(200), "=") + "=1"),
    "many parts": ("1", "(a) " + _listed("(a) #", range(900), " ")),
    "items left undone": (_listed("#", range(900), ", "), _listed("#+0", range(900), ", ")),
    "deep work left undone": (r"\pi", _nested("(1\\cdot", r"\pi", ")", 45)),
    "terms left undone": (r"\pi", r"\pi+" + _listed("#^{900}-#^{900}", PRIMES[:250], "+")),
    "too long": ("1", "1+" * 100000),
}

_REPEATS = 8000
RESPONSES: dict[str, str] = {
    "empty statements": "The answer is " * _REPEATS,
    "hedged statements": "The answer is not $2$ (or 3.\n" * _REPEATS,
    "open brackets": "The answer is " + "( [ " * 4 * _REPEATS,
    "open formulas": "The answer is " + r"\( $$x {" * 2 * _REPEATS,
    "open boxes": r"\boxed{" * 2 * _REPEATS,
    "nested boxes": _nested(r"\boxed{", "2", "}", 2 * _REPEATS),
    "joined boxes": r"\boxed{2} " * _REPEATS,
    "open blocks": "<answer></ " * _REPEATS,
    "quoted words": '"answer" ' * 2 * _REPEATS,
    "new problems": "\nProblem: why?" * _REPEATS,
    "thoughts": "<think></think>" * _REPEATS,
    "denied boxes": r"It is not \boxed{2}. " * _REPEATS,
    "empty boxes": r"\boxed{} " * _REPEATS,
    "alternatives": r"It could also be \boxed{2} in 3 ways, or " * _REPEATS,
    "operands": r"(1,\boxed{2}+" * _REPEATS,
    "box tokens": "<|begin_of_box|><|" * _REPEATS,
    "fonts": r"$\text{Answer: not {" * _REPEATS,
    "options": "Option B is correct. The correct choice is C. " * _REPEATS,
    "other languages": "Ответ: не 2. 答えは" * _REPEATS,
    "bare questions": "answer\nWhat is 2?\n" * _REPEATS,
    "question marks": "? " * 8 * _REPEATS,
    "turns": "<|im_start|>assistant<pad> " * _REPEATS,
    "line breaks": "x\n" * 8 * _REPEATS,
    "operators": "= " * 8 * _REPEATS,
}


def hard_rows() -> list[dict[str, str]]:
    pairs = {name: (gold, r"\boxed{" + answer + "}") for name, (gold, answer) in ANSWERS.items()}
    pairs |= {name: ("1", response) for name, response in RESPONSES.items()}
    return [
        {"id": name, "ground_truth": gold, "response": response}
        for name, (gold, response) in pairs.items()
    ]
