"""Seeds each fuzzer from the tests' cases, and runs them. Findings are kept beside the corpus."""

import argparse
import gzip
import json
import re
import struct
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from onnx import TensorProto, helper

from tests.fakes import dialects, judge, model
from tests.fakes.docker import description
from tests.support.cases import read_sections
from tests.support.mutations import mutated_rows
from tests.support.profile_cases import SLIME_MATH
from tests.support.wire import message

VOCABULARY = Path("services/reward-verifier/scorers/math/lex/vocabulary.c")


def stored_files() -> list[bytes]:
    return [path.read_bytes() for path in Path("tests/system/stored").glob("*.json")]


def math_seeds() -> list[bytes]:
    rows = [row for section in read_sections() for row in section.rows] + mutated_rows(0, 3000)
    return [f"{row['ground_truth']}\1{row['response']}".encode() for row in rows]


def row_seeds() -> list[bytes]:
    message = {"role": "assistant", "content": [{"type": "text", "text": "\\boxed{π}"}]}
    rows = [
        {"id": [1, "é😀"], "response": "a\n\\b" * 40, "ground_truth": ["1", 2.5], "group": 3},
        {"completion": [message], "reward_model": {"ground_truth": None}, "a": {"b": 1}},
        {"answer": "x", "gold": float("nan"), "scorer": "math"},
    ]
    texts = [
        "\n".join(map(json.dumps, rows)),
        json.dumps(rows),
        json.dumps(rows, indent=2),
        'id,response,gold\n1,"a,""b""\nc",2\n\n2,x,y,z\n',
        "title\r\nanswer;gold;a.b\r\nx;1,5;2\r\n",
        "output\tlabel\rx\ty\r",
    ]
    encoded = [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16")]
    return encoded + [gzip.compress(text.encode(), mtime=0) for text in texts]


def json_seeds() -> list[bytes]:
    return [*row_seeds(), json.dumps('\\"\n😀\0' * 40).encode()]


def scorer_seeds() -> list[bytes]:
    response = (
        "Q: 1?<think>a</think><answer>The É</answer> #### 1,0 option B is correct\n"
        "Answer: $\\text{x}=\\frac12\\sqrt3$ \\boxed{1/2}<|im_end|>"
    )
    extra = json.dumps({"choices": ["a", 7], "valid_letters": "AB", "correct_letter": "b"})
    options = ["strip_prompt", "boxed", "routes=a*=exact", "parts=format:2+exact", "pattern=(a|)"]
    options += ["routes=a*=regex(pattern=(a,),ignore_case)", "parts=exact(ignore_case):2"]
    own = {"parts": {"a": {"scorer": "exact", "weight": 2, "options": {"ignore_case": True}}}}
    options += ["\1" + json.dumps(own), '\1{"routes": {"*": "exact"}}']
    return [
        "\1".join([gold, response, "Q:1 ?", extra, option]).encode()
        for gold in ["\\frac{1}{2}", "7", '{"target": ["é"]}']
        for option in options
    ] + [f"{gold}\1</think>\\boxed{{{answer}}}".encode() for answer, gold, _ in SLIME_MATH]


def code_seeds() -> list[bytes]:
    rows = list(map(json.loads, Path("examples/code.jsonl").read_text().splitlines()))
    pairs = [(row["ground_truth"], row["response"]) for row in rows]
    value = json.dumps({"a": [1.5, True, None], "é": 10**30})
    pairs.append(({"fn_name": "f", "inputs": ["1\n[2]"], "outputs": [value]}, value))
    pairs.append(({"inputs": [["a", [1]]], "outputs": ["0.5\r\n"]}, "</think> ~~~\n x=1\n~~~"))
    return [f"{json.dumps(gold)}\1{response}".encode() for gold, response in pairs]


def request_seeds() -> list[bytes]:
    settings = {"scorer": "math", "options": {"rel_tol": 0.1}, "columns": {"id": "a"}, "timeout": 1}
    bodies = [
        {"items": [{"a": [1]}, 2]} | settings,
        {"items": []},
        {"prompt": [{"role": "user", "content": "é"}], "response": "a\n", "label": 1, "b": None},
        {"query": ["ab", "cd"], "prompts": ["a", "c"], "labels": ["1", [2]]},
        {"code": "1", "stdin": None, "language": "python", "run_timeout": 1, "memory_limit_MB": -1},
        {"code": "", "files": {"./a/b": "YQ==", "c": None}, "fetch_files": ["a//b", "../c"]},
    ]
    return [json.dumps(body).encode() for body in bodies]


def settings_seeds() -> list[bytes]:
    addresses = b"http: '[::1]:80'\nlisten: tcp://a:1\nscheduler: none\nid: a\ninsecure: yes\n"
    amounts = b"lease: 5ms\nmax_body: 1.5GiB\nreward-verifier:\n  num-cpus: auto\n  memory: 1G\n"
    return [addresses, amounts, *stored_files()]


def message_seeds() -> list[bytes]:
    node = {"name": "n", "cpus": 2, "gpus": [{"id": "0"}, {"id": "1"}]}
    held = [{"id": "0", "share": 0.5}]
    ask = {"cpus": 1, "gpus": 1.5, "memory_bytes": -1}
    claim = {"owner": "a", "node": "n", "gpus": 1, "visible": node["gpus"], "held": held}
    row = b'{"response": "\\\\boxed{1}", "gold": 1}'
    scoring = {"scorer": "math", "options": ["require_box"], "columns": ["response"]}
    seeds = [
        message(
            "Report",
            id="a",
            kind="placement",
            version="1",
            node=node,
            usage={"cpus": 1},
            ask=ask,
            held=held,
        ),
        message("GpuClaims", nodes=[node], claims=[claim, claim]),
        message("Chunk", scoring=scoring, text=row, records=[{"size": len(row)}]),
        message("SessionReport", offer={"most_sessions": 2}, results=[{"text": b"1"}, {}]),
        message("SessionReport", offer={"free_places": -1}, results=[{"is_outage": True}]),
    ]
    return [seed.SerializeToString() for seed in seeds]


def plan_seeds() -> list[bytes]:
    models = json.loads(Path("tests/system/cases/models.json").read_text())
    configs = [entry["config"] for entry in models.values()]
    configs.append(configs[0] | {"quantization_config": {"bits": 4, "weight_block_size": [64]}})
    inventory = Path("examples/cluster.yaml").read_text()
    batch = {"batch_size": 96, "repeat_times": 8}
    requests: list[dict[str, object]] = [
        {"nodes": 3, "gpus_per_node": 4, "tp": 8, "ratio": 1.5, "ratio_by": "gpus"},
        {"visible_devices": "3,GPU-a,MIG-b", "hosts": ["a", "::1"], "gpus_per_worker": 0.5},
        {"inventory": inventory, "split": "even", "judge_gpus": 2, "judge_tp": 2, "engines": 3},
        {"inventory": inventory, "mode": "colocate", "trainer_gpu": "1", "gpus_per_node": 3},
        {"gpus_per_node": 8, "model": json.dumps(configs[2]), "gpu_memory": "20G", "context": 9},
        {"gpus_per_node": 8, "generation_rate": 2, "training_rate": 1, "model_path": "/a 'b"},
    ]
    texts = [inventory, *map(json.dumps, configs), *(json.dumps(batch | r) for r in requests)]
    sent = message("PlanRequest", **batch, **requests[0]).SerializeToString()
    return [*(text.encode() for text in texts), sent, *stored_files()]


def record_seeds() -> list[bytes]:
    return [
        b'\0{"token_ids": [1,2], "weight_versions": [0, 1], "version_starts": [0, 1]}',
    ]


def episode_seeds() -> list[bytes]:
    turns = [(-1, 0), (0, 3), (0, 2)]
    tree = [{"base": base, "shared": shared, "ids": [1, 2], "sampled": 1} for base, shared in turns]
    record = {"token_ids": [7, 8, 9], "logprobs": [-1, None, 0], "turns": 3, "turn_tree": tree}
    bodies = [
        record | {"weight_versions": [0, 1], "version_starts": [0, 2]},
        {"response": "é", "reward": 0.5},
        {"error": "a", "retry": True},
        {"episodes": ["job.0123456789abcdef", "job.0123456789abcde0"]},
    ]
    renderings = [b"hZ0uMa"] * 22 + [b"hQ0uMa", b"hZ0uAa"]
    texts = [b"job.0123456789abcdef", b"<s><s> <b> [INST] ]~b]", b"\n".join(renderings)]
    return [*(json.dumps(body).encode() for body in bodies), *texts]


def reply_seeds() -> list[bytes]:
    made = model.generate(b"1+1", 0, 8, [6])
    wishes = dict.fromkeys(["logprobs", "return_token_ids", "return_logprob", "n_probs"], 1)
    wishes["return_weight_versions"] = 1
    routes = [
        "/v1/completions",
        "/generate",
        "/completion",
        "/v1/chat/completions",
        "/v1/completions",
    ]
    seeds = []
    for dialect, route in enumerate(routes):
        parts = [
            dialects.Part(made, *span, ((0, 1, "1"), (3, 2, "2")))
            for span in [(0, 6, "stop"), (0, 2, None), (2, 6, "length")]
        ]
        whole, first, rest = (
            json.dumps(dialects.reply("vllm", route, part, wishes)) for part in parts
        )
        error = json.dumps(
            dialects.error_body(
                "vllm", 400, dialects.overflow_message("sglang", "/generate", 9, 3, 8)
            )
        )
        texts = [whole, *(f"data: {first}\n\ndata: {last}\n\n" for last in (whole, rest, error))]
        seeds += [bytes([dialect]) + text.encode() for text in texts]
    return seeds


def rollout_seeds() -> list[bytes]:
    forms = ["é?", [{"role": "system", "content": "a"}], [1, 2]]
    prompts = [{"prompt": form, "answer": 1, "extra_info": {"a": []}} for form in forms]
    bodies = [
        {"prompts": prompts, "n": 2, "system": "s", "stop": "x", "top_p": "0.5", "timeout": "1m"},
        {"prompts": prompts, "groups": 2, "partial": True, "engines": ["a:1/v1"], "model": "m"},
        {"prompts": prompts, "sampling": {"a": 1}, "extra": {"tools": []}, "columns": {"id": "a"}},
        {"url": "https://[::1]:8/x/chat/completions", "kind": "chat", "max_in_flight": 2},
        [{}, {"url": "a", "changed_at": 9, "weight_version": 2, "rollbacks": [[9, 2]]}],
    ]
    return [json.dumps(body).encode() for body in bodies]


def chat_request_seeds() -> list[bytes]:
    text = {"type": "text", "text": "é\n😀"}
    thought = {"type": "thinking", "thinking": "a"}
    schema = {"type": "object", "properties": {"a": {"enum": [1.5, None, float("nan")]}}}
    call = {"id": "x", "type": "function", "function": {"name": "f", "arguments": '{"a": "\\n"}'}}
    openai = {
        "messages": [
            {"role": "developer", "content": [text, text]},
            {"role": "assistant", "content": [thought], "reasoning": "b", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "x", "name": "g", "content": "\0\ud800"},
        ],
        "tools": [{"function": {"name": "f", "description": "d", "parameters": schema}}],
    }
    use = {"type": "tool_use", "id": "x", "name": "f", "input": schema}
    result = {"type": "tool_result", "tool_use_id": "x", "content": [text]}
    anthropic = {
        "system": [text],
        "messages": [
            {"role": "assistant", "content": [thought, text, use]},
            {"role": "user", "content": [result, text]},
            {"role": "system", "content": "a"},
        ],
        "tools": [{"name": "f", "input_schema": schema}],
    }
    plain = {"messages": [{"role": "user", "content": "a"}], "model": "m", "stream": True}
    bodies = [
        openai,
        anthropic,
        plain | {"chat_template_kwargs": {"a": [1], "b": "c"}, "reasoning_effort": "low"},
        plain | {"stop": ["a"], "tool_choice": "none", "stream_options": {"include_usage": True}},
        plain | {"n": 1, "response_format": {"type": "text"}, "modalities": ["text"]},
        plain | {"stop_sequences": ["a"], "tool_choice": {"type": "any"}, "output_config": {}},
    ]
    return [json.dumps(body).encode() for body in bodies]


def chat_reply_seeds() -> list[bytes]:
    arguments = json.dumps({"a": [1.5, None, {"b": "é\n"}]})
    call = f'{{"name": "f", "arguments": {arguments}}}'
    token = "<\N{FULLWIDTH VERTICAL LINE}tool▁{}\N{FULLWIDTH VERTICAL LINE}>".format
    texts = [
        f"<think>a</think>b<tool_call>{call}</tool_call>",
        "<tool_call><function=f><parameter=a>\nNone\n</parameter></function></tool_call>",
        "</think><tool_call>f<arg_key>a</arg_key><arg_value>[1]</arg_value></tool_call>",
        f"<|python_tag|>{call}; {call}",
        f"[THINK]a[/THINK][TOOL_CALLS][{call}][TOOL_CALLS]f[CALL_ID]x[ARGS]{{}}",
        f"{token('calls▁begin')}{token('call▁begin')}function{token('sep')}f\n"
        f"```json\n{arguments}\n```{token('call▁end')}{token('calls▁end')}",
        "<|channel|>analysis<|message|>a<|end|><|start|>assistant"
        f"<|channel|>commentary to=functions.f <|constrain|>json<|message|>{arguments}<|call|>",
        '<|tool_call>call:f{a:[<|"|>b<|"|>,{c:true}]}<tool_call|>',
        "<|tool_call_start|>[f(a='\\x41\\'', b={'c': [None]}), g()]<|tool_call_end|>",
        '<function_calls>f(a="\\u00e9")\ng(b=-1e3)</function_calls>',
    ]
    properties = '"a": {"anyOf": [{"type": ["array", "null"]}, {"enum": [1]}, {"const": "b"}]}'
    return [
        f"{text}\1{ending}\1{properties}".encode() for text in texts for ending in ("", "<think>")
    ]


def selfplay_seeds() -> list[bytes]:
    job = {"game": "Connect-Four", "model": "uniform", "games": 2}
    bodies = [
        job | {"seed": "7", "cache": "1MiB", "flush": "1ms", "no_tree_reuse": "on", "gpu": "0"},
        job | {"game": "chess", "rival": ["simulated:1ms+0us", "a/../b.onnx"], "noise_alpha": 1},
        job | {"games": None, "chunks": 3, "phase_rule": "move_count", "model": ["piped:3:0"]},
    ]
    return [json.dumps(body).encode() for body in bodies]


def tar_seeds() -> list[bytes]:
    header = tarfile.TarInfo("data.zarr/x/0.0")
    header.size = 3
    return [header.tobuf(tarfile.USTAR_FORMAT) + b"abc".ljust(1536, b"\0")]


def judge_seeds() -> list[bytes]:
    templates = [
        "{{question?}} \\frac{{ab}}{c}\r\n{{ gold }}{{response}}{{extra_info}}",
        "{{extra_info.a}}{{answer}}{{ask_score}}.",
    ]
    verdict = '{"reason": "\\u00e9", "grade_verdict": "correct", "grade_score": 0.5}'
    words = [verdict, f"<think>a</think>\n```json\n{verdict}\n```", "</a> <|a|> [INST] [|a|]"]
    prompt = json.dumps([{"role": "user", "content": [{"text": "a"}]}, {"content": "b"}])
    bodies = [judge.says(words[0]).body, judge.says("a", "length", prompt_tokens=900).body]
    return [
        "\1".join([template, response, prompt, '{"a": [1]}', reply]).encode()
        for template in templates
        for response in words
        for reply in [*words, *map(json.dumps, bodies)]
    ]


def function_seeds() -> list[bytes]:
    messages = [
        {"score": -0.5, "extras": {"a": ["é\n", None]}},
        {"failure": "ValueError: \ud800"},
        {"response": "a\0", "gold": [1, {"a": 2}], "data_source": "s", "extra_info": {"b": 1}},
        {"response": "", "gold": float("inf"), "label": 1, "extra_info": "{} x"},
    ]
    return [b"a=x/y.py:f, x/z.py,b=pkg://c.d", *(json.dumps(each).encode() for each in messages)]


def game_record_seeds() -> list[bytes]:
    """Resigned games, whose moves are labels."""
    return [
        struct.pack("<BQbBBH", 1, 5, 1, 7, 0, len(moves))
        + b"".join(struct.pack("<HHfHf", move, 1, 0.5, move, 1) for move in moves)
        for moves in [[], [3, 3, 4, 0], *([label, label] for label in range(0, 2000, 7))]
    ]


def fen_seeds() -> list[bytes]:
    texts = [
        "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1\1a4\1b4a3\1O-O-O",
        "8/8/1k6/2b5/2pP4/8/5K2/8 b - d3 98 70\1cxd3+\1Kf1",
        "4k3/1Q~6/8/8/4b3/8/Kpp5/8/Nr b - -\1c1=N+\1Ka3\1R@a4",
        "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1[QRBNP] w - - 0 1\1P@e4",
        "\x014\x014\x015",
    ]
    return [text.encode() for text in texts]


def network_seeds() -> list[bytes]:
    tensor = TensorProto(name="w", dims=[1], float_data=[1], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.data")
    inner = helper.make_graph([], "inner", [], [], [tensor])
    nodes = [helper.make_node("If", [], [], then_branch=inner, value=tensor, share=0.5)]
    graphs = [inner, helper.make_graph(nodes, "outer", [], [])]
    return [b"2ms+10us", b"1e-3s+0", *(helper.make_model(g).SerializeToString() for g in graphs)]


def docker_seeds() -> list[bytes]:
    verifier = description("reward-verifier")
    limits = {"NanoCpus": 0, "CpuPeriod": 100003, "CpuQuota": 50000, "Memory": 2**29 + 3 * 2**16}
    replies = [
        verifier,
        verifier | {"Name": "/ours_reward-verifier_1", "HostConfig": limits},
        {"ApiVersion": "1.52", "MinAPIVersion": "1.44"},
        {"memory_stats": {"usage": 9, "stats": {"inactive_file": 2, "total_inactive_file": 3}}},
    ]
    return [json.dumps(reply).encode() for reply in replies]


def mcp_seeds() -> list[bytes]:
    blocks = [
        {"type": "text", "text": "2\n\u00e9"},
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "file:///a", "text": "a"}},
    ]
    header = {"properties": {"a": {"type": "string", "x-mcp-header": "A"}}}
    outcomes: list[dict[str, object]] = [
        {"result": {"content": blocks, "isError": True}},
        {"result": {"content": [], "structuredContent": {"sum": 2}}},
        {"result": {"inputSchema": header, "arguments": {"a": "x\r\nB: y"}}},
        {"error": {"code": -32602, "message": "no"}},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", "id": 1} | outcome) for outcome in outcomes]
    start = ': hello\r\n\r\nid: 0\ndata:\n\ndata: [{"id": 7,\rdata: "method": "ping"}]\r\r'
    streams = [f"{start}event: message\r\ndata: {body}\r\n\r\n" for body in bodies]
    return [text.encode() for text in bodies + streams]


def write_dictionary(path: Path) -> None:
    words = {*re.findall(r"\\\\[A-Za-z]+", VOCABULARY.read_text(encoding="utf-8"))}
    words |= {"answer", "</think>", "<think>", "Problem:", "####", "response", "ground_truth"}
    words |= {"[THINK]", "<|im_start|>assistant", "<|im_end|>", "<|begin_of_box|>", "</s>", " or "}
    path.write_text("".join(f'"{word}"\n' for word in sorted(words)))


def fuzz(build: Path, name: str, seeds: list[bytes], seconds: int) -> bool:
    corpus = build / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    log = build / f"{name}.log"
    command = [
        str(build / "tests" / "fuzz" / f"fuzz_{name}"),
        f"-max_total_time={seconds}",
        f"-max_len={4096 if name == 'plan' else 2048}",  # A stored plan is longer.
        "-timeout=5",
        f"-dict={build / 'words.dict'}",
        f"-artifact_prefix={build}/{name}-",
        str(corpus),
    ]
    with log.open("wb") as output:
        is_clean = subprocess.run(command, stderr=output, check=False).returncode == 0
    lines = log.read_text(errors="replace").splitlines()
    print(f"{name}: {lines[-1]}" if is_clean else "\n".join(lines[-60:]), flush=True)
    return is_clean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", default="", help="the name of one fuzzer")
    parser.add_argument("build", type=Path)
    arguments = parser.parse_args()
    write_dictionary(arguments.build / "words.dict")
    targets = {
        "math": math_seeds(),
        "scorers": scorer_seeds(),
        "code": code_seeds(),
        "rows": row_seeds(),
        "shards": [b"train-0-of-2-a09b.parquet\ntrain-1-of-2-fe12.jsonl.gz\n_SUCCESS"],
        "json": json_seeds(),
        "request": request_seeds(),
        "settings": settings_seeds(),
        "messages": message_seeds(),
        "replies": reply_seeds() + record_seeds(),
        "rollout": rollout_seeds(),
        "episodes": episode_seeds(),
        "chat_request": chat_request_seeds(),
        "chat_reply": chat_reply_seeds(),
        "selfplay": selfplay_seeds(),
        "tar": tar_seeds(),
        "transcript": [b"\x78\x07\x01" + "é😀 x\n".encode() * 40],
        "plan": plan_seeds(),
        "judge": judge_seeds(),
        "functions": function_seeds(),
        "game_record": game_record_seeds(),
        "games": fen_seeds(),
        "networks": network_seeds(),
        "docker": docker_seeds(),
        "mcp": mcp_seeds(),
    }
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = [
            pool.submit(fuzz, arguments.build, name, seeds, arguments.seconds)
            for name, seeds in targets.items()
            if arguments.only in ("", name)
        ]
    sys.exit(not all(run.result() for run in runs))


if __name__ == "__main__":
    main()
