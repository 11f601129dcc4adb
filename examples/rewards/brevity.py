"""A reward function: the last number must be the gold, and a long response earns less."""

import re


def compute_score(data_source, solution_str, ground_truth, extra_info=None):
    numbers = re.findall(r"-?\d+(?:\.\d+)?", solution_str.replace(",", ""))
    is_right = bool(numbers) and float(numbers[-1]) == float(ground_truth)
    words = len(solution_str.split())
    budget = (extra_info or {}).get("word_budget", 200)
    return {"score": is_right * (1.0 if words <= budget else 0.5), "acc": is_right, "words": words}
