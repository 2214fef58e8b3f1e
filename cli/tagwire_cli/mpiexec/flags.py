"""The options of Open MPI's and MPICH's launchers that need no code of their own. Names are without their dashes."""

# Each stands for other words, and `{}` for its value.
SYNONYMS = {
    **dict.fromkeys(["np", "c"], "-n {}"),
    **dict.fromkeys(["N", "ppn", "npernode", "perhost"], "--map-by ppr:{}:node"),
    "pernode": "--map-by ppr:1:node",
    "npersocket": "--map-by ppr:{}:socket",
    "ppr": "--map-by ppr:{}",
    **dict.fromkeys(["H", "hosts", "add-host"], "--host {}"),
    **dict.fromkeys(["f", "machinefile", "default-hostfile", "add-hostfile"], "--hostfile {}"),
    "configfile": "--app {}",
    "rf": "--rankfile {}",
    "wd": "--wdir {}",
    "set-env": "-x {}",
    "cpus-per-proc": "--cpus-per-rank {}",
    "cpu-list": "--cpu-set {}",
    "binding": "--bind-to {}",
    "bind-to-core": "--bind-to core",
    "bind-to-socket": "--bind-to socket",
    "bind-to-none": "--bind-to none",
    "s": "--stdin {}",
    **dict.fromkeys(["l", "prepend-rank", "tag-output"], "--output tag"),
    "timestamp-output": "--output timestamp",
    "merge-stderr-to-stdout": "--output merge-stderr-to-stdout",
    "output-directory": "--output-dir {}",
    "outfile": "--outfile-pattern {}",
    "errfile": "--errfile-pattern {}",
    **dict.fromkeys(["disable-auto-cleanup", "enable-recovery", "continuous"], "--with-ft ulfm"),
    **dict.fromkeys(["gmca", "omca", "prtemca", "gprtemca", "pmixmca", "gpmixmca"], "--mca"),
    **dict.fromkeys(["am", "tune"], "--mca-file {}"),
    "rtos": "--runtime-options {}",
}

# MCA parameters that are other spellings of an option. The rest tune the insides of Open MPI.
MCA_SYNONYMS = {
    **dict.fromkeys(["rmaps_base_mapping_policy", "rmaps_default_mapping_policy"], "--map-by"),
    **dict.fromkeys(["hwloc_base_binding_policy", "hwloc_default_binding_policy"], "--bind-to"),
    **dict.fromkeys(["orte_default_hostfile", "prte_default_hostfile"], "--hostfile"),
    "mpi_ft_enable": "--with-ft",
    "rmaps_ppr_n_pernode": "--npernode",
    "rmaps_ppr_n_persocket": "--npersocket",
    "orte_output_filename": "--output-filename",
}
MCA_SWITCHES = {
    "rmaps_ppr_pernode": "--pernode",
    "orte_tag_output": "--tag-output",
    "orte_timestamp_output": "--timestamp-output",
    "iof_base_redirect_app_stderr_to_stdout": "--merge-stderr-to-stdout",
}

# These cannot change what a job on one machine computes or prints. Each has the number of words that follow it.
IGNORED = {
    **dict.fromkeys(["oversubscribe", "nooversubscribe", "allow-run-as-root", "use-hwthread-cpus"], 0),
    **dict.fromkeys(["q", "quiet", "v", "verbose", "d", "debug-devel", "debug-daemons", "debug-daemons-file"], 0),
    **dict.fromkeys(["report-bindings", "display-map", "display-devel-map", "display-allocation", "display-topo"], 0),
    **dict.fromkeys(["report-state-on-timeout", "get-stack-traces", "show-progress", "print-all-exitcodes"], 0),
    **dict.fromkeys(["bynode", "byslot", "bycore", "bysocket", "hetero-nodes", "novm", "do-not-resolve"], 0),
    **dict.fromkeys(["noprefix", "no-app-prefix", "leave-session-attached", "preload-binary", "disable-recovery"], 0),
    **dict.fromkeys(["enable-x", "disable-x", "disable-hostname-propagation", "hybrid-hosts", "pmi-port"], 0),
    **dict.fromkeys(["profile", "print-rank-map", "report-child-jobs-separately"], 0),
    **dict.fromkeys(["rank-by", "membind", "topolib", "order-nodes", "rankmap", "display", "arch"], 1),
    **dict.fromkeys(["launcher", "launcher-exec", "bootstrap", "bootstrap-exec", "launch-agent", "rmk", "demux"], 1),
    **dict.fromkeys(["iface", "localhost", "prefix", "pmix-prefix", "app-pmix-prefix", "tmpdir", "personality"], 1),
    **dict.fromkeys(["preload-files", "max-vm-size", "spawn-timeout", "forward-signals", "memory-alloc-kinds"], 1),
}

REFUSED = {
    **dict.fromkeys(["nolocal", "skip-launch-node"], "it runs ranks only on this machine"),
    **dict.fromkeys(["xterm", "debug", "debugger", "tv", "gdb"], "it starts no debugger or window; see `tagwire why`"),
    **dict.fromkeys(["stop-on-exec", "stop-in-init", "stop-in-app"], "it does not hold ranks for a debugger"),
    **dict.fromkeys(["xml", "xml-file"], "it does not write XML"),
    **dict.fromkeys(["dvm", "hnp", "ompi-server", "nameserver", "report-uri"], "it has no server for other jobs"),
    "gpus-per-proc": "it does not hand out GPUs; choose one by $TAGWIRE_LOCAL_RANK",
    "soft": "it starts exactly the ranks that -n asks for",
    "max-restarts": "it does not restart ranks",
    "do-not-launch": "it has no dry run",
    "set-cwd-to-session-dir": "it has no session folder; give --wdir",
}
