openapi: 3.1.0
info:
  title: Rollyard
  version: 0.1.0
  description: An operation's tags are the services that serve it. `rollyard serve` is a rollout-manager.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://127.0.0.1:8080
security:
  - token: []
paths:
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
  /v1/score:
    post:
      operationId: score
      summary: One result for each row, in order. A row that cannot be scored is a result too.
      tags: [rollout-manager, reward-verifier]
      parameters:
        - {name: scorer, in: query, schema: {type: string, default: math}}
        - name: option
          in: query
          description: KEY=VALUE; may be repeated.
          schema: {type: array, items: {type: string}}
        - name: column
          in: query
          description: FIELD=NAME, as in `columns`; may be repeated.
          schema: {type: array, items: {type: string}}
        - name: timeout
          in: query
          description: Seconds for the whole request.
          schema: {type: number, exclusiveMinimum: 0, maximum: 86400}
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
  /v1/inventory:
    get:
      operationId: getInventory
      summary: The nodes, their GPUs and who holds which, as the scheduler last told.
      tags: [placement]
      responses:
        "200":
          description: Empty until the scheduler has first called.
          content:
            application/json:
              schema:
                type: object
                required: [nodes, grants]
                additionalProperties: false
                properties:
                  nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
                  grants:
                    type: array
                    items:
                      type: object
                      required: [owner, node, gpu, share]
                      properties:
                        owner: {type: string}
                        node: {type: string}
                        gpu: {type: string}
                        share: {type: number, exclusiveMinimum: 0, maximum: 1}
        "401": {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "ROLLYARD_TOKEN, where the service has one."}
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
              overrides_are_saved: {type: boolean, description: False if the scheduler has no --data.}
  schemas:
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, description: "The name of a gRPC status code, in lower case."}
        message: {type: string}
    Row:
      type: object
      description: It needs a response and a gold, under these names or their usual synonyms.
      properties:
        response: {description: "Text, or a list of chat messages."}
        ground_truth: {description: "Text, a number, or a list of acceptable answers."}
        id: {description: "Any JSON value, to be echoed."}
        scorer: {type: string}
    ScoreRequest:
      type: object
      required: [items]
      additionalProperties: false
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Row"}}
        scorer: {type: [string, "null"], description: For rows that name none.}
        options:
          type: [object, "null"]
          additionalProperties: {type: [string, number, boolean, "null"]}
        columns:
          type: [object, "null"]
          description: Other names for the rows' keys. A dot reaches into an object.
          propertyNames: {enum: [response, ground_truth, id, group, scorer]}
          additionalProperties: {type: [string, "null"]}
        timeout: {type: [number, "null"], exclusiveMinimum: 0, maximum: 86400}
    Result:
      type: object
      required: [id, reward, status, extracted, reason]
      properties:
        id: {description: "The row's id, or else its number from 0."}
        reward: {type: [number, "null"], description: "Null for an error, and never a silent 0."}
        status: {enum: [correct, incorrect, partial, no_answer, undecided, error]}
        extracted: {type: [string, "null"]}
        reason: {type: string}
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
