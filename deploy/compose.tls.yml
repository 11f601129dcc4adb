# Mutual TLS between the services, and HTTPS on REST. See docs/security.md.
x-tls: &tls
  environment: # The health check reads these too.
    ROLLYARD_TLS_CERT: /tls/service.crt
    ROLLYARD_TLS_KEY: /tls/service.key
    ROLLYARD_TLS_CA: /tls/ca.crt
    ROLLYARD_TLS_NAME: ${ROLLYARD_TLS_NAME:-}
    ROLLYARD_TLS_VERIFY_CLIENTS: ${ROLLYARD_TLS_VERIFY_CLIENTS:-}
  # Not group_add, with which docker-compose 1 would replace that of compose.docker.yml.
  user: "10001:${TLS_GROUP:?set it to the number of the group that can read service.key}"
  volumes: # File by file, so that the CA's key stays outside.
    - ${TLS_FOLDER:?set it to the absolute path of the certificates}/service.crt:/tls/service.crt:ro
    - ${TLS_FOLDER}/service.key:/tls/service.key:ro
    - ${TLS_FOLDER}/ca.crt:/tls/ca.crt:ro

services:
  scheduler: *tls
  placement: *tls
  reward-verifier: *tls
  rollout-manager: *tls
