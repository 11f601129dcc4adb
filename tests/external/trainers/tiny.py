"""Tokenizers that need no download."""

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

END = "<|im_end|>"
TEMPLATE = "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}assistant: "
ASCII = [chr(code) for code in range(128)]


def tokenizer_of(pieces, end):
    """Token i reads as pieces[i], which may repeat. A text is encoded character by character."""
    vocabulary = {}
    for token, piece in enumerate(pieces):
        name = END if token == end else piece
        vocabulary[f"{name}§{token}§" if name in vocabulary or not name else name] = token
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    core.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    core.decoder = decoders.Sequence([decoders.Replace(Regex(r"§\d+§"), ""), decoders.Fuse()])
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        eos_token=END,
        pad_token=END,
        chat_template=TEMPLATE,
        model_input_names=["input_ids", "attention_mask"],
    )


def ascii_tokenizer(*more):
    return tokenizer_of([*ASCII, END, *more], end=len(ASCII))
