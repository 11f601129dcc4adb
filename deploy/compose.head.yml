# Lets in verifiers from other hosts, which use compose.worker.yml. See docs/machines.md.
x-node: &node
  ROLLYARD_NODE: ${NODE_NAME:?set it to a name for this host}

services:
  scheduler:
    environment: *node
    ports:
      - "${HEAD_ADDRESS:?set it to the IP address at which the others reach this host}:7000:7000"
      - "${HEAD_ADDRESS}:7001:7001"

  placement:
    environment: *node

  reward-verifier:
    environment: *node

  rollout-manager:
    environment:
      <<: *node
      # On this host the name is the container's. On the others it stands for HEAD_ADDRESS.
      ROLLYARD_ADVERTISE: tcp://rollout-manager:7020
    ports: ["${HEAD_ADDRESS}:7020:7020"]
