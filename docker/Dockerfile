# One image for the broker, the workers and the dashboard. Its context is the repository's root:
#
#     docker build -f docker/Dockerfile -t tagwire:local .

ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
USER root
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

RUN command -v gcc || { apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev; }

# Dependencies come before the source, so that changing the source keeps their layers.
# An offline site's wheels take the place of both the index and the pins.
COPY docker/wheels /wheels
COPY docker/requirements.txt docker/build-requirements.txt /pins/
RUN python3 -m venv /opt/build && python3 -m venv /opt/tagwire \
    && if ls /wheels/*.whl > /dev/null 2>&1; then \
         printf '[global]\nno-index = true\nfind-links = /wheels\n' | tee /opt/build/pip.conf > /opt/tagwire/pip.conf \
         && /opt/build/bin/pip install --upgrade cython setuptools; \
       else \
         /opt/build/bin/pip install -r /pins/build-requirements.txt \
         && /opt/tagwire/bin/pip install -r /pins/requirements.txt; \
       fi

COPY . /source
RUN /opt/build/bin/pip wheel --no-build-isolation --no-deps --wheel-dir /dist /source

# tagwire also installs without its compiled modules, as a client. Here that would be a failure.
RUN /opt/tagwire/bin/pip install /dist/tagwire-*.whl \
    && rm -f /opt/tagwire/pip.conf \
    && /opt/tagwire/bin/python -c "import tagwire._rank; tagwire._rank.require_native()"

# COPY keeps a file's mode, and in a clone that was made under umask 077 only its owner could read it.
RUN chmod -R a+rX /source/docker/init.py /source/examples


FROM ${BASE_IMAGE}
USER root

# The default base has no compiler, but one that a site brings for offline builds must.
RUN compilers=$(dpkg-query -W -f '${Package}\n' 2> /dev/null | grep -E '^(gcc|g\+\+|cpp)(-[0-9]+)?$'); \
    if [ -n "$compilers" ]; then apt-get purge -y $compilers && apt-get clean; fi

# The default base comes without bytecode, and our user cannot write any, so every start would compile it again.
RUN python3 -m compileall -q -j 0 -x '/(tests?|site-packages|dist-packages)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

# A new volume takes its owner from the folder that it is first mounted on.
RUN groupadd --gid 10001 tagwire \
    && useradd --uid 10001 --gid 10001 --create-home tagwire \
    && install -d -o tagwire -g tagwire -m 700 /var/lib/tagwire /run/tagwire

COPY --from=build /opt/tagwire /opt/tagwire
COPY --from=build /source/docker/init.py /usr/local/lib/init.py
COPY --from=build --chown=10001:10001 /source/examples /home/tagwire/examples

ENV PATH=/opt/tagwire/bin:$PATH TAGWIRE_HOME=/var/lib/tagwire
USER 10001:10001
WORKDIR /home/tagwire
ENTRYPOINT ["python", "-I", "-S", "/usr/local/lib/init.py"]
CMD ["tagwire", "--help"]
