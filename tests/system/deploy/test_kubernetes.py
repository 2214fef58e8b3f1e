"""The manifests, on a real API server and controllers. There is no kubelet: the pods' commands run as processes."""

import base64
import contextlib
import json
import re
import shutil

import httpx
import pytest

from support.paths import ROOT
from support.processes import TAGWIRE, Process, free_port, tagwire, wait_until

MANIFESTS = ROOT / "deploy" / "kubernetes"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "openssl")
CONTROLLERS = "deployment,replicaset,statefulset,job,serviceaccount"

pytestmark = pytest.mark.skipif(not all(map(shutil.which, PROGRAMS)), reason=f"needs {', '.join(PROGRAMS)}")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    key, users, config = folder / "key.pem", folder / "users.csv", folder / "config"
    Process(["openssl", "genrsa", "-out", key, 2048]).wait().check()
    users.write_text("secret,admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    settings = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": "secret"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "tagwire"}}],
        "current-context": "test",
    }
    config.write_text(json.dumps(settings))

    def run(*args):
        return Process(["kubectl", "--kubeconfig", config, "--cache-dir", folder / "cache", *args]).wait()

    with contextlib.ExitStack() as stack:

        def start(program, **flags):
            stack.enter_context(Process([program, *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items())]))

        start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peer,
        )
        start(
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=port,
            cert_dir=folder,
            token_auth_file=users,
            service_account_issuer="tagwire-test",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_cluster_ip_range="10.0.0.0/24",
        )
        wait_until(
            lambda: (folder / "apiserver.crt").exists() and run("get", "--raw=/readyz").status == 0, "the server"
        )
        start("kube-controller-manager", kubeconfig=config, controllers=CONTROLLERS, secure_port=0, leader_elect=False)
        yield run


@pytest.fixture(scope="module")
def pods(kubectl):
    """They exist only if the namespace's `restricted` Pod Security Standard admits them."""
    strictly = ("--validate=strict", "--warnings-as-errors")
    kubectl("apply", *strictly, "-k", MANIFESTS).check()
    kubectl("create", *strictly, "-f", MANIFESTS / "indexed-job.yaml").check()

    def all_seven():
        items = kubectl("get", "pods", "-o", "json").json()["items"]
        return len(items) == 7 and items

    return wait_until(all_seven, lambda: kubectl("get", "events").stdout)


def component(pod):
    return pod["metadata"]["labels"].get("app.kubernetes.io/component", "task")


def as_the_kubelet_would(pod, folder, ports):
    """The pod's command and environment, with loopback, free ports and a folder in place of the cluster's."""
    (container,) = pod["spec"]["containers"]
    meta = pod["metadata"]
    fields = {"metadata.name": meta["name"], "metadata.namespace": meta["namespace"], "status.podIP": "127.0.0.1"}
    fields |= {
        f"metadata.{part}['{k}']": v for part in ("labels", "annotations") for k, v in meta.get(part, {}).items()
    }

    def value(variable):
        source = variable.get("valueFrom", {})
        if "resourceFieldRef" in source:
            return container["resources"]["requests"]["cpu"]
        return fields[source["fieldRef"]["fieldPath"]] if source else variable["value"]

    env = {variable["name"]: value(variable) for variable in container["env"]}
    env["TAGWIRE_BROKER"] = env["TAGWIRE_BROKER"].replace("tagwire-broker:7700", f"127.0.0.1:{ports[7700]}")
    env["TAGWIRE_TOKEN_FILE"] = env["TAGWIRE_TOKEN_FILE"].replace("/run/tagwire", str(folder))
    env["TAGWIRE_HOME"] = folder / meta["name"]
    args = [re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], word) for word in container["args"][1:]]
    args = [word.replace("0.0.0.0", "127.0.0.1").replace("7702", str(ports[7702])) for word in args]
    defaults = {"broker": ["--port", ports[7700], "--metrics-port", ports[7701]], "dashboard": ["--port", ports[7780]]}
    return Process([TAGWIRE, *args, *defaults.get(component(pod), [])], env=env, cwd=ROOT)


def test_services_select_their_pods(kubectl, pods):
    services = kubectl("get", "services", "-o", "json").json()["items"]
    assert len(services) == 2
    for service in services:
        (pod,) = [pod for pod in pods if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()]
        listening = {port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
        assert {port["targetPort"] for port in service["spec"]["ports"]} == listening


def test_the_pods_commands_pass_their_probes_and_run_the_indexed_job(kubectl, pods, tmp_path):
    kubectl("create", "secret", "generic", "tagwire-token", "--from-literal=token=from-the-secret").check()
    (mounted,) = {each["secret"]["secretName"] for pod in pods for each in pod["spec"]["volumes"] if "secret" in each}
    for name, content in kubectl("get", "secret", mounted, "-o", "json").json()["data"].items():
        (tmp_path / name).write_bytes(base64.b64decode(content))
    shared = {port: free_port() for port in (7700, 7701, 7780)}
    tasks = []
    with contextlib.ExitStack() as stack:
        http = stack.enter_context(httpx.Client(trust_env=False))

        def answers(url):
            with contextlib.suppress(httpx.TransportError):
                return http.get(url).is_success

        for pod in sorted(pods, key=lambda pod: (component(pod) == "task", component(pod))):
            ports = shared | {7702: free_port()}
            process = stack.enter_context(as_the_kubelet_would(pod, tmp_path, ports))
            if component(pod) == "task":
                tasks.append(process)
            if len(tasks) == 3:
                continue  # The last task starts the job, which may be over before a probe.
            (container,) = pod["spec"]["containers"]
            probe = container["readinessProbe"]["httpGet"]
            port = next(each["containerPort"] for each in container["ports"] if each["name"] == probe["port"])
            wait_until(lambda url=f"http://127.0.0.1:{ports[port]}{probe['path']}": answers(url), probe["path"])
            if scraped := pod["metadata"].get("annotations", {}).get("prometheus.io/port"):
                assert answers(f"http://127.0.0.1:{ports[int(scraped)]}/metrics")

        for task in tasks:
            task.wait().check()
        env = {"TAGWIRE_BROKER": f"127.0.0.1:{shared[7700]}", "TAGWIRE_TOKEN": "from-the-secret"}
        (job,) = tagwire("jobs", "--json", env=env, check=True).json()
        assert (job["state"], job["ranks"], len(job["workers"])) == ("succeeded", 6, 3)
