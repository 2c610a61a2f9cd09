FROM ubuntu:22.04

# Change the three together; each release's notes give the checksums.
ARG RUNNER_VERSION=2.333.1
ARG RUNNER_SHA256_X64=18f8f68ed1892854ff2ab1bab4fcaa2f5abeedc98093b6cb13638991725cab74
ARG RUNNER_SHA256_ARM64=69ac7e5692f877189e7dddf4a1bb16cbbd6425568cd69a0359895fac48b9ad3b

SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /home/runner/actions-runner

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates curl git gzip jq tar \
    && case "$(dpkg --print-architecture)" in \
         amd64) arch=x64 checksum="$RUNNER_SHA256_X64" ;; \
         arm64) arch=arm64 checksum="$RUNNER_SHA256_ARM64" ;; \
         *) echo "only amd64 and arm64 are supported" >&2 && exit 1 ;; \
       esac \
    && curl --fail --silent --show-error --location --output runner.tar.gz \
         "https://github.com/actions/runner/releases/download/v${RUNNER_VERSION}/actions-runner-linux-${arch}-${RUNNER_VERSION}.tar.gz" \
    && echo "$checksum  runner.tar.gz" | sha256sum --check \
    && tar --extract --gzip --file runner.tar.gz \
    && ./bin/installdependencies.sh \
    && rm -rf runner.tar.gz /var/lib/apt/lists/* \
    && useradd --home-dir /home/runner --shell /bin/bash runner \
    && mkdir /home/runner/_work \
    && chown --recursive runner:runner /home/runner

USER runner
WORKDIR /home/runner/_work
ENTRYPOINT ["/home/runner/actions-runner/bin/Runner.Listener", "run"]
