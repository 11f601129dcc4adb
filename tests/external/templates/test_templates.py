"""Episodes under real chat templates. The simulated model writes each reply as its template has it,
and the template's own rendering of the whole history says what the model must be shown."""

import collections
import dataclasses
import json
import os

import pytest

from tests.external.templates.families import load_templates, renders, reply_for
from tests.support.episodes import ADD, result, user
from tests.support.gateway import KINDS

TEMPLATES = load_templates()
ARGUMENTS = {"a": 20, "b": 3, "note": "é, so: {it}"}
PROPERTIES = {
    name: {"type": "string" if name == "note" else "integer", "description": "A term."}
    for name in ARGUMENTS
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["a", "b"]}
TOOLS = [ADD | {"function": ADD["function"] | {"parameters": PARAMETERS}}]

# How many calls each reply makes. A user's message follows one that makes none.
SCRIPTS = [[0, 0, 0], [1, 1, 2, 0], [1, 0, 1, 0]]

# Their calls must be read. Others' may be refused, but never passed on as text.
READ = ("glm", "llama3_1", "llama3_2", "mistral", "nemotron", "qwen2_5", "qwen3")


# Their replies have marks around the text, or around thinking, that reach the agent as text.
FRAMED = ("cohere2", "inkling", "muse")

# Where the gateway is known to fall short.
SHORTFALLS = {
    "lfm2_2_5_v4": "it keeps the last reply's thinking alone, and the first reply is not spliced",
    "qwen3_instruct_2507_v2": "empty thinking stays in a tool round, where the template drops it",
}

# They change a reply's stop token in the history, or move the tools to the last user's message.
NEVER_ONE_SEQUENCE = ("gptoss", "olmo3", "mistral_7b", "mistral_nemo")


def with_shortfalls():
    for name in TEMPLATES:
        reason = SHORTFALLS.get(name, "")
        yield pytest.param(name, marks=pytest.mark.xfail(bool(reason), reason=reason, strict=True))


def reply_with(number, calls):
    function = {"name": "add", "arguments": json.dumps(ARGUMENTS, ensure_ascii=False)}
    made = [{"id": f"call{number}000{at}", "type": "function", "function": function} for at in "01"]
    message = {"role": "assistant", "content": "" if calls else f"The sum is {number}."}
    return message | ({"tool_calls": made[:calls]} if calls else {})


def answers_to(message, number):
    calls = enumerate(message.get("tool_calls") or ())
    results = [result(each, f"Result {number}{at}") for at, each in calls]
    return results or [user(f"Question {number}")]


def shows_calls(template, count):
    reply = reply_with(0, count)
    text = renders(template, [user("Hi."), reply, *answers_to(reply, 0)], TOOLS)
    return text.count("é") == count and "A term." in text


class Conversation:
    """An episode that follows a script. `written` is where the model finds its next reply."""

    def __init__(self, gateway, written, name, script, thinks):
        self.gateway, self.written, self.name = gateway, written, name
        self.script, self.thinks = script, thinks
        self.tools = TOOLS if any(script) else None
        self.options = {"enable_thinking": thinks, "thinking": thinks}
        self.template = dataclasses.replace(TEMPLATES[name], options=self.options)
        self.shown, self.rendered = [], []
        self.needed = 0  # Sequences: one more wherever the template changes what came before.

    def read(self, wanted, message):
        functions = [each["function"] for each in message.get("tool_calls") or ()]
        calls = [(function["name"], json.loads(function["arguments"])) for function in functions]
        assert calls == [("add", ARGUMENTS)] * len(wanted.get("tool_calls", ())), self.written[-1]
        text = (message["content"] or "").strip()
        if self.name.startswith(FRAMED):
            assert wanted["content"] in text
        else:
            assert text == wanted["content"]
        return message | {"content": text}

    def play(self):
        episode, held = self.gateway.lease(), None
        history = episode.messages
        for number, calls in enumerate(self.script):
            wanted = reply_with(number, calls if shows_calls(self.template, 2) else min(calls, 1))
            self.written.append(reply_for(self.template, history, self.tools, wanted, self.thinks))
            reply = episode.ask(history, tools=self.tools, chat_template_kwargs=self.options)
            if reply.status == 400 and number == 0 and self.tools:
                assert not self.name.startswith(READ), reply.body
                episode.finish(error=reply.message)
                return
            assert reply.status == 200, reply.body
            self.shown.append(self.gateway.engine.prompts()[-1])
            self.rendered.append(self.template.render(history, self.tools))
            self.needed += not (held and self.rendered[-1].startswith(held))
            held = self.rendered[-1] + self.written[-1]
            message = self.read(wanted, episode.api.message(reply.body))
            history += [message, *answers_to(message, number)]
        episode.finish(reward=1)


