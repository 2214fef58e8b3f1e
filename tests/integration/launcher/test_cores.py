"""Threads, slots, binding and the hash seed."""

import os
import random

import pytest

from support.processes import wait_until
from support.scheduling import Rig
from tagwire_common.protocol import messages
from tagwire_common.system.cpus import cgroup_quotas, granted_cores

CPUS = sorted(os.sched_getaffinity(0))[:2]
THREADS = "import os; print('threads', os.environ['OMP_NUM_THREADS'], os.environ['NUMBA_NUM_THREADS'])"
UNSET = dict.fromkeys(["OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED"])
ON_TWO_CORES = {"env": UNSET, "preexec_fn": lambda: os.sched_setaffinity(0, CPUS)}

two_cores = pytest.mark.skipif(len(CPUS) < 2, reason="needs two cores")


@two_cores
@pytest.mark.parametrize(
    ("ranks", "flags", "threads"), [(1, [], 2), (2, [], 1), (3, [], 1), (2, ["--cpus-per-rank", 3], 3)]
)
def test_run_divides_the_machine(run_job, ranks, flags, threads):
    assert run_job(THREADS, ranks, *flags, **ON_TWO_CORES).lines == [f"threads {threads} {threads}"] * ranks


def test_on_a_cluster_threads_follow_slots(make_cluster, tmp_path):
    cluster = make_cluster(0, 3)
    cluster.start_worker(env=UNSET)
    gated = f"{THREADS}\nimport sys, time\nwhile not os.path.exists(sys.argv[1]): time.sleep(0.01)"
    jobs = [cluster.submit(gated, 1, *flags, args=[tmp_path / "gate"]) for flags in ([], ["--cpus-per-rank", 2], [])]
    wait_until(lambda: cluster.json("status", jobs[2])["reason"] == "needs 1 slot, 0 free", "the slots to be taken")
    (tmp_path / "gate").touch()
    assert [cluster.cli("logs", "-f", job).lines for job in jobs] == [[f"threads {n} {n}"] for n in (1, 2, 1)]


def test_a_ranks_slots_are_on_one_worker():
    rig = Rig(a=3, b=3, c=1)
    assert "groups of 2 on one worker; the cluster has only 4" in rig.job(rig.submit(3, cpus_per_rank=2)).reason
    assert sorted(rig.job(rig.submit(2, cpus_per_rank=2)).workers) == ["a", "b"]
    assert sorted(rig.job(rig.submit(3)).workers) == ["a", "b", "c"]
    assert rig.job(rig.submit(1)).state == "queued"


@pytest.mark.parametrize(("second", "crowding"), [([2, 3], (2, 0)), ([0, 1], (4, 2))])
def test_only_workers_on_the_same_cpus_crowd_each_other(second, crowding):
    rig = Rig()
    rig.register("a", slots=2, machine="m", cpus=[0, 1])
    rig.register("b", slots=2, machine="m", cpus=second)
    rig.submit(4)
    [order] = rig.sent("b", messages.Prepare)
    assert (order.machine_slots, order.first_core) == crowding


@two_cores
def test_tasks_on_cores_of_their_own_are_not_oversubscribed(split_cluster, tmp_path):
    oversubscribed = "from tagwire._rank import process; print(process.config().oversubscribed)"
    (tmp_path / "p.py").write_text(f"{THREADS}; {oversubscribed}")
    tasks = [
        split_cluster.spawn(
            *("join", "--job-key", "bound", "--tasks", 2, "--index", index, tmp_path / "p.py"),
            env=UNSET,
            preexec_fn=lambda cpu=cpu: os.sched_setaffinity(0, [cpu]),
        )
        for index, cpu in enumerate(CPUS)
    ]
    assert [task.wait().check().lines for task in tasks] == [["threads 1 1", "False"]] * 2


