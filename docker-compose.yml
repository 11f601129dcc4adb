# `make up` writes a token to .env, and starts this. See docs/deployment.md.
x-service: &service
  image: ${ROLLYARD_IMAGE:-rollyard}
  restart: unless-stopped
  stop_grace_period: 40s # Longer than a drain may take.
  dns_opt: ["timeout:1", "attempts:4"] # Or one lost query delays a reconnection by 5 s.
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &environment
    ROLLYARD_TOKEN: ${ROLLYARD_TOKEN:?set it, or run make up}
    ROLLYARD_SCHEDULER: tcp://scheduler:7000
  healthcheck:
    test: [CMD, rollyard, status, --ready, 2s]
    interval: 5s
    timeout: 5s
    start_period: 10s
  logging:
    driver: json-file
    options: {max-size: 20m, max-file: "3"}

# They start in any order. depends_on is for stopping: a draining manager needs its verifiers.
services:
  scheduler:
    <<: *service
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        BASE_IMAGE: ${ROLLYARD_BASE_IMAGE:-debian:13-slim}
    command: [rollyard-scheduler]
    labels: {rollyard.kind: scheduler}
    volumes: ["scheduler:/data"]

  placement:
    <<: *service
    command: [rollyard-placement]
    labels: {rollyard.kind: placement}
    volumes: ["placement:/data"]
    depends_on: [scheduler]

  reward-verifier:
    <<: *service
    command: [rollyard-reward-verifier]
    labels: {rollyard.kind: reward-verifier}
    environment:
      <<: *environment
      # Each is off, or at its default, unless you set it.
      ROLLYARD_ALLOW_CODE: ${ROLLYARD_ALLOW_CODE:-}
      ROLLYARD_CODE_WORKERS: ${ROLLYARD_CODE_WORKERS:-}
      ROLLYARD_CODE_MAX_TIME: ${ROLLYARD_CODE_MAX_TIME:-}
      ROLLYARD_CODE_MAX_MEMORY: ${ROLLYARD_CODE_MAX_MEMORY:-}
      ROLLYARD_PYTHON: ${ROLLYARD_PYTHON:-}
      ROLLYARD_REWARDS: ${ROLLYARD_REWARDS:-}
      ROLLYARD_REWARD_WORKERS: ${ROLLYARD_REWARD_WORKERS:-}
      ROLLYARD_REWARD_TIMEOUT: ${ROLLYARD_REWARD_TIMEOUT:-}
      ROLLYARD_JUDGE_URL: ${ROLLYARD_JUDGE_URL:-}
      ROLLYARD_JUDGE_MODEL: ${ROLLYARD_JUDGE_MODEL:-}
      ROLLYARD_JUDGE_KEY: ${ROLLYARD_JUDGE_KEY:-}
      ROLLYARD_JUDGE_TEMPLATE: ${ROLLYARD_JUDGE_TEMPLATE:-}
      ROLLYARD_JUDGE_CONCURRENCY: ${ROLLYARD_JUDGE_CONCURRENCY:-}
      ROLLYARD_JUDGE_TIMEOUT: ${ROLLYARD_JUDGE_TIMEOUT:-}
    tmpfs: ["/tmp:size=2g"] # For programs' scratch folders.
    depends_on: [scheduler]

  rollout-manager:
    <<: *service
    command: [rollyard-rollout-manager]
    labels: {rollyard.kind: rollout-manager}
    environment:
      <<: *environment
      ROLLYARD_TOOL_SERVER: ${ROLLYARD_TOOL_SERVER:-}
      ROLLYARD_TOOL_KEY: ${ROLLYARD_TOOL_KEY:-}
      ROLLYARD_TOOL_CONCURRENCY: ${ROLLYARD_TOOL_CONCURRENCY:-}
    ports: ["127.0.0.1:${ROLLYARD_PORT:-8080}:8080"]
    volumes: ["rollout-manager:/data"]
    depends_on: [reward-verifier]

volumes:
  scheduler:
  placement:
  rollout-manager:
