"""Joins a process group from the environment alone, and prints what every rank told it."""

import datetime
import json
import os
import sys

import torch.distributed as distributed

distributed.init_process_group("gloo", timeout=datetime.timedelta(minutes=4))
everyone = [None] * distributed.get_world_size()
own = [os.environ[name] for name in ("GROUP_RANK", "LOCAL_RANK", "CUDA_VISIBLE_DEVICES")]
distributed.all_gather_object(everyone, own)
sys.stdout.write(json.dumps([distributed.get_rank(), everyone]) + "\n")
distributed.destroy_process_group()
