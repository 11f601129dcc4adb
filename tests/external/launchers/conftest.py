import os

# Nothing is downloaded, vLLM needs no GPU to read its flags, and Trinity-RFT's plug-in for it is
# written for an older release.
os.environ |= {"HF_HUB_OFFLINE": "1", "VLLM_TARGET_DEVICE": "cpu", "VLLM_PLUGINS": ""}
