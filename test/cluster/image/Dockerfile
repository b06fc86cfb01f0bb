# For the cluster tests: OpenTofu and a provider mirror on busybox, with no glibc and no agent.
# It also carries a Terraform, which needs glibc, for an init container to copy out.
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim
ARG MICROMAMBA_IMAGE=docker.io/mambaorg/micromamba:2

FROM ${MICROMAMBA_IMAGE} AS conda
USER root
RUN micromamba create --yes --quiet --no-deps --prefix /tools --override-channels -c conda-forge \
      opentofu=1.11.5 terraform=1.15.5 terraform-provider-random=3.9.0 \
    && micromamba clean --all --force-pkgs-dirs --yes --quiet \
    && mkdir /mirror \
    && cp -r /tools/plugins/registry.terraform.io /mirror/ \
    && cp -r /tools/plugins/registry.terraform.io /mirror/registry.opentofu.org \
    && printf 'provider_installation {\n  filesystem_mirror {\n    path = "/mirror"\n  }\n}\n' > /mirror/cli.tfrc

FROM ${BASE_IMAGE} AS busybox
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends busybox-static \
    && mkdir /box && cp /usr/bin/busybox /box/ \
    && for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "/box/$applet"; done

FROM scratch
COPY --from=busybox /box/ /bin/
COPY --from=conda /tools/bin/tofu /engines/tofu
COPY --from=conda /tools/bin/terraform /engines/terraform
COPY --from=conda /mirror/ /mirror/
ENV PATH=/bin:/engines TF_CLI_CONFIG_FILE=/mirror/cli.tfrc
USER 65532:65532
