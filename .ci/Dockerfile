# One image for every service of docker-compose.yml. Build it from the repository's root.
FROM golang:1.26 AS build
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -o /loopx ./cmd/loopx

# This brings git, curl, make, Python and a C compiler. Add what your projects' checks need.
FROM node:24-bookworm
COPY --from=build /loopx /usr/local/bin/loopx
# A new volume takes the owner of the folder on which it is first mounted.
RUN install -d -o node -g node -m 700 /fleet /etc/loopx /etc/loopx/data /project /out \
 && cd /out && install -d -o node -g node -m 700 nats1 nats2 nats3 operator scheduler worker validator
USER node
WORKDIR /home/node
RUN loopx setup
ENTRYPOINT ["loopx"]
