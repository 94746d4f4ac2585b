# A server, a worker and PostgreSQL behind TLS. docs/operating.md has the steps.
name: paraph

x-paraph: &paraph
  build: .
  init: true
  restart: unless-stopped
  # A tool that is running is left to finish.
  stop_grace_period: 10m
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
  volumes:
    - workspace:/workspace
  depends_on:
    database:
      condition: service_healthy

services:
  server:
    <<: *paraph

  worker:
    <<: *paraph
    command: worker

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: paraph
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username paraph
      interval: 5s

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: caddy reverse-proxy --from ${PARAPH_HOST:?name the public host} --to server:8750
    ports:
      - "80:80"
      - "443:443"
    volumes:
      - certificates:/data

volumes:
  workspace:
  database:
  certificates:
