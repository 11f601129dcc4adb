# Lets the scheduler cap this stack's containers, and scale its verifiers. See docs/autoscaling.md.
# Whoever can use Docker's socket is root on the host, and with this file the scheduler can.
services:
  scheduler:
    group_add: ["${DOCKER_GID:?set it to the group of the socket, from stat -c %g /var/run/docker.sock}"]
    volumes:
      - type: bind
        source: ${DOCKER_SOCKET:-/var/run/docker.sock}
        target: /run/docker.sock
    environment:
      ROLLYARD_DOCKER_SOCKET: /run/docker.sock
      # Each is at its default unless you set it.
      ROLLYARD_MIN_VERIFIERS: ${ROLLYARD_MIN_VERIFIERS:-}
      ROLLYARD_MAX_VERIFIERS: ${ROLLYARD_MAX_VERIFIERS:-}
      ROLLYARD_SCALE_BACKLOG: ${ROLLYARD_SCALE_BACKLOG:-}
      ROLLYARD_SCALE_CALM: ${ROLLYARD_SCALE_CALM:-}
