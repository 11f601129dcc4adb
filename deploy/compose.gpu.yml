# Gives the manager a GPU for self-play, and shows placement all of the host's. See docs/deployment.md.
services:
  placement:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, utility] # NVML, and no CUDA.

  rollout-manager:
    environment:
      ROLLYARD_NUM_GPUS: 1
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${MANAGER_GPU:-0}"]
              capabilities: [gpu, compute, utility]