@two_cores
@pytest.mark.parametrize(("setting", "threads"), [("pass", 2), ("os.environ['OMP_NUM_THREADS'] = '1'", 1)])
def test_a_program_that_sets_its_threads_before_importing_numpy_gets_them(run_job, setting, threads):
    program = f"import os; {setting}; import numpy, threadpoolctl as t; print(t.threadpool_info()[0]['num_threads'])"
    assert run_job(program, 1, **ON_TWO_CORES).lines == [str(threads)]


def test_the_users_thread_count_stands_for_every_pool(run_job):
    assert run_job(THREADS, 1, env=UNSET | {"OMP_NUM_THREADS": "7,2"}).lines == ["threads 7,2 7"]


@two_cores
def test_bound_ranks_get_a_core_each(launch):
    job = launch("import os; print('on', *os.sched_getaffinity(0), 'only')", "--bind-to", "core")
    assert set(job.wait()) == {0}
    cores = [line.split()[1:-1] for line in job.output.splitlines() if line.startswith("on ")]
    assert [len(each) for each in cores] == [1, 1]
    assert cores[0] != cores[1]


def test_all_ranks_share_a_hash_seed_that_is_the_jobs_own(launch):
    program = "import tagwire; hashes = set(tagwire.world().allgather(hash('a'))); print('hashes', *hashes)"

    def hashes(*flags):
        job = launch(program, *flags, env=UNSET)
        assert set(job.wait()) == {0}
        return next(line.split()[1:] for line in job.output.splitlines() if line.startswith("hashes"))

    first, second, *chosen = hashes(), hashes(), *(hashes("-x", "PYTHONHASHSEED=5") for _ in range(2))
    assert len(first) == len(second) == 1
    assert first != second
    assert chosen[0] == chosen[1]


@pytest.mark.parametrize(
    ("env", "cores"),
    [
        ({}, []),
        ({"TAGWIRE_CPUS": "3"}, [3]),
        ({"SLURM_CPUS_ON_NODE": "8", "SLURM_CPUS_PER_TASK": "2"}, [8]),
        ({"SLURM_CPUS_ON_NODE": "8", "SLURM_CPUS_PER_TASK": "2", "SLURM_STEP_NUM_TASKS": "4"}, [2]),
        ({"SLURM_CPUS_ON_NODE": "8", "SLURM_GTIDS": "2,3", "SLURM_STEP_NUM_TASKS": "4"}, [4]),
    ],
)
def test_what_a_scheduler_grants(env, cores):
    assert list(granted_cores(env)) == cores


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("seed", range(8))
def test_the_tightest_cgroup_quota_counts_at_any_depth(tmp_path, version, seed):
    choices = random.Random(seed)
    quotas = [choices.choice([None, 0.5, 2, 3.5]) for _ in range(choices.randint(1, 4))]
    root, folder = choices.choice(["", "/docker/3f9a"]), tmp_path / "the cgroups"
    point, path = str(folder).replace(" ", "\\040"), root + "/step" * (len(quotas) - 1) or "/"
    for quota in quotas:
        folder.mkdir()
        if version == 1:
            (folder / "cpu.cfs_quota_us").write_text(f"{int(quota * 1000) if quota else -1}\n")
            (folder / "cpu.cfs_period_us").write_text("1000\n")
        else:
            (folder / "cpu.max").write_text(f"{int(quota * 1000) if quota else 'max'} 1000\n")
        folder /= "step"
    kind = "cgroup cgroup rw,cpu,cpuacct" if version == 1 else "cgroup2 cgroup2 rw"
    (tmp_path / "mountinfo").write_text(f"30 25 0:26 {root or '/'} {point} rw shared:4 - {kind}\n")
    (tmp_path / "cgroup").write_text(f"3:cpuset:/other\n2:cpu,cpuacct:{path}\n" if version == 1 else f"0::{path}\n")
    assert set(cgroup_quotas(str(tmp_path))) == set(quotas) - {None}
