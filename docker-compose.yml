# A fleet on one Docker host: three NATS nodes, a scheduler, validators and dsh workers.
#
#   DEEPSEEK_API_KEY=... docker compose up --build --detach --scale worker=4
#   PROJECT=/path/to/project docker compose run --rm operator status
name: loopx

x-loopx: &loopx
  image: loopx
  pull_policy: never
  user: node
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 5s
  timeout: 3s
  retries: 5
  start_period: 60s

x-node: &node
  <<: *loopx
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}
  healthcheck:
    <<: *health
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8222/healthz"]

x-client: &client
  <<: *loopx
  depends_on:
    nats1: {condition: service_healthy}
    nats2: {condition: service_healthy}
    nats3: {condition: service_healthy}

x-role: &role
  <<: *client
  restart: unless-stopped
  healthcheck:
    <<: *health
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9090/healthz"]

x-server: &server tls://nats1:4222,tls://nats2:4222,tls://nats3:4222

services:
  # Makes the credentials on its first run, and hands each service its own files only.
  init:
    <<: *loopx
    build: {context: ., dockerfile: .ci/Dockerfile}
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        loopx fleet init --dir /fleet --node nats1 --node nats2 --node nats3
        for node in nats1 nats2 nats3; do cp /fleet/$$node.conf /fleet/$$node.pem /fleet/ca.pem /out/$$node/; done
        for role in operator scheduler worker validator; do cp /fleet/$$role.creds /out/$$role/; done
    volumes:
      - fleet:/fleet
      - nats1-config:/out/nats1
      - nats2-config:/out/nats2
      - nats3-config:/out/nats3
      - operator-config:/out/operator
      - scheduler-config:/out/scheduler
      - worker-config:/out/worker
      - validator-config:/out/validator

  nats1:
    <<: *node
    command: [serve, --config, /etc/loopx/nats1.conf]
    volumes: ["nats1-config:/etc/loopx", "nats1-data:/etc/loopx/data"]

  nats2:
    <<: *node
    command: [serve, --config, /etc/loopx/nats2.conf]
    volumes: ["nats2-config:/etc/loopx", "nats2-data:/etc/loopx/data"]

  nats3:
    <<: *node
    command: [serve, --config, /etc/loopx/nats3.conf]
    volumes: ["nats3-config:/etc/loopx", "nats3-data:/etc/loopx/data"]

  scheduler:
    <<: *role
    command: [scheduler, --listen, ":9090"]
    environment:
      LOOPX_SERVER: *server
      LOOPX_CREDS: /etc/loopx/scheduler.creds
    volumes: ["scheduler-config:/etc/loopx:ro"]

  validator:
    <<: *role
    command: [validator, --listen, ":9090"]
    environment:
      LOOPX_SERVER: *server
      LOOPX_CREDS: /etc/loopx/validator.creds
    volumes: ["validator-config:/etc/loopx:ro"]
    deploy: {replicas: 2}
    stop_grace_period: 11m # lets a running check finish

  worker:
    <<: *role
    command: [worker, --listen, ":9090"]
    environment:
      LOOPX_SERVER: *server
      LOOPX_CREDS: /etc/loopx/worker.creds
      DEEPSEEK_API_KEY:
      DEEPSEEK_BASE_URL:
    volumes: ["worker-config:/etc/loopx:ro"]
    deploy: {replicas: 2}
    stop_grace_period: 31m # lets a running turn finish

  # The command line, with the operator's credentials and your project as its working directory.
  operator:
    <<: *client
    profiles: [operator]
    working_dir: /project
    environment:
      LOOPX_SERVER: *server
      LOOPX_CREDS: /etc/loopx/operator.creds
    volumes: ["operator-config:/etc/loopx:ro", "${PROJECT:-.}:/project"]

volumes:
  fleet:
  nats1-config:
  nats2-config:
  nats3-config:
  operator-config:
  scheduler-config:
  worker-config:
  validator-config:
  nats1-data:
  nats2-data:
  nats3-data:
