"""Submits a program's text through the typed client, which is much quicker than starting the command line."""

from textwrap import dedent

from tagwire_broker import Bundle, JobOptions, JobSpec

FOREVER = "import time; print('started', flush=True); time.sleep(600)"


def submit_script(client, source, ranks=1, name="script", **options):
    spec = JobSpec(ranks=ranks, command=["script.py"], name=name, options=JobOptions(**options))
    return client.submit(spec, Bundle.of_files({"script.py": dedent(source).encode()})).id