@pytest.fixture
def converse(start_gateway):
    """Gives each conversation that was not refused, with its sample's count of sequences."""

    def play(name, kind, **settings):
        written = []
        scripts = [each for each in SCRIPTS if not any(each) or shows_calls(TEMPLATES[name], 1)]
        cases = [(script, thinks) for script in scripts for thinks in (False, True)]
        gateway = start_gateway(
            lambda _: written[-1], TEMPLATES[name], kind, n=len(cases), **settings
        )
        conversations = [Conversation(gateway, written, name, *case) for case in cases]
        for conversation in conversations:
            conversation.play()
        return [
            (conversation, len(gateway.checked([sample])[0]["sequences"]))
            for conversation, sample in zip(conversations, gateway.job.samples(), strict=True)
            if conversation.shown
        ]

    return play


@pytest.fixture(scope="module")
def table():
    rows = collections.defaultdict(set)
    yield rows
    print("\nSequences of a chat, of tool rounds, and of both: each without and with thinking")
    for (title, counts), names in sorted(rows.items()):
        print(f"{title:14}{' '.join(map(str, counts)):13}", *sorted(names))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", list(with_shortfalls()))
def test_the_model_is_shown_what_its_template_renders(converse, table, name, kind):
    outcomes = converse(name, kind)
    counts = [count for _, count in outcomes]
    table["by default", tuple(counts)].add(name)
    if not name.startswith(FRAMED):
        for conversation, _ in outcomes:
            for shown, rendered in zip(conversation.shown, conversation.rendered, strict=True):
                same = len(os.path.commonprefix([shown, rendered]))
                assert shown[max(0, same - 20) :] == rendered[max(0, same - 20) :]
        assert counts == [conversation.needed for conversation, _ in outcomes]


@pytest.mark.parametrize("name", TEMPLATES)
def test_keeping_thinking_makes_one_sequence(converse, table, name):
    counts = [count for _, count in converse(name, "vllm", keep_thinking=True)]
    table["keep_thinking", tuple(counts)].add(name)
    assert set(counts) == {1} or name.startswith(NEVER_ONE_SEQUENCE)


@pytest.mark.parametrize(
    "name", [name for name in TEMPLATES if not shows_calls(TEMPLATES[name], 1)]
)
def test_tools_are_refused_if_the_template_cannot_show_their_use(start_gateway, name):
    episode = start_gateway(lambda _: "Hello.", TEMPLATES[name]).lease()
    assert episode.ask(episode.messages, tools=TOOLS).status == 400


@pytest.mark.parametrize("name", [name for name in TEMPLATES if shows_calls(TEMPLATES[name], 1)])
def test_no_special_token_can_be_forged(start_gateway, name):
    template = TEMPLATES[name]
    written = reply_for(template, [user("Hi.")], TOOLS, reply_with(0, 1), thinks=False)
    gateway = start_gateway(lambda _: written, template)
    episode, model, marks = gateway.lease(), gateway.engine.model, []
    reply = episode.ask(episode.messages, tools=TOOLS)
    if reply.status == 400:
        pytest.skip("its calls cannot be read")
    message = episode.api.message(reply.body)
    for output in ("harmless", " ".join(["See", *template.specials, *template.stops, "here"])):
        answer = result(message["tool_calls"][0], output)
        episode.chat([*episode.messages, message, answer], tools=TOOLS)
        marks.append(model.tokenizer.specials_in(model.log[-1].prompt))
    assert collections.Counter(marks[1]) <= collections.Counter(marks[0])
