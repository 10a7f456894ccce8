# Any image with `python3` (3.11 or later, with venv), glibc and libstdc++ will do.
ARG BASE_IMAGE=python:3.11-slim


# Dependencies: rebuilt only when pyproject.toml or constraints.txt changes.
FROM ${BASE_IMAGE} AS dependencies
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY pyproject.toml constraints.txt ./
# Two optional secrets reach a private package index and stay out of every layer: `pip` is a
# pip.conf, which can name the certificates in `ca` as /run/secrets/ca.
# py-rattler is left out: it is large, and only downloads the sandbox.
RUN --mount=type=secret,id=pip,target=/etc/pip.conf --mount=type=secret,id=ca \
    python3 -c 'import tomllib; \
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        | grep -v '^py-rattler' > requirements.txt \
    && python3 -m venv /tools \
    && /tools/bin/pip install --quiet --constraint constraints.txt hatchling \
    && python3 -m venv --without-pip /opt/kubewright \
    && /tools/bin/pip --python /opt/kubewright/bin/python install --quiet --no-compile \
        --only-binary :all: --constraint constraints.txt --requirement requirements.txt \
    && python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/kubewright/lib


FROM dependencies AS package
COPY README.md LICENSE ./
COPY src src
RUN /tools/bin/hatchling build --target wheel \
    && /tools/bin/pip --python /opt/kubewright/bin/python install --quiet --no-compile \
        --no-index --no-deps --no-warn-script-location --root /package dist/*.whl \
    && python3 -m compileall -q -s /package -p / --invalidation-mode unchecked-hash /package


FROM ${BASE_IMAGE} AS operator
# The official images ship the standard library without bytecode, and a read-only root cannot
# cache any, so every start would compile it again.
RUN python3 -m compileall -q -x '/(site-packages|tests?|lib2to3|idlelib|tkinter|turtledemo)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
# Without an account, some runtimes put the user in root's group.
RUN echo 'kubewright:x:65532:65532::/home/kubewright:/usr/sbin/nologin' >> /etc/passwd \
    && echo 'kubewright:x:65532:' >> /etc/group
COPY --from=dependencies /opt/kubewright /opt/kubewright
COPY --from=package /package/opt/kubewright /opt/kubewright
COPY src/kubewright/operators/eevee/backup/*.sh /usr/local/bin/
ENV PATH=/opt/kubewright/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["kubewright"]


# `--target crds`: takes no arguments, and has the user and kubeconfig paths of eevee's installer.
FROM operator AS crds
ENV HOME=/home/kubectl
USER 1000:1000
# KUBECONFIG is set only when the second file is mounted: once set, it rules out the pod's cluster.
ENTRYPOINT ["sh", "-c", "if [ -e /crds/.kube/config ]; then \
export KUBECONFIG=\"${KUBECONFIG:-$HOME/.kube/config:/crds/.kube/config}\"; fi; \
exec kubewright crds --install --operators=eevee \"$@\"", "sh"]


# The last stage is the default.
FROM operator
