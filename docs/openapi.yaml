openapi: 3.1.0
info:
  title: Rollyard
  version: 0.1.0
  description: An operation's tags are the services that serve it. `rollyard serve` is a rollout-manager.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://127.0.0.1:8080
  - {url: "https://127.0.0.1:8080", description: With --tls-cert.}
security:
  - token: []
paths:
  /:
    get:
      operationId: getStatusPage
      summary: The status page. It holds no data, and asks for the token itself.
      tags: [scheduler, rollout-manager]
      security: [{}]
      responses:
        "200":
          description: One document, which loads nothing else.
          content:
            text/html:
              schema: {type: string}
  /health:
    get:
      operationId: getHealth
      summary: Liveness and detail. On the scheduler and the manager it describes the whole cluster.
      tags: [scheduler, placement, rollout-manager, reward-verifier]
      security: [{}, token: []]
      responses:
        "200":
          description: Degraded or not. A caller without the token gets only `status`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}
  /ready:
    get:
      operationId: getReady
      summary: Whether work can be served. A manager is ready once a verifier is connected.
      tags: [scheduler, placement, rollout-manager, reward-verifier]
      security: [{}, token: []]
      responses:
        "200": {$ref: "#/components/responses/Readiness"}
        "503": {$ref: "#/components/responses/Readiness"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus.
      tags: [scheduler, placement, rollout-manager, reward-verifier]
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
        "401": {$ref: "#/components/responses/Refusal"}
  /v1/overview:
    get:
      operationId: getOverview
      summary: A manager's recent scoring, engines and latest jobs. The scheduler asks a manager for it.
      tags: [scheduler, rollout-manager]
      parameters:
        - $ref: "#/components/parameters/Manager"
      responses:
        "200":
          description: What the status page draws, besides /health.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Overview"}
        "401": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/try:
    post:
      operationId: tryRow
      summary: Has a manager score one row, for the scheduler's status page. It takes up to 1 MiB and 30 s.
      tags: [scheduler]
      parameters:
        - $ref: "#/components/parameters/Manager"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ScoreRequest"}
            example: {items: [{response: 'So it is $\boxed{0.5}$.', ground_truth: 1/2}]}
      responses:
        "200":
          description: As from /v1/score.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results: {type: array, items: {$ref: "#/components/schemas/Result"}}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/score:
    post:
      operationId: score
      summary: One result for each row, in order. A row that cannot be scored is a result too.
      tags: [rollout-manager, reward-verifier]
      parameters:
        - {name: scorer, in: query, schema: {type: string, default: math}}
        - $ref: "#/components/parameters/Option"
        - name: column
          in: query
          description: FIELD=NAME, as in `columns`; may be repeated.
          schema: {type: array, items: {type: string}}
        - $ref: "#/components/parameters/Timeout"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ScoreRequest"}
            example:
              items:
                - {id: q7, response: 'So it is $\boxed{0.5}$.', ground_truth: '\frac{1}{2}'}
                - {response: A row without a gold is an error.}
              options: {require_box: true}
          application/x-ndjson:
            schema: {$ref: "#/components/schemas/Row"}
            example: {response: 'So it is $\boxed{0.5}$.', ground_truth: '\frac{1}{2}'}
      responses:
        "200":
          description: In the request's own format. With NDJSON the schemas describe each line.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results: {type: array, items: {$ref: "#/components/schemas/Result"}}
            application/x-ndjson:
              schema: {$ref: "#/components/schemas/Result"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "408": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "415": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
        "504": {$ref: "#/components/responses/Refusal"}
  /v1/slime/{scorer}:
    parameters:
      - $ref: "#/components/parameters/Scorer"
    post:
      operationId: rewardSlime
      summary: One sample's reward, for slime's remote_rm.
      tags: [rollout-manager, reward-verifier]
      security: [token: [], tokenAsPassword: [], tokenInQuery: []]
      parameters:
        - $ref: "#/components/parameters/Option"
        - $ref: "#/components/parameters/OnError"
        - $ref: "#/components/parameters/DataSource"
        - $ref: "#/components/parameters/Timeout"
        - name: reward_key
          in: query
          description: Reply with an object that holds the reward under this key.
          schema: {type: string, minLength: 1, maxLength: 256}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [response, label]
              properties:
                prompt: {description: "Text, or a list of chat messages."}
                response: {type: string}
                label: {description: "The gold, as a row's `ground_truth`."}
            example: {prompt: Halve 1., response: 'So it is $\boxed{0.5}$.', label: 1/2}
      responses:
        "200":
          description: The reward; null only for an error under `on_error=none`.
          content:
            application/json:
              schema:
                type: [number, "null", object]
                description: Under `reward_key` an object, which also holds the result's extras.
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "408": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "415": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Refusal"}
        "500": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
        "504": {$ref: "#/components/responses/Refusal"}
  /v1/openrlhf/{scorer}:
    parameters:
      - $ref: "#/components/parameters/Scorer"
    post:
      operationId: rewardOpenRlhf
      summary: Rewards for OpenRLHF's remote_url. Each query is scored without its prompt and end tokens.
      tags: [rollout-manager, reward-verifier]
      security: [token: [], tokenAsPassword: [], tokenInQuery: []]
      parameters:
        - $ref: "#/components/parameters/Option"
        - $ref: "#/components/parameters/OnError"
        - $ref: "#/components/parameters/DataSource"
        - $ref: "#/components/parameters/Timeout"
        - name: extra
          in: query
          description: A key of the results' extras, to be added to `extra_logs`.
          schema: {type: array, maxItems: 16, items: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: The lists are equally long.
              additionalProperties: false
              required: [query, prompts, labels]
              properties:
                query: {type: array, items: {type: string}, description: Each prompt with its response.}
                prompts: {type: array, items: {type: string}}
                labels: {type: array, description: The golds.}
            example: {query: ['Halve 1. It is $\boxed{0.5}$.'], prompts: [Halve 1.], labels: [1/2]}
      responses:
        "200":
          description: "`scores` lie from 0 to 1. Each log is 1 where the result has that status, and else 0."
          content:
            application/json:
              schema:
                type: object
                required: [rewards, scores, extra_logs]
                additionalProperties: false
                properties:
                  rewards: {$ref: "#/components/schemas/PerQuery"}
                  scores: {$ref: "#/components/schemas/PerQuery"}
                  extra_logs:
                    type: object
                    required: [correct, no_answer, undecided, error]
                    additionalProperties: {$ref: "#/components/schemas/PerQuery"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "408": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "415": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Refusal"}
        "500": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
        "504": {$ref: "#/components/responses/Refusal"}
  /run_code:
    post:
      operationId: runCode
      summary: SandboxFusion's route, for verl. Runs one Python program in the sandbox.
      description: Needs a verifier with --allow-code. Whatever may pass, such as overload, is 504.
      tags: [rollout-manager, reward-verifier]
      security: [token: [], tokenAsPassword: [], tokenInQuery: []]
      parameters:
        - $ref: "#/components/parameters/Timeout"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RunCodeRequest"}
            example: {code: "print(int(input()) + 1)", language: python, stdin: "41"}
      responses:
        "200":
          description: The program ran, well or not.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RunCodeReply"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "408": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "415": {$ref: "#/components/responses/Refusal"}
        "500": {$ref: "#/components/responses/Refusal"}
        "504": {$ref: "#/components/responses/Refusal"}
  /v1/quotas:
    get:
      operationId: listQuotas
      summary: Every service's quota, and the overrides.
      tags: [scheduler, rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/Quotas"}
        "401": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/quotas/{service}:
    parameters:
      - name: service
        in: path
        required: true
        description: An id, or a kind. A kind stands for each replica, also new ones.
        schema: {type: string}
    put:
      operationId: setQuota
      summary: Overrides the amounts that it states, and leaves the others. All or nothing.
      tags: [scheduler, rollout-manager]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Ask"}
            example: {cpus: 0.5, gpus: auto, memory_bytes: 512MiB}
      responses:
        "200": {$ref: "#/components/responses/Quotas"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: resetQuota
      summary: Removes the override, so that the service's own flags apply again.
      tags: [scheduler, rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/Quotas"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/plan:
    post:
      operationId: makePlan
      summary: Splits GPUs between trainers and engines, and lists every worker. It holds nothing.
      tags: [placement, rollout-manager]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PlanRequest"}
            example: {nodes: 2, gpus_per_node: 8, batch_size: 96, repeat_times: 8, tp: 2, emit: verl}
      responses:
        "200":
          description: The plan.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Plan"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/reservations:
    get:
      operationId: listReservations
      summary: Every reservation, without its plan.
      tags: [placement, rollout-manager]
      responses:
        "200":
          description: Those whose leases have not run out.
          content:
            application/json:
              schema:
                type: object
                required: [reservations]
                properties:
                  reservations: {type: array, items: {$ref: "#/components/schemas/Reservation"}}
        "401": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    post:
      operationId: reserve
      summary: Plans on the free GPUs, and holds them. A repeat gives the same plan, and renews it.
      tags: [placement, rollout-manager]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, plan]
              additionalProperties: false
              properties:
                name: {type: string}
                lease: {$ref: "#/components/schemas/Lease"}
                plan: {$ref: "#/components/schemas/PlanRequest"}
                dry_run: {type: boolean, description: "Answer, but hold nothing."}
            example: {name: run1, lease: 12h, plan: {gpus_per_node: 4, batch_size: 96, repeat_times: 8}}
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/reservations/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: getReservation
      summary: One reservation, with its plan.
      tags: [placement, rollout-manager]
      parameters:
        - {name: emit, in: query, schema: {type: string}}
        - {name: only_node, in: query, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    put:
      operationId: renewReservation
      summary: Starts its lease afresh.
      tags: [placement, rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                lease: {$ref: "#/components/schemas/Lease"}
            example: {lease: 2h}
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: releaseReservation
      summary: Frees its GPUs. A repeat is harmless.
      tags: [placement, rollout-manager]
      responses:
        "200":
          description: It is not held now.
          content:
            application/json:
              schema:
                type: object
                required: [was_held]
                properties:
                  was_held: {type: boolean}
        "401": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/inventory:
    get:
      operationId: getInventory
      summary: The nodes, their GPUs and who holds which. It can be saved as an inventory file.
      tags: [placement, rollout-manager]
      responses:
        "200":
          description: Without an inventory file, it is empty until the scheduler has first called.
          content:
            application/json:
              schema:
                type: object
                required: [version, nodes, grants, reserved]
                additionalProperties: false
                properties:
                  version: {const: 1}
                  nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
                  grants: {type: array, items: {$ref: "#/components/schemas/Holding"}}
                  reserved: {type: array, items: {$ref: "#/components/schemas/Holding"}}
        "401": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts:
    post:
      operationId: submitRollout
      summary: Starts a job. With an `id`, a repeat is harmless.
      tags: [rollout-manager]
      parameters:
        - {name: Idempotency-Key, in: header, description: In place of `id`., schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RolloutRequest"}
            example:
              id: run1
              prompts: [{prompt: "What is 1+1?", ground_truth: "2"}, {prompt: "What is 2+2?", ground_truth: "4"}]
              n: 4
              groups: 1
      responses:
        "200": {$ref: "#/components/responses/Rollout"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listRollouts
      summary: Every job, oldest first.
      tags: [rollout-manager]
      responses:
        "200":
          description: Without their settings.
          content:
            application/json:
              schema:
                type: object
                required: [rollouts]
                properties:
                  rollouts: {type: array, items: {$ref: "#/components/schemas/Rollout"}}
        "401": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getRollout
      summary: A job's state and progress.
      tags: [rollout-manager]
      parameters:
        - {name: wait, in: query, description: Seconds to wait for its end., schema: {type: number, maximum: 10}}
      responses:
        "200": {$ref: "#/components/responses/Rollout"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteRollout
      summary: Stops it, and removes all of it. A repeat is harmless.
      tags: [rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/Deleted"}
        "401": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/groups:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: streamGroups
      summary: Groups as they finish, until the job or the step ends.
      tags: [rollout-manager]
      parameters:
        - {name: step, in: query, schema: {type: integer, minimum: 0}}
        - {name: from, in: query, description: The first `sequence`., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: A line for each. If the job fails or is cancelled, the last is an error.
          content:
            application/x-ndjson:
              schema:
                oneOf:
                  - {$ref: "#/components/schemas/Group"}
                  - {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Error"}}}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "410": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/samples:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSamples
      summary: The samples of the groups delivered so far, by step and group.
      tags: [rollout-manager]
      parameters:
        - {name: step, in: query, schema: {type: integer, minimum: 0}}
        - {name: status, in: query, schema: {enum: [correct, incorrect, partial, no_answer, undecided, error]}}
        - {name: prompt_id, in: query, schema: {type: string}}
        - {name: data_source, in: query, schema: {type: string}}
        - {name: limit, in: query, description: The most samples to give., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: A line for each, which also has its group's keys.
          content:
            application/x-ndjson:
              schema: {$ref: "#/components/schemas/Sample"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "410": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/sft:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getConversations
      summary: The correct samples that were not cut short, as chats.
      tags: [rollout-manager]
      responses:
        "200":
          description: A line for each.
          content:
            application/x-ndjson:
              schema: {type: object, required: [messages], properties: {messages: {type: array}}}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/summary:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSummary
      summary: Verdicts, pass@k, lengths and engines' shares.
      tags: [rollout-manager]
      parameters:
        - {name: step, in: query, description: That step's alone., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: Of the groups delivered so far.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Summary"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/prompts:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: appendPrompts
      summary: Appends prompts to the job.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [prompts]
              additionalProperties: false
              properties:
                prompts: {type: array, items: {type: object}}
                columns: {type: object, additionalProperties: {type: string}}
                offset: {type: integer, minimum: 0, description: The number of the job's prompts before these. With it a repeat is harmless.}
            example: {prompts: [{prompt: "What is 8+1?", ground_truth: "9"}]}
      responses:
        "200": {$ref: "#/components/responses/Rollout"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/steps:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: askForSteps
      summary: Has the job run until it has so many steps in all.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                steps: {type: integer, minimum: 1}
            example: {steps: 2}
      responses:
        "200": {$ref: "#/components/responses/Rollout"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/cancel:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: cancelRollout
      summary: Stops it, and keeps what it has. For a job with steps it ends the training.
      tags: [rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/Rollout"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/resume:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: resumeRollout
      summary: Goes on with one that has failed or was cancelled.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                retry_errors: {type: boolean}
            example: {retry_errors: false}
      responses:
        "200": {$ref: "#/components/responses/Rollout"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/episodes:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: leaseEpisode
      summary: Hands an episode of a job with `agent` to a launcher. agents.md explains episodes.
      tags: [rollout-manager]
      parameters:
        - {name: wait, in: query, description: Seconds to wait for one., schema: {type: number, maximum: 300}, example: 10}
        - {name: ttl, in: query, description: The lease is lost unless it is renewed within so many seconds., schema: {type: number}}
      responses:
        "200":
          description: The episode, without its gold.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Episode"}
        "204": {description: "None is due, or the job is over."}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/renew:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: renewEpisodes
      summary: Renews leases, and tells which of those episodes are over.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [episodes]
              additionalProperties: false
              properties:
                episodes: {type: array, items: {type: string}}
            example: {episodes: [agents.0123456789abcdef]}
      responses:
        "200":
          description: The episodes whose agents should be stopped.
          content:
            application/json:
              schema:
                type: object
                required: [ended]
                properties:
                  ended: {type: array, items: {type: string}}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
  /v1/episodes/{episode}/finish:
    parameters:
      - {name: episode, in: path, required: true, schema: {type: string}}
    post:
      operationId: finishEpisode
      summary: Ends an episode. With an empty object the job's scorer grades its last reply.
      tags: [rollout-manager]
      parameters:
        - {name: again, in: query, description: An earlier try found no manager., schema: {type: boolean}}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                response: {type: string, description: What is graded in place of the last reply.}
                reward: {type: number}
                error: {type: string, description: The sample has no reward. It goes with neither of the above.}
                retry: {type: boolean, description: "With `error`: the agent died, which costs one attempt."}
            example: {reward: 1}
      responses:
        "200":
          description: The end is on disk.
          content:
            application/json:
              schema: {type: object}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "410": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/episodes/{episode}/chat/completions:
    parameters:
      - {name: episode, in: path, required: true, schema: {type: string}}
      - {name: beta, in: query, description: Claude's clients send it. It changes nothing., schema: {type: string}}
    post:
      operationId: chatInEpisode
      summary: A turn, through OpenAI's chat completions.
      tags: [rollout-manager]
      security: [{episodeKey: []}]
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [messages], description: chat-api.md lists its keys.}
            example: {model: policy, messages: [{role: user, content: "What is 7+5?"}]}
      responses:
        "200": {$ref: "#/components/responses/Turn"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "410": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "502": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/episodes/{episode}/v1/chat/completions:
    parameters:
      - {name: episode, in: path, required: true, schema: {type: string}}
      - {name: beta, in: query, description: Claude's clients send it. It changes nothing., schema: {type: string}}
    post:
      operationId: chatInEpisodeUnderV1
      summary: The same, for a client that adds /v1 to its base URL.
      tags: [rollout-manager]
      security: [{episodeKey: []}]
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [messages], description: chat-api.md lists its keys.}
            example: {model: policy, messages: [{role: user, content: "What is 7+5?"}]}
      responses:
        "200": {$ref: "#/components/responses/Turn"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "410": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "502": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/episodes/{episode}/v1/messages:
    parameters:
      - {name: episode, in: path, required: true, schema: {type: string}}
      - {name: beta, in: query, description: Claude's clients send it. It changes nothing., schema: {type: string}}
    post:
      operationId: messageInEpisode
      summary: A turn, through Anthropic's Messages.
      tags: [rollout-manager]
      security: [{episodeKey: []}]
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [messages], description: chat-api.md lists its keys.}
            example: {model: policy, max_tokens: 1024, messages: [{role: user, content: "What is 7+5?"}]}
      responses:
        "200": {$ref: "#/components/responses/Turn"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "410": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "502": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/episodes/{episode}/responses:
    parameters:
      - {name: episode, in: path, required: true, schema: {type: string}}
    post:
      operationId: refuseEpisodeResponses
      summary: OpenAI's Responses API is not served. The refusal says what to use.
      tags: [rollout-manager]
      security: [{episodeKey: []}]
      responses:
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
  /v1/episodes/{episode}/v1/messages/count_tokens:
    parameters:
      - {name: episode, in: path, required: true, schema: {type: string}}
      - {name: beta, in: query, description: Claude's clients send it. It changes nothing., schema: {type: string}}
    post:
      operationId: refuseEpisodeCounting
      summary: Anthropic's counting of tokens is not served.
      tags: [rollout-manager]
      security: [{episodeKey: []}]
      responses:
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
  /v1/episodes/{episode}/models:
    parameters:
      - {name: episode, in: path, required: true, schema: {type: string}}
    get:
      operationId: listEpisodeModels
      summary: Lists one model, for agents that ask. A turn may name any.
      tags: [rollout-manager]
      security: [{episodeKey: []}]
      responses:
        "200":
          description: The list, as both APIs have it.
          content:
            application/json:
              schema: {type: object, required: [data]}
        "401": {$ref: "#/components/responses/Refusal"}
  /v1/selfplay:
    post:
      operationId: submitSelfPlay
      summary: Queues a self-play job, or with a `rival` a match. With an `id`, a repeat is harmless, and may raise the target.
      tags: [rollout-manager]
      parameters:
        - {name: Idempotency-Key, in: header, description: In place of `id`., schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SelfPlayRequest"}
            example: {id: run1, game: connect4, model: uniform, games: 2, simulations: 8}
      responses:
        "200": {$ref: "#/components/responses/SelfPlay"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listSelfPlay
      summary: Every self-play job, oldest first.
      tags: [rollout-manager]
      responses:
        "200":
          description: Without their settings.
          content:
            application/json:
              schema:
                type: object
                required: [jobs]
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/SelfPlay"}}
        "401": {$ref: "#/components/responses/Refusal"}
  /v1/selfplay/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSelfPlay
      summary: A job's state and progress.
      tags: [rollout-manager]
      parameters:
        - {name: wait, in: query, description: Seconds to wait for its end., schema: {type: number, maximum: 10}}
      responses:
        "200": {$ref: "#/components/responses/SelfPlay"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteSelfPlay
      summary: Stops it, and removes all of it. A repeat is harmless.
      tags: [rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/Deleted"}
        "401": {$ref: "#/components/responses/Refusal"}
  /v1/selfplay/{id}/summary:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSelfPlaySummary
      summary: The summary.json of a job that is done.
      tags: [rollout-manager]
      responses:
        "200":
          description: Of all its runs.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SelfPlaySummary"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
  /v1/selfplay/{id}/package:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSelfPlayPackage
      summary: The results of a job that is done.
      tags: [rollout-manager]
      responses:
        "200":
          description: data.zarr, games.pgn and summary.json, as far as it has them. Cut off if the job changes meanwhile.
          content:
            application/x-tar:
              schema: {type: string}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
  /v1/selfplay/{id}/cancel:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: cancelSelfPlay
      summary: Stops it, and keeps its finished games. A repeat is harmless.
      tags: [rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/SelfPlay"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
  /v1/selfplay/{id}/resume:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: resumeSelfPlay
      summary: Queues again a job that has failed or was cancelled. A repeat is harmless.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                replay_lost: {type: boolean, description: Play again the games of a missing or damaged shard.}
            example: {replay_lost: false}
      responses:
        "200": {$ref: "#/components/responses/SelfPlay"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "429": {$ref: "#/components/responses/Refusal"}
  /v1/networks:
    get:
      operationId: listNetworks
      summary: The networks that were uploaded for self-play.
      tags: [rollout-manager]
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema:
                type: object
                required: [networks]
                properties:
                  networks: {type: array, items: {$ref: "#/components/schemas/Network"}}
        "401": {$ref: "#/components/responses/Refusal"}
  /v1/networks/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    put:
      operationId: putNetwork
      summary: Stores an ONNX file of up to --max-body, in place of any earlier one. What is no ONNX file is refused, and with 422 what would exceed --network-space.
      tags: [rollout-manager]
      parameters:
        - {name: file, in: query, description: For weights that the model keeps in a file of this name., example: weights.bin, schema: {type: string, default: model.onnx}}
      requestBody:
        content:
          application/octet-stream:
            schema: {type: string}
            example: the file's bytes
      responses:
        "200": {$ref: "#/components/responses/Network"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
    get:
      operationId: getNetwork
      summary: Whether it is there.
      tags: [rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/Network"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteNetwork
      summary: Removes its files. A job that needs them fails when it next starts.
      tags: [rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/Deleted"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
  /v1/engines:
    get:
      operationId: listEngines
      summary: The pool.
      tags: [rollout-manager]
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "401": {$ref: "#/components/responses/Refusal"}
    post:
      operationId: addEngine
      summary: Adds an engine, or describes it anew.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                url: {type: string}
                kind: {$ref: "#/components/schemas/EngineKind"}
                max_in_flight: {type: integer, minimum: 1, maximum: 16384}
                logprobs_kind: {enum: [raw, processed]}
                api_key: {type: string, writeOnly: true}
            example: {url: "http://127.0.0.1:1", max_in_flight: 512}
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: removeEngine
      summary: Its samples go to the others.
      tags: [rollout-manager]
      parameters:
        - {name: url, in: query, required: true, schema: {type: string}, example: "http://127.0.0.1:1"}
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
  /v1/engines/pause:
    post:
      operationId: pauseEngines
      summary: Returns when the engines hold no request.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                job: {$ref: "#/components/schemas/OrderJob"}
                engines: {$ref: "#/components/schemas/OrderEngines"}
                mode: {enum: [abort, wait], default: abort}
            example: {mode: abort}
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/engines/resume:
    post:
      operationId: resumeEngines
      summary: Ends a pause, and says which weights the engines now have.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                job: {$ref: "#/components/schemas/OrderJob"}
                engines: {$ref: "#/components/schemas/OrderEngines"}
                weight_version: {type: integer, minimum: 0}
            example: {weight_version: 1}
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/engines/weights:
    post:
      operationId: loadWeights
      summary: Pauses the engines, loads the weights, and resumes those that have them. It fails if none has.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [weight_version]
              additionalProperties: false
              properties:
                job: {$ref: "#/components/schemas/OrderJob"}
                engines: {$ref: "#/components/schemas/OrderEngines"}
                weight_version: {type: integer, minimum: 0}
                path: {type: string, maxLength: 1024, description: "A directory of full weights, as the engines see it."}
                lora: {type: string, maxLength: 1024, description: "In place of `path`, a directory with a LoRA adapter."}
            example: {weight_version: 2, path: /weights/2}
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/engines/sleep:
    post:
      operationId: sleepEngines
      summary: Has the engines give their GPU memory back. It fails if one that answers is still awake.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                job: {$ref: "#/components/schemas/OrderJob"}
                engines: {$ref: "#/components/schemas/OrderEngines"}
            example: {}
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /v1/engines/wake:
    post:
      operationId: wakeEngines
      summary: Wakes the engines, and loads their weights where that is needed and possible.
      tags: [rollout-manager]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                job: {$ref: "#/components/schemas/OrderJob"}
                engines: {$ref: "#/components/schemas/OrderEngines"}
            example: {}
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "404": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal"}
        "422": {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    episodeKey: {type: http, scheme: bearer, description: The `api_key` of the episode's lease. X-Api-Key may hold it too.}
    token: {type: http, scheme: bearer, description: "ROLLYARD_TOKEN, where the service has one."}
    tokenAsPassword: {type: http, scheme: basic, description: "The same, as in http://:TOKEN@HOST. The user is ignored."}
    tokenInQuery: {type: apiKey, in: query, name: token, description: The same. Clients may log it.}
  parameters:
    Scorer: {name: scorer, in: path, required: true, schema: {type: string}}
    Manager: {name: manager, in: query, description: "On the scheduler, the id of the one to ask; by default the first.", schema: {type: string}}
    Option:
      name: option
      in: query
      description: KEY=VALUE; may be repeated.
      schema: {type: array, items: {type: string}}
    OnError:
      name: on_error
      in: query
      description: "For a sample that cannot be scored: 422 with the reason, null, or the scorer's lowest reward."
      schema: {enum: [raise, none, lowest], default: raise}
    DataSource:
      name: data_source
      in: query
      description: Of every sample, for the scorers `routed` and `verl`.
      schema: {type: string, minLength: 1, maxLength: 256}
    Timeout:
      name: timeout
      in: query
      description: Seconds for the whole request.
      schema: {type: number, exclusiveMinimum: 0, maximum: 86400}
  responses:
    Refusal:
      description: Why the request was not served.
      headers:
        Retry-After:
          description: Seconds. With 429, and with 503 from a service that is shutting down.
          schema: {type: integer}
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {$ref: "#/components/schemas/Error"}
    Rollout:
      description: The job, after any change.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Rollout"}
    Turn:
      description: The reply, as that API has it. It is on disk.
      content:
        application/json:
          schema: {type: object, required: [id, model, usage]}
        text/event-stream:
          schema: {type: string}
    Deleted:
      description: It is gone.
      content:
        application/json:
          schema:
            type: object
            required: [existed]
            properties:
              existed: {type: boolean}
    SelfPlay:
      description: The job, after any change.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/SelfPlay"}
    Network:
      description: The network, after any change.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Network"}
    Pool:
      description: The engines that the call was for, after any change.
      content:
        application/json:
          schema:
            type: object
            required: [engines, paused, weight_version]
            additionalProperties: false
            properties:
              engines: {type: array, items: {$ref: "#/components/schemas/Engine"}}
              paused: {type: boolean}
              weight_version: {type: integer}
              failed:
                description: After pause, resume, weights, sleep and wake, the engines that did not do as asked.
                type: array
                items:
                  type: object
                  required: [url, problem]
                  additionalProperties: false
                  properties:
                    url: {type: string}
                    problem: {type: [string, "null"]}
    Readiness:
      description: With the token, a 503 also says why.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {enum: [ok, degraded]}
              error: {$ref: "#/components/schemas/Error"}
    Reservation:
      description: After a renewal it is without its request and plan.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Reservation"}
    Quotas:
      description: The cluster's quotas, after any change.
      content:
        application/json:
          schema:
            type: object
            required: [services, nodes, overrides, overrides_are_saved]
            additionalProperties: false
            properties:
              services: {type: array, items: {$ref: "#/components/schemas/Service"}}
              nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
              overrides: {type: object, additionalProperties: {$ref: "#/components/schemas/Ask"}}
              overrides_are_saved: {type: boolean, description: False if the scheduler runs with --temporary.}
  schemas:
    Error:
      type: object
      required: [message]
      properties:
        code: {type: string, description: "The name of a gRPC status code, in lower case. A turn's refusal has its API's own form."}
        message: {type: string}
    Row:
      type: object
      description: It needs a response and a gold, under these names or their usual synonyms.
      properties:
        response: {description: "Text, or a list of chat messages."}
        ground_truth: {description: "Text, a number, or a list of acceptable answers."}
        id: {description: "Any JSON value, to be echoed."}
        scorer: {type: string}
        data_source: {type: string, description: The scorers `routed` and `verl` choose a scorer by this.}
        prompt: {description: For the option `strip_prompt`.}
        prompt_ending:
          type: [string, "null"]
          description: The last text that the chat template gave the model. If it opens the thinking, the response must close it.
        finish_reason: {description: "If it is `error`, the sample was not generated, and the row is an error."}
        tool_calls: {description: "The response's calls of tools, for reward functions."}
        extra_info: {description: "For scorers that need more, such as `slime-gpqa`."}
        options: {description: "An object of options, laid over the request's. A wrong one makes the row an error."}
    ScoreRequest:
      type: object
      required: [items]
      additionalProperties: false
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Row"}}
        scorer: {type: [string, "null"], description: For rows that name none.}
        options:
          type: [object, "null"]
          properties:
            routes: {type: [string, object, "null"], description: "Each data source's scorer: a name, or `scorer` and `options`."}
            parts: {type: [string, object, "null"], description: "Each part's weight, or its `weight`, `options` and `scorer`."}
          additionalProperties: {type: [string, number, boolean, "null"]}
        columns:
          type: [object, "null"]
          description: Other names for the rows' keys. A dot reaches into an object.
          propertyNames: {enum: [response, ground_truth, id, group, scorer, prompt, data_source, extra_info, options]}
          additionalProperties: {type: [string, "null"]}
        timeout: {type: [number, "null"], exclusiveMinimum: 0, maximum: 86400}
    Result:
      type: object
      required: [id, reward, status, extracted, reason]
      properties:
        id: {description: "The row's id, or else its number from 0."}
        reward:
          type: [number, "null"]
          description: >-
            Null for an error, and never a silent 0. Under the option `on_error=lowest` an error has
            the scorer's lowest reward, unless no verifier answered for the row, or the scorer is a reward
            function and the option `lowest` is not given.
        status: {enum: [correct, incorrect, partial, no_answer, undecided, error]}
        extracted: {type: [string, "null"]}
        reason: {type: string}
        line:
          type: integer
          description: Only for an error. The row's line, or the item's number from 1, with which `reason` starts.
        code:
          enum: [permission_denied]
          description: Only for an error whose scorer needs something that the operator has not turned on.
        parts:
          type: object
          description: Each part's own reward, from a scorer that has parts, such as `weighted`.
          additionalProperties: {type: [number, "null"]}
        extras:
          type: object
          description: Whatever else the scorer tells, such as the other keys of a reward function's dict.
    RunCodeRequest:
      type: object
      description: A null is as if the key were absent.
      additionalProperties: false
      required: [code]
      properties:
        code: {type: string}
        language: {enum: [python, null]}
        stdin: {type: [string, "null"]}
        run_timeout: {type: [number, "null"], default: 10, description: "Seconds of CPU time, held to --code-max-time."}
        compile_timeout: {type: [number, "null"], default: 10, description: It only adds to how long the request may wait.}
        memory_limit_MB: {type: [number, "null"], default: -1, description: "Held to --code-max-memory, which -1 asks for."}
        files:
          type: [object, "null"]
          description: From relative paths to their contents in base64.
          additionalProperties: {type: [string, "null"]}
        fetch_files: {type: [array, "null"], items: {type: string}}
    RunCodeReply:
      type: object
      required: [status, message, compile_result, run_result, executor_pod_name, files]
      additionalProperties: false
      properties:
        status: {enum: [Success, Failed]}
        message: {type: string, description: "The limit that it met, or else empty."}
        compile_result: {type: "null"}
        run_result:
          type: object
          required: [status, return_code, execution_time, stdout, stderr]
          properties:
            status: {enum: [Finished, TimeLimitExceeded]}
            return_code: {type: [integer, "null"], description: A signal's number is negated.}
            execution_time: {type: number, description: Seconds of CPU time.}
            stdout: {type: string}
            stderr: {type: string}
        executor_pod_name: {type: "null"}
        files: {type: object, description: "Those of fetch_files that exist, in base64.", additionalProperties: {type: string}}
    PerQuery:
      description: One value for one query, and else a list. Null only for an error under `on_error=none`.
      type: [number, "null", array]
      items: {type: [number, "null"]}
    Ask:
      type: object
      description: Each is an amount or "auto". Memory may also be text such as "2GiB".
      minProperties: 1
      additionalProperties: false
      properties:
        cpus: {type: [number, string]}
        gpus: {type: [number, string]}
        memory_bytes: {type: [integer, string]}
    Health:
      type: object
      required: [status]
      additionalProperties: false
      properties:
        status: {enum: [ok, degraded]}
        version: {type: string}
        reasons: {type: array, items: {type: string}}
        id: {type: string, description: The service that answers.}
        services: {type: array, items: {$ref: "#/components/schemas/Service"}}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
    Overview:
      type: object
      required: [manager, scoring, pool, rollouts, selfplay]
      additionalProperties: false
      properties:
        manager: {type: string}
        scoring:
          type: object
          required: [verifiers, waiting, verdicts, recent_verdicts, history]
          additionalProperties: false
          properties:
            verifiers: {type: integer}
            waiting: {type: object, description: Rows by lane., additionalProperties: {type: integer}}
            verdicts: {type: object, description: Since the manager started., additionalProperties: {type: integer}}
            recent_verdicts: {type: object, description: Within the history., additionalProperties: {type: integer}}
            history:
              type: array
              description: >-
                About 15 minutes, ending now. A moment is its age in seconds; the totals of rows,
                errors, rows with a reward of 0 or less, and rewards; and the backlog.
              items: {type: array, items: {type: number}, minItems: 6, maxItems: 6}
        pool: {type: object, description: As from /v1/engines., required: [engines, paused, weight_version]}
        rollouts:
          type: object
          description: The newest 20 and up to 20 older ones that run, newest first; and how many there are.
          required: [count, jobs]
          properties:
            jobs: {type: array, items: {$ref: "#/components/schemas/Rollout"}}
        selfplay:
          type: object
          description: Likewise.
          required: [count, jobs]
          properties:
            jobs: {type: array, items: {$ref: "#/components/schemas/SelfPlay"}}
    Service:
      type: object
      required: [id, kind, node, state, version, quota, asked, use, backlog, items_done, starved]
      additionalProperties: false
      properties:
        id: {type: string}
        kind: {enum: [scheduler, placement, rollout-manager, reward-verifier]}
        node: {type: string}
        state: {enum: [up, draining, lost]}
        version: {type: string}
        quota:
          type: object
          required: [cpus, gpus, memory_bytes, cpu_limit, gpu_ids]
          additionalProperties: false
          properties:
            cpus: {type: number, description: Guaranteed.}
            gpus: {type: number}
            memory_bytes: {type: integer}
            cpu_limit: {type: number, description: "The most that it may use now, borrowing included."}
            gpu_ids: {type: array, items: {type: string}}
        asked: {$ref: "#/components/schemas/Ask"}
        use:
          type: object
          required: [cpus, throttled, memory_bytes]
          additionalProperties: false
          properties:
            cpus: {type: number}
            throttled: {type: number, description: The share of the time that work waited for the limit.}
            memory_bytes: {type: integer}
        backlog: {type: integer, description: Rows that wait. A verifier counts its managers' too.}
        items_done: {type: integer, description: "Rows that a verifier scored, or a manager answered."}
        starved: {type: boolean}
        disk:
          type: object
          description: The file system of its data directory. Of services in one process that share a directory, the first has it.
          required: [directory, free_bytes, total_bytes, free_inodes, total_inodes, low]
          additionalProperties: false
          properties:
            directory: {type: string}
            free_bytes: {type: integer}
            total_bytes: {type: integer}
            free_inodes: {type: integer}
            total_inodes: {type: integer, description: 0 where there is no limit.}
            low: {type: boolean, description: "It is low or full, and `reasons` says so."}
        pools:
          type: object
          description: A verifier's costly scorers, if it has any, under `code`, `python` and `judge`.
          additionalProperties:
            type: object
            required: [workers, failures]
            additionalProperties: false
            properties:
              workers: {type: integer, description: Rows that it scores at once.}
              failures: {type: integer, description: "Rows on which it hung, crashed or could not be reached."}
              failure_rate:
                type: number
                description: >-
                  The share of its last 50 calls that failed, for the judge or for the reward function that
                  fails most. Absent until a call has failed.
              last_failure: {type: string, description: The reason of that one's last failed call.}
    Node:
      type: object
      required: [name, cpus, memory_bytes, gpus]
      additionalProperties: false
      properties:
        name: {type: string}
        cpus: {type: number}
        memory_bytes: {type: integer}
        gpus:
          type: array
          items:
            type: object
            required: [id, name, memory_bytes]
            properties:
              id: {type: string}
              name: {type: string}
              memory_bytes: {type: integer}
        address: {type: string}
        links: {type: array, items: {type: string}, description: "Rows, as in `nvidia-smi topo -m`."}
    Holding:
      type: object
      required: [owner, node, gpu, share]
      properties:
        owner: {type: string, description: "A service's id, or a reservation's name."}
        node: {type: string}
        gpu: {type: string}
        share: {type: number, exclusiveMinimum: 0, maximum: 1}
    PlanRequest:
      type: object
      description: The flags of `rollyard plan`; see placement.md. Null is the same as leaving a key out.
      additionalProperties: false
      properties:
        nodes: {type: integer}
        gpus_per_node: {type: integer}
        visible_devices: {type: [array, string]}
        hosts: {type: [array, string]}
        gpu_memory: {type: [integer, string], description: "Bytes, or such as 80GiB."}
        inventory: {type: [object, array, string], description: "An inventory file's content."}
        batch_size: {type: integer}
        repeat_times: {type: integer}
        mode: {enum: [both, train, colocate, generate]}
        tp: {type: integer}
        engines: {type: integer}
        engine_type: {type: string}
        ratio: {type: number, default: 0.6}
        ratio_by: {enum: [engines, gpus, throughput]}
        generation_rate: {type: number}
        training_rate: {type: number}
        split: {enum: [nodes, gpus, even]}
        gpus_per_worker: {type: number, default: 1}
        trainer_gpu: {type: string}
        judge_gpus: {type: integer}
        judge_tp: {type: integer, default: 1}
        model: {type: [object, string], description: "A Hugging Face config.json's content."}
        model_path: {type: string}
        context: {type: integer}
        sequences: {type: integer, default: 1}
        memory_utilization: {type: number}
        base_port: {type: integer, default: 29500}
        emit: {enum: [table, verl, slime, trinity, torchrun, vllm, sglang, ray, compose]}
        only_node: {type: [integer, string]}
    Plan:
      type: object
      description: proto/plan.proto has every field.
      required: [engines, nodes_per_engine, trainer_gpus, tp, warnings, nodes, workers]
      properties:
        engines: {type: integer}
        nodes_per_engine: {type: integer}
        trainer_gpus: {type: integer}
        judge_gpus: {type: integer}
        idle_gpus: {type: integer}
        tp: {type: integer}
        choice: {type: object, description: "The goal, its score, and the runners-up."}
        model: {type: object, description: "Parameters, and an engine GPU's memory."}
        warnings: {type: array, items: {type: string}}
        launch: {type: string, description: What `emit` asked for.}
        nodes:
          type: array
          items:
            type: object
            required: [name, address, gpus]
            properties:
              name: {type: string}
              address: {type: string}
              gpus: {type: array, items: {type: string}}
              gpu_types: {type: string}
        workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
    Worker:
      type: object
      required: [role, node, rank, local_rank, node_rank, gpus, device_id, master_addr, master_port, env]
      additionalProperties: false
      properties:
        role: {enum: [trainer, engine, judge]}
        node: {type: integer}
        rank: {type: integer}
        local_rank: {type: integer}
        node_rank: {type: integer}
        gpus: {type: array, items: {type: string}}
        device_id: {type: integer}
        master_addr: {type: string}
        master_port: {type: integer}
        link: {type: string}
        server:
          type: object
          required: [index, port, nccl_port]
          additionalProperties: {type: integer}
        env: {type: object, additionalProperties: {type: string}}
    Lease:
      type: [number, string]
      description: Seconds, or such as 12h. From 1s to 90d; at first 1h.
    Reservation:
      type: object
      required: [name, lease_seconds, expires_at, is_saved, devices]
      additionalProperties: false
      properties:
        name: {type: string}
        lease_seconds: {type: number}
        expires_at: {type: number, description: Unix time.}
        is_saved: {type: boolean, description: False if placement runs with --temporary.}
        devices:
          type: array
          items:
            type: object
            required: [node, gpus]
            properties:
              node: {type: string}
              gpus: {type: array, items: {type: string}}
        request: {type: object, description: The options that it was made with.}
        plan: {$ref: "#/components/schemas/Plan"}
    RolloutRequest:
      type: object
      description: rollouts.md explains each key.
      required: [prompts]
      additionalProperties: false
      properties:
        prompts:
          type: array
          description: A row with a null prompt may say why in `unusable`, which becomes its samples' reason.
          items: {type: object}
        id: {type: string}
        has_more: {type: boolean, description: More prompts will be appended. A new job is `cancelled` until it is resumed.}
        columns: {type: object, additionalProperties: {type: string}}
        n: {type: integer}
        model: {type: string}
        system: {type: string}
        raw: {type: boolean}
        max_tokens: {type: integer}
        temperature: {type: number}
        top_p: {type: number}
        top_k: {type: integer}
        min_p: {type: number}
        repetition_penalty: {type: number}
        frequency_penalty: {type: number}
        presence_penalty: {type: number}
        stop: {type: array, items: {type: string}}
        seed: {type: integer}
        no_seed: {type: boolean}
        logprobs: {type: boolean}
        sampling: {type: object}
        extra: {type: object}
        scorer: {type: string}
        options: {type: object}
        advantage: {enum: [grpo, dr_grpo, rloo]}
        overlong_buffer: {type: integer}
        overlong_penalty: {type: number}
        epochs: {type: integer}
        shuffle: {type: boolean}
        mix: {type: object, additionalProperties: {type: number, minimum: 0}}
        retire_after: {type: integer}
        groups: {type: integer}
        steps: {type: integer}
        first_step: {type: integer}
        keep_steps: {type: integer}
        over_sample: {type: integer}
        partial: {type: boolean}
        drop_equal: {type: boolean}
        max_staleness: {type: integer}
        agent: {type: boolean}
        require_gold: {type: boolean}
        tools: {type: array, items: {type: string}}
        max_turns: {type: integer}
        max_episode_tokens: {type: integer}
        keep_thinking: {type: boolean}
        tool_format: {type: string}
        agent_timeout: {type: [number, string]}
        tool_timeout: {type: [number, string]}
        tool_output: {type: integer}
        engines: {type: array, items: {type: string}}
        retries: {type: integer}
        timeout: {type: [number, string]}
        patience: {type: [number, string]}
    Rollout:
      type: object
      required: [id, state, groups, samples, progress]
      additionalProperties: false
      properties:
        id: {type: string}
        state: {enum: [running, done, failed, cancelled]}
        problem: {type: [string, "null"]}
        ran_out: {type: boolean, description: It failed for want of prompts.}
        held_back: {type: [string, "null"]}
        created: {type: number}
        prompts: {type: integer}
        groups: {type: object, required: [wanted, kept, equal, failed, surplus]}
        samples: {type: object, required: [done, errors, stale, in_flight]}
        tokens: {type: integer}
        mean_reward: {type: [number, "null"]}
        reward_curve:
          type: object
          description: Only in the overview. Up to 64 points, in the order of the groups, without errors.
          required: [prompts_per_point, samples, mean_rewards]
        progress: {type: number}
        tokens_per_second: {type: [number, "null"]}
        seconds_left: {type: [number, "null"]}
        settings: {type: object}
    Group:
      type: object
      required: [sequence, prompt_id, group, prompt, ground_truth, samples]
      properties:
        sequence: {type: integer}
        group: {type: integer}
        epoch: {type: integer, description: Only in a job with `mix` or several `epochs`.}
        step: {type: integer}
        prompt_id: {}
        prompt: {}
        ground_truth: {}
        prompt_token_ids: {type: array, items: {type: integer}}
        samples: {type: array, items: {$ref: "#/components/schemas/Sample"}}
    Sample:
      type: object
      required: [id, reward, status, prompt_id, sample, response, advantage, finish_reason]
      properties:
        id: {type: string}
        reward: {type: [number, "null"]}
        score: {type: number}
        status: {type: string}
        extracted: {type: [string, "null"]}
        reason: {type: string}
        parts: {type: object}
        extras: {type: object}
        prompt_id: {}
        sample: {type: integer}
        response: {type: string}
        reasoning: {type: string}
        tool_calls: {type: array, items: {type: object}}
        prompt_ending: {type: string}
        finish_reason: {type: string}
        advantage: {type: [number, "null"]}
        tokens: {type: integer}
        token_ids: {type: array, items: {type: integer}}
        logprobs: {type: array, items: {type: [number, "null"]}}
        logprobs_kind: {enum: [raw, processed, unknown]}
        weight_versions: {type: array, items: {type: integer}}
        version_starts: {type: array, items: {type: integer}}
        seed: {type: integer}
        engine: {type: string}
        model: {type: string}
        engine_fields: {type: object}
        turns: {type: integer, description: This and the keys below are an episode's.}
        attempt: {type: integer}
        limit: {enum: [max_turns, max_tokens, max_episode_tokens, context]}
        messages: {type: array, items: {type: object}}
        has_cut_reply: {type: boolean}
        agent_tools: {type: array, items: {type: object}}
        sequences:
          type: array
          items:
            type: object
            required: [token_ids, loss_mask, logprobs, weight_versions, version_starts]
    Episode:
      type: object
      required: [id, base_url, api_key, prompt_id, sample, prompt, extra_info]
      additionalProperties: false
      properties:
        id: {type: string}
        base_url: {type: string}
        api_key: {type: string}
        model: {type: string}
        group: {type: integer}
        sample: {type: integer}
        attempt: {type: integer}
        prompt_id: {}
        prompt: {}
        messages: {type: [array, "null"], description: The prompt as a chat. Null for a prompt of token ids.}
        extra_info: {}
        data_source: {}
        tools: {type: [array, "null"]}
    Summary:
      type: object
      required: [version, groups, samples, statuses, pass_at]
      additionalProperties: false
      properties:
        version: {const: 1}
        step: {type: integer, description: Only in a step's summary.}
        groups: {type: integer}
        samples: {type: integer}
        statuses: {type: object, additionalProperties: {type: integer}}
        mean_reward: {type: [number, "null"]}
        pass_at: {type: object, additionalProperties: {type: number}}
        tokens: {type: [object, "null"], required: [total, mean, median, p90, max]}
        turns: {type: object, required: [total, mean, max], description: The model's replies in an episode. Only in a job with episodes.}
        truncated: {type: integer}
        dropped_groups: {type: object, additionalProperties: {type: integer}}
        lost_attempts: {type: integer, description: Only in the summary of a job with episodes.}
        stale_samples: {type: integer, description: Only in a job's summary.}
        engines: {type: array, items: {type: object, required: [url, model, samples, tokens]}}
        first_error: {type: [object, "null"], required: [id, reason]}
        first_dropped_error: {type: object, required: [id, reason], description: Only in the summary of a step that replaced a group of errors.}
    EngineKind: {enum: [vllm, sglang, llama.cpp, chat, completions, null], description: Null until it is detected.}
    SelfPlayRequest:
      type: object
      description: selfplay.md explains each key. It needs `games` or `chunks`, unless it has a `rival`.
      required: [game, model]
      additionalProperties: false
      properties:
        id: {type: string}
        game: {enum: [chess, crazyhouse, connect4]}
        model: {type: [string, array], items: {type: string}, description: "A file in the data directory, `uniform` or `simulated`; a list has one for each phase."}
        rival: {type: [string, array], items: {type: string}}
        games: {type: integer}
        chunks: {type: integer}
        parallel_games: {type: integer}
        batch_size: {type: integer}
        simulations: {type: integer}
        threads: {type: integer}
        seed: {type: integer}
        temperature_plies: {type: integer}
        quick_simulations: {type: integer}
        max_opening_plies: {type: integer}
        max_plies: {type: integer}
        jitter: {type: number}
        c_puct: {type: number}
        noise: {type: number}
        noise_alpha: {type: number}
        temperature: {type: number}
        temperature_decay: {type: number}
        q_weight: {type: number}
        policy_clip: {type: number}
        resign_below: {type: number}
        no_resign_share: {type: number}
        quick_share: {type: number}
        opening_plies: {type: number}
        no_tree_reuse: {type: boolean}
        cache: {type: [number, string]}
        flush: {type: [number, string]}
        phase_rule: {enum: [material, move-count]}
    SelfPlay:
      type: object
      required: [id, state, problem, held_back, created, gpu, games, samples, progress, positions_per_second, seconds_left]
      additionalProperties: false
      properties:
        id: {type: string}
        state: {enum: [queued, running, done, failed, cancelled]}
        problem: {type: [string, "null"], description: Why it failed.}
        held_back: {type: [string, "null"], description: Why it is not playing.}
        created: {type: number, description: Seconds since 1970.}
        gpu: {type: [string, "null"], description: The granted device while it runs.}
        games: {type: integer, description: On disk.}
        samples: {type: integer}
        progress: {type: number, minimum: 0, maximum: 1}
        positions_per_second: {type: [number, "null"]}
        seconds_left: {type: [number, "null"]}
        settings: {type: object, description: With the defaults and the seed filled in.}
    SelfPlaySummary:
      type: object
      description: selfplay.md explains each key. Those from `wins` on are a match's.
      required: [version, game, settings, games, samples, plies, results, endings]
      additionalProperties: false
      properties:
        version: {type: integer}
        game: {type: string}
        settings: {type: object}
        results: {type: object}
        endings: {type: object}
        played_out: {type: object}
        games: {type: integer}
        samples: {type: integer}
        plies: {type: integer}
        moves: {type: integer}
        simulations: {type: integer}
        cache_hits: {type: integer}
        positions: {type: integer}
        batches: {type: integer}
        batch_room: {type: integer}
        seconds: {type: number}
        play_seconds: {type: number}
        network_seconds: {type: number}
        batch_fill: {type: number}
        positions_per_second: {type: number}
        wins: {type: integer}
        draws: {type: integer}
        losses: {type: integer}
        pairs: {type: array}
        distinct_pairs: {type: integer}
        score: {type: number}
        elo: {type: number}
        elo_low: {type: number}
        elo_high: {type: number}
    Network:
      type: object
      required: [name, model]
      additionalProperties: false
      properties:
        name: {type: string}
        model: {type: [string, "null"], description: What a job calls it. Null while only its weights have come.}
    OrderJob:
      type: string
      description: >-
        The call is for this job's engines. With neither `job` nor `engines` it is for every engine, and gets 409 while
        jobs with steps that are not cancelled use different engines.
    OrderEngines: {type: array, minItems: 1, maxItems: 1024, items: {type: string}, description: The call is for these URLs.}
    Engine:
      type: object
      required: [url, state]
      additionalProperties: false
      properties:
        url: {type: string}
        state: {enum: [new, up, recovering, down]}
        kind: {$ref: "#/components/schemas/EngineKind"}
        model: {type: [string, "null"]}
        in_flight: {type: integer}
        max_in_flight: {type: integer}
        has_key: {type: boolean}
        samples: {type: integer}
        tokens: {type: integer}
        failures: {type: integer}
        last_problem: {type: [string, "null"]}
        paused: {type: boolean}
        weight_version: {type: integer, description: The version that this engine should have.}
        weights: {enum: [ready, checking, loading, missing, asleep], description: It gets requests only while they are ready.}
        weights_problem: {type: [string, "null"]}
        lora: {type: [string, "null"], description: The name under which it has its adapter.}
        job: {type: [string, "null"], description: The job for which its weights were stated.}
