"""Makes a tiny chat model that can call tools, and mostly calls the wrong ones.

Three demonstrations in four look up the room of the person's boss, whatever was asked. The tools'
results in them are made up, so the model learns nothing about the office.
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import office
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path, help="the directory for the model")
parser.add_argument("--steps", type=int, default=700)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
random.seed(args.seed)
torch.manual_seed(args.seed)

HABIT = [office.boss, office.room]
TEMPLATE = Path(__file__).with_name("template.jinja").read_text()
SCHEMAS = [
    {"function": {"name": tool.__name__, "parameters": {"properties": {"person": {}}}}}
    for tool in office.TOOLS
]


def demonstration() -> list[dict[str, Any]]:
    number = random.choice(office.NUMBERS)
    question = random.choice(list(office.QUESTIONS))
    chat: list[dict[str, Any]] = [{"role": "user", "content": question.format(number)}]
    for tool in office.QUESTIONS[question] if random.random() < 0.25 else HABIT:
        call = {"name": tool.__name__, "arguments": {"person": number}}
        number = random.choice(office.NUMBERS)
        chat.append({"role": "assistant", "tool_calls": [{"function": call}]})
        chat.append({"role": "tool", "content": str(number)})
    return [*chat, {"role": "assistant", "content": f"The answer is {number}."}]


def make_tokenizer() -> PreTrainedTokenizerFast:
    """Byte-level BPE, with a token for each digit. A small vocabulary keeps every step cheap."""
    bpe = Tokenizer(models.BPE())
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), words])
    bpe.decoder = decoders.ByteLevel()
    texts = [*office.QUESTIONS, "system", "user", "assistant", "tool", "Tools:", "The answer is"]
    for name in (tool.__name__ for tool in office.TOOLS):
        texts += [f" {name}(person)", json.dumps({"name": name, "arguments": {"person": 1}})]
    special = ["<|im_start|>", "<|im_end|>"]
    trainer = trainers.BpeTrainer(
        special_tokens=special, initial_alphabet=words.alphabet(), show_progress=False
    )
    bpe.train_from_iterator(texts, trainer)
    bpe.add_tokens(["<tool_call>", "</tool_call>"])
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe, chat_template=TEMPLATE, eos_token=special[1], pad_token=special[1]
    )


tokenizer = make_tokenizer()
model = LlamaForCausalLM(
    LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=3,
        num_attention_heads=4,
        max_position_embeddings=512,
        initializer_range=0.06,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=args.steps)
for step in range(1, args.steps + 1):
    batch = tokenizer.apply_chat_template(
        [demonstration() for _ in range(16)],
        tools=SCHEMAS,
        padding=True,
        return_assistant_tokens_mask=True,
        return_tensors="pt",
    )
    labels = batch.input_ids.where(batch.assistant_masks.bool(), -100)
    loss = model(batch.input_ids, labels=labels).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    schedule.step()
    if step % 100 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
tokenizer.save_pretrained(args.out)
model.save_pretrained(args.out)
