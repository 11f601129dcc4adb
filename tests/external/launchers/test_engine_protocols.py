"""Our requests in vLLM's and SGLang's own parsers, and replies from their own classes in ours."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.rollouts import sums

FLAGS = [
    "--top-p=0.9",
    "--seed=3",
    "--max-tokens=50",
    "--sampling=stop_token_ids=[7]",
    "--retries=0",
]
FLAGS += ['--extra=chat_template_kwargs={"enable_thinking": false}']
TEXTS, IDS, LOGPROBS = ["\\boxed{", "1}"], [11, 12], [-0.5, -0.25]


@pytest.fixture
def serve():
    servers = []

    def start(routes):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = routes.get(self.path, lambda _: "{}")(json.loads(body or "{}"))
                if isinstance(reply, list):
                    reply = "".join(f"data: {event}\n\n" for event in [*reply, "[DONE]"])
                self.send_response(200)
                self.end_headers()
                self.wfile.write(reply.encode())

            do_GET = do_POST

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever).start()
        return f"127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()


def check(row):
    assert (row["reward"], row["token_ids"], row["logprobs"]) == (1, IDS, LOGPROBS)
    assert (row["prompt_token_ids"], row["model"], row["finish_reason"]) == ([1, 2], "m", "stop")
    assert row["prompt_ending"] == "assistant"


@pytest.mark.parametrize("streaming", [[], ["--partial"]])
def test_vllm(serve, rollout, streaming):
    from vllm.entrypoints.openai.completion import protocol
    from vllm.entrypoints.serve.engine.protocol import ModelCard, ModelList, UsageInfo
    from vllm.entrypoints.serve.tokenize.protocol import (
        DetokenizeRequest,
        DetokenizeResponse,
        TokenizeChatRequest,
        TokenizeResponse,
    )

    def tokenize(body):
        request = TokenizeChatRequest(**body)
        assert not request.model_extra
        assert request.add_generation_prompt
        assert request.chat_template_kwargs == {"enable_thinking": False}
        return TokenizeResponse(count=2, max_model_len=99, tokens=[1, 2]).model_dump_json()

    def detokenize(body):
        request = DetokenizeRequest(**body)
        assert (request.tokens, request.model_extra) == ([1, 2], {})
        return DetokenizeResponse(prompt="assistant").model_dump_json()

    def choice(kind, part, **more):
        logprobs = protocol.CompletionLogProbs(token_logprobs=LOGPROBS[part], tokens=TEXTS[part])
        return kind(
            index=0, text="".join(TEXTS[part]), token_ids=IDS[part], logprobs=logprobs, **more
        )

    def complete(body):
        request = protocol.CompletionRequest(**body)
        assert not request.model_extra
        defaults = {"temperature": 0.6, "top_k": 20, "min_p": 0.1, "repetition_penalty": 1.1}
        read = request.to_sampling_params(request.max_tokens, defaults)
        assert (read.temperature, read.top_p, read.min_p, read.repetition_penalty) == (1, 0.9, 0, 1)
        assert (read.max_tokens, read.stop_token_ids, read.seed) == (50, [7], body["seed"])
        assert read.top_k <= 0
        assert not read.skip_special_tokens
        assert read.logprobs is not None
        assert (request.prompt, request.return_token_ids) == ([1, 2], True)
        if not request.stream:
            whole = choice(
                protocol.CompletionResponseChoice,
                slice(2),
                finish_reason="stop",
                prompt_token_ids=[1, 2],
            )
            return protocol.CompletionResponse(
                model="m", choices=[whole], usage=UsageInfo(completion_tokens=2)
            ).model_dump_json()
        assert read.stream_interval > 1
        parts = [
            choice(protocol.CompletionResponseStreamChoice, slice(1), prompt_token_ids=[1, 2]),
            choice(protocol.CompletionResponseStreamChoice, slice(1, 2), finish_reason="stop"),
        ]
        return [
            protocol.CompletionStreamResponse(model="m", choices=[part]).model_dump_json()
            for part in parts
        ]

    models = ModelList(data=[ModelCard(id="m", max_model_len=99)]).model_dump_json()
    url = serve(
        {
            "/v1/models": lambda _: models,
            "/tokenize": tokenize,
            "/detokenize": detokenize,
            "/v1/completions": complete,
        }
    )
    check(rollout.run(sums(1), [url], *FLAGS, *streaming)[0])


@pytest.mark.parametrize("streaming", [[], ["--partial"]])
def test_sglang(serve, rollout, streaming):
    from sglang.srt.entrypoints.api_contract import generate_contract_error
    from sglang.srt.entrypoints.openai import protocol
    from sglang.srt.managers.io_struct import GenerateReqInput
    from sglang.srt.managers.req_types import FINISH_MATCHED_TOKEN
    from sglang.srt.sampling.sampling_params import SamplingParams

    def tokenize(body):
        request = protocol.TokenizeRequest(**body)
        assert request.messages
        assert request.chat_template_kwargs == {"enable_thinking": False}
        return protocol.TokenizeResponse(tokens=[1, 2], count=2, max_model_len=99).model_dump_json()

    def detokenize(body):
        request = protocol.DetokenizeRequest(**body)
        assert (request.tokens, request.skip_special_tokens) == ([1, 2], False)
        return protocol.DetokenizeResponse(text="assistant").model_dump_json()

    def event(count):
        meta = {
            "finish_reason": FINISH_MATCHED_TOKEN(12).to_json() if count == 2 else None,
            "completion_tokens": count,
            "output_token_logprobs": list(zip(LOGPROBS, IDS, [None] * count, strict=False)),
        }
        return json.dumps(
            {"text": "".join(TEXTS[:count]), "output_ids": IDS[:count], "meta_info": meta}
        )

    def generate(body):
        assert generate_contract_error(body) is None
        request = GenerateReqInput(**body)
        read = SamplingParams(**request.sampling_params)
        read.verify(100)
        assert not read.skip_special_tokens
        assert (read.temperature, read.top_p, read.max_new_tokens) == (1, 0.9, 50)
        assert (read.stop_token_ids, read.sampling_seed) == (
            {7},
            body["sampling_params"]["sampling_seed"],
        )
        assert (request.input_ids, request.return_logprob) == ([1, 2], True)
        return [event(1), event(2)] if request.stream else event(2)

    models = protocol.ModelList(
        data=[protocol.ModelCard(id="m", max_model_len=99)]
    ).model_dump_json()
    url = serve(
        {
            "/v1/models": lambda _: models,
            "/tokenize": tokenize,
            "/detokenize": detokenize,
            "/generate": generate,
        }
    )
    check(rollout.run(sums(1), [url], *FLAGS, *streaming)[0])
