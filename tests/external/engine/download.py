"""Fetches a small chat model. Not every mirror lists a model's files, so they are named here.

Usage: python -m tests.external.engine.download DIRECTORY
"""

import sys

from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The weights come last, as make takes them for the sign that all is there.
FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
)

if __name__ == "__main__":
    for name in FILES:
        hf_hub_download(MODEL, name, local_dir=sys.argv[1])
