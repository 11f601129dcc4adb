# What the mixed load needs beside docker-compose.yml and deploy/compose.rewards.yml.
services:
  placement:
    environment:
      ROLLYARD_INVENTORY: /given/cluster.yaml
    volumes: ["${REWARDS_FOLDER}:/given:ro"]

  engine:
    image: ${ROLLYARD_IMAGE}
    working_dir: /given
    volumes: ["${REWARDS_FOLDER}:/given:ro"]
    healthcheck: {disable: true}
    stop_signal: SIGKILL
    command: [sh, -c, "tail -f engine.json | python3 -m tests.fakes.server"]

# Docker gives a container a chosen address only in a subnet that was stated.
networks:
  default:
    ipam:
      config: [{subnet: "${SUBNET}"}]
