# Runs only verifiers, for the cluster of a host that uses compose.head.yml. See docs/machines.md.
services:
  reward-verifier:
    environment:
      ROLLYARD_NODE: ${NODE_NAME:?set it to a name for this host}
    extra_hosts:
      - "scheduler:${HEAD_ADDRESS:?set it to the IP address of the first host}"
      - "rollout-manager:${HEAD_ADDRESS}"

  scheduler:
    scale: 0

  placement:
    scale: 0

  rollout-manager:
    scale: 0
