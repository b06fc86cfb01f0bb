# The control plane image. Run `npm run build` first, and build from the repository's root; `npm run images` does both.
ARG NODE_IMAGE=docker.io/library/node:24-trixie-slim

FROM ${NODE_IMAGE}
# tini reaps the child processes that git leaves behind when a fetch is interrupted.
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --create-home terrapulse
COPY dist/apps/control-plane/ /opt/terrapulse/
COPY dist/apps/dashboard/ /opt/terrapulse/dashboard/
USER 65532:65532
# By default, V8 lets the heap grow to several times the memory in use. These flags keep memory stable, at the cost of
# more garbage collections.
ENTRYPOINT ["tini", "--", "node", "--max-semi-space-size=8", "--heap-growing-percent=40", "/opt/terrapulse/main.js"]
