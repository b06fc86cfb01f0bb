# The control plane image. Run `npm run build` first, and build from the repository's root; `npm run images` does both.
ARG NODE_IMAGE=docker.io/library/node:24-trixie-slim
ARG MICROMAMBA_IMAGE=docker.io/mambaorg/micromamba:2

# OPA evaluates the Rego of Policies. It is a single program that needs no other package.
FROM ${MICROMAMBA_IMAGE} AS opa
USER root
ARG OPA_VERSION=1.17.0
RUN micromamba create --yes --quiet --no-deps --prefix /opa --override-channels -c conda-forge "opa=${OPA_VERSION}" \
    && micromamba clean --all --force-pkgs-dirs --yes --quiet

FROM ${NODE_IMAGE}
# tini reaps the child processes that git leaves behind when a fetch is interrupted.
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --create-home terrapulse
COPY --from=opa /opa/bin/opa /usr/local/bin/
COPY dist/apps/control-plane/ /opt/terrapulse/
COPY dist/apps/dashboard/ /opt/terrapulse/dashboard/
USER 65532:65532
# By default, V8 lets the heap grow to several times the memory in use. These flags keep memory stable, at the cost of
# more garbage collections.
ENTRYPOINT ["tini", "--", "node", "--max-semi-space-size=8", "--heap-growing-percent=40", "/opt/terrapulse/main.js"]
