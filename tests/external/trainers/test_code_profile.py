"""verl-code against verl's own prime_code, which runs these few harmless programs unconfined."""

import json

from verl.utils.reward_score import prime_code

from tests.support.command import score

PRINTED = ["1\n2", " 1 \n 2 \n", "1\n\n2", "1.0\n2", "1 2", "1000001", "-1000001", "a\n b", ""]
EXPECTED = ["1\n2\n", "1 \n2", "1\r\n2\r\n", "1\n\n2", "1  2", "1000000", "-1000000", "a\nb"]
RETURNED = ["3", "3.0", "(3, 4)", "[3]", "'3'", "None", "1 / 0"]


def cases():
    for text in PRINTED:
        yield f"print({text!r})", {"inputs": [""] * len(EXPECTED), "outputs": EXPECTED}
    for outputs in ([*"0123456789", "x"], [*"0x2"]):
        gold = {"inputs": [str(n) for n in range(len(outputs))], "outputs": outputs}
        yield "print(floor(float(input())))\nsys.exit(3)", gold
    for value in RETURNED:
        gold = {"fn_name": "f", "inputs": ["1", "2"], "outputs": ["[3, 4]", "[3, 4]"]}
        yield f"def f(x):\n    return {value}", gold
    yield "def f(x):\n    return x", {"fn_name": "f", "inputs": ["1", "2"], "outputs": ["1", "3"]}


def test_rewards_agree():
    rows = [
        {"response": f"```python\n{code}\n```", "ground_truth": json.dumps(gold)}
        for code, gold in cases()
    ]
    ours = [result["reward"] for result in score(rows, "--scorer", "verl-code", "--allow-code")]
    assert ours == [
        float(prime_code.compute_score(row["response"], row["ground_truth"], continuous=True)[0])
        for row in rows
    ]
