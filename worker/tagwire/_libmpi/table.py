"""Every entry point of libmpi.so.12. The build reads this file too, so it imports nothing of tagwire's.

A row is `names: parameters -> target`. A name that does not begin with MPI gets `MPI_`. `parameters.pyx` defines the
kinds of parameter, which are in the order of the C prototype. A row that has a count of any kind also has a large-count
form, `_c`.

The target is called with the inputs, and its result fills the outputs. It is one of these:

- `Class.method` or `MPI.function`, of the mpi4py front. A method's first argument of its own class becomes its `self`.
  `*` stands for the entry's name without its prefix, and `(3,1,0,2)` gives the order of the arguments.
- `module.function`, an adapter, for what the kinds cannot express.
- `module.function:target`, an adapter that is given the other target as its first argument.
"""

from collections.abc import Iterator

ENVIRONMENT = """
Init: - - -> environment.initialize
Init_thread: - - int >int -> environment.initialize
Finalize: -> MPI.Finalize
Initialized: >int -> MPI.Is_initialized
Finalized: >int -> MPI.Is_finalized
Query_thread Is_thread_main: >int -> MPI.*
Abort: Comm int -> Comm.Abort
Get_version: >int >int -> MPI.Get_version
Get_library_version: >text/8192 >length -> MPI.Get_library_version
Get_processor_name: >text/128 >length -> MPI.Get_processor_name
Get_hw_resource_info: >Info -> MPI.Get_hw_resource_info
Wtime Wtick: =double -> MPI.*
Pcontrol: int -> environment.ignore_hint
Alloc_mem: long Info >address -> MPI.Alloc_mem
Free_mem: pointer -> environment.free_memory
Get_address Address: pointer >long -> environment.same
Aint_add Aint_diff: long long =long -> MPI.*
Error_class: int >int -> MPI.Get_error_class
Error_string: int >text/512 >length -> environment.error_string
Add_error_class: >int -> MPI.*
Add_error_code: int >int -> MPI.*
Add_error_string: int text -> MPI.*
Remove_error_class Remove_error_code Remove_error_string: int -> MPI.*
Errhandler_free: &Errhandler -> Errhandler.Free
Abi_get_version: >int >int -> MPI.Get_abi_version
Abi_get_info: >Info -> MPI.Get_abi_info
Abi_get_fortran_info: >Info -> MPI.Get_abi_fortran_info
Abi_set_fortran_info: Info -> environment.confirm_fortran_info
Abi_get_fortran_booleans: int pointer pointer >int -> environment.fortran_booleans
Abi_set_fortran_booleans: int pointer pointer -> environment.confirm_fortran_booleans
MPIX_GPU_query_support: - >int -> environment.has_gpu_support
MPIX_Query_cuda_support MPIX_Query_hip_support MPIX_Query_ze_support: =int -> environment.has_gpu_support
Info_create: >Info -> Info.Create
Info_create_env: int pointer >Info -> environment.describe_launch
Info_dup: Info >Info -> Info.*
Info_free: &Info -> Info.*
Info_set: Info text text -> Info.*
Info_delete: Info text -> Info.*
Info_get: Info text int pointer >int -> environment.get_hint
Info_get_string: Info text pointer pointer >int -> environment.get_hint_and_length
Info_get_valuelen: Info text >int >int -> environment.measure_hint
Info_get_nkeys: Info >int -> Info.*
Info_get_nthkey: Info int >text/256 -> Info.*
Session_init: Info Errhandler >Session -> Session.*
Session_finalize: &Session -> Session.*
Session_get_info: Session >Info -> Session.*
Session_get_num_psets: Session Info >int -> Session.*
Session_get_nth_pset: Session Info int pointer pointer -> environment.name_process_set
Session_get_pset_info: Session text >Info -> Session.*
Buffer_attach: memory -> MPI.Attach_buffer
Buffer_detach: >long >count -> environment.detach:MPI.Detach_buffer
Buffer_flush: -> MPI.Flush_buffer
Buffer_iflush: >Request -> MPI.Iflush_buffer
"""

MESSAGES = """
Send Bsend Ssend Rsend: data int int Comm -> Comm.*
Isend Ibsend Issend Irsend Irecv: data int int Comm >Request -> Comm.*
Send_init Bsend_init Ssend_init Rsend_init Recv_init: data int int Comm >Request -> Comm.*
Recv: data int int Comm status -> Comm.*
Sendrecv: data int int data int int Comm status -> Comm.*
Sendrecv_replace: data int int int int Comm status -> Comm.*
Isendrecv: data int int data int int Comm >Request -> Comm.*
Isendrecv_replace: data int int int int Comm >Request -> Comm.*
Probe: int int Comm status -> Comm.*
Iprobe: int int Comm >int status -> Comm.*
Mprobe: int int Comm >Message status -> Comm.*
Improbe: int int Comm >int >Message status -> requests.claim_if_there
Mrecv: data &Message status -> Message.Recv
Imrecv: data &Message >Request -> Message.Irecv
Psend_init Precv_init: pointer int long Type int int Comm Info >Request -> requests.partitioned:Comm.*(6,0,1,2,3,4,5,7)
Pready: int Request -> Prequest.*
Pready_range: int int Request -> Prequest.*
Pready_list: length int[] Request -> Prequest.*
Parrived: Request int >int -> Prequest.*
Start: &Request -> Prequest.*
Startall: length &Request[] -> Prequest.*
Wait: &Request status -> Request.*
Test: &Request >done status -> Request.*
Waitall: length &Request[] status[] -> Request.*
Testall: length &Request[] >done status[] -> Request.*
Waitany: length &Request[] >index status -> Request.*
Testany: length &Request[] >index >done status -> Request.*
Waitsome Testsome: length &Request[] >indices status[] -> Request.*
Request_get_status: Request >int status -> Request.*
Request_get_status_all: length &Request[] >int status[] -> Request.*
Request_get_status_any: length &Request[] >int >int status -> Request.*
Request_get_status_some: length &Request[] >indices status[] -> Request.*
MPIX_Request_is_complete: Request =int -> Request.Get_status
Cancel: &Request -> Request.*
Request_free: &Request -> requests.free
Grequest_start: pointer pointer pointer pointer >Request -> requests.start_generalized
Grequest_complete: int -> requests.complete_generalized
MPII_Grequest_set_lang_f77: int -> requests.call_back_as_fortran
Get_count: status Type >count -> Status.*
Get_elements: status Type >count -> Status.*
Get_elements_x: status Type >long -> Status.Get_elements
Status_set_elements: status Type count -> Status.*
Status_set_elements_x: status Type long -> Status.Set_elements
Test_cancelled: status >int -> Status.Is_cancelled
Status_get_source Status_get_tag Status_get_error: status >int -> Status.*
Status_set_source Status_set_tag Status_set_error Status_set_cancelled: status int -> Status.*
Status_c2f Status_f2c Status_c2f08 Status_f082c Status_f2f08 Status_f082f: pointer pointer -> requests.copy_status
"""

# Each of these has a non-blocking and a persistent form too.
COLLECTIVES = """
Barrier: Comm -> Comm.*
Bcast: data int Comm -> Comm.*
Gather Scatter: data data int Comm -> Comm.*
Gatherv: data blocks int Comm -> Comm.*
Scatterv: blocks data int Comm -> Comm.*
Allgather Alltoall: data data Comm -> Comm.*
Allgatherv: data blocks Comm -> Comm.*
Alltoallv: blocks blocks Comm -> Comm.*
Alltoallw: typed typed Comm -> Comm.*
Reduce: operands Op int Comm -> Comm.*
Allreduce Scan Exscan Reduce_scatter_block: operands Op Comm -> Comm.*
Reduce_scatter: pointer pointer counts Type Op Comm -> communicators.reduce_scatter:Comm.*
Neighbor_allgather Neighbor_alltoall: data data Comm -> Topocomm.*
Neighbor_allgatherv: data blocks Comm -> Topocomm.*
Neighbor_alltoallv: blocks blocks Comm -> Topocomm.*
Neighbor_alltoallw: far_typed far_typed Comm -> Topocomm.*
"""

COMMUNICATORS = """
Comm_rank: Comm >int -> Comm.Get_rank
Comm_size: Comm >int -> Comm.Get_size
Comm_group: Comm >Group -> Comm.Get_group
Comm_compare: Comm Comm >int -> Comm.*
Comm_test_inter: Comm >int -> Comm.Is_inter
Comm_remote_size: Comm >int -> communicators.remote_size
Comm_remote_group: Comm >Group -> Intercomm.Get_remote_group
Comm_free Comm_disconnect: &Comm -> Comm.*
Comm_dup: Comm >Comm -> communicators.inherit:Comm.*
Comm_dup_with_info: Comm Info >Comm -> communicators.inherit:Comm.*
Comm_idup: Comm >Comm >Request -> communicators.inherit:Comm.*
Comm_idup_with_info: Comm Info >Comm >Request -> communicators.inherit:Comm.*
Comm_create: Comm Group >Comm -> communicators.inherit:Comm.*
Comm_create_group: Comm Group int >Comm -> communicators.inherit:Intracomm.*
Comm_create_from_group: Group text Info Errhandler >Comm -> Intracomm.*
Comm_split: Comm int int >Comm -> communicators.inherit:Comm.*
Comm_split_type: Comm int int Info >Comm -> communicators.inherit:Comm.*
Intercomm_create: Comm int Comm int int >Comm -> communicators.inherit:Intracomm.Create_intercomm
Intercomm_create_from_groups: Group int Group int text Info Errhandler >Comm -> Intercomm.*
Intercomm_merge: Comm int >Comm -> communicators.inherit:Intercomm.*
Comm_spawn: pointer pointer int int int Comm >Comm pointer -> communicators.spawn:Intracomm.*
Comm_spawn_multiple: int pointer pointer pointer pointer int Comm >Comm pointer
    -> communicators.spawn_many:Intracomm.Spawn_multiple
Comm_get_parent: >Comm -> Comm.*
Comm_accept Comm_connect: text Info int Comm >Comm -> communicators.inherit:Intracomm.*
Comm_join: int >Comm -> Comm.*
Open_port: Info >text/256 -> MPI.*
Close_port: text -> MPI.*
Publish_name Unpublish_name: text Info text -> MPI.*(0,2,1)
Lookup_name: text Info >text/256 -> MPI.*
MPIX_Comm_revoke: Comm -> Comm.*
MPIX_Comm_is_revoked: Comm >int -> Comm.*
MPIX_Comm_get_failed: Comm >Group -> Comm.*
MPIX_Comm_ack_failed: Comm int >int -> Comm.*
MPIX_Comm_failure_ack: Comm -> Comm.Ack_failed
MPIX_Comm_failure_get_acked: Comm >Group -> communicators.acknowledged
MPIX_Comm_agree: Comm &int -> Comm.*
MPIX_Comm_iagree: Comm pointer >Request -> communicators.start_agreement
MPIX_Comm_shrink: Comm >Comm -> communicators.inherit:Comm.*
MPIX_Comm_ishrink: Comm pointer >Request -> communicators.start_shrinking
Group_size: Group >int -> Group.Get_size
Group_rank: Group >int -> Group.Get_rank
Group_compare: Group Group >int -> Group.*
Group_translate_ranks: Group length int[] Group >int[] -> Group.*
Group_union Group_intersection Group_difference: Group Group >Group -> Group.*
Group_incl Group_excl: Group length int[] >Group -> Group.*
Group_range_incl Group_range_excl: Group length range[] >Group -> Group.*
Group_from_session_pset: Session text >Group -> Group.Create_from_session_pset
Group_free: &Group -> Group.*
Topo_test: Comm >int -> Comm.Get_topology
Dims_create: int length &int[] -> MPI.Compute_dims
Cart_create: Comm length int[] int[] int >Comm -> communicators.inherit:Intracomm.Create_cart
Cart_map: Comm length int[] int[] >int -> Intracomm.Cart_map
Cartdim_get: Comm >int -> Cartcomm.Get_dim
Cart_get: Comm length >int[] >int[] >int[] -> Cartcomm.Get_topo
Cart_rank: Comm pointer >int -> topologies.for_each_axis:Cartcomm.Get_cart_rank
Cart_coords: Comm int length >int[] -> Cartcomm.Get_coords
Cart_shift: Comm int int >int >int -> Cartcomm.*
Cart_sub: Comm pointer >Comm -> topologies.subgrid:Cartcomm.*
Graph_create: Comm length int[] pointer int >Comm -> topologies.create_graph:Intracomm.Create_graph
Graph_map: Comm length int[] pointer >int -> topologies.map_graph:Intracomm.Graph_map
Graphdims_get: Comm >int >int -> Graphcomm.Get_dims
Graph_get: Comm int int >int[] >int[] -> topologies.get_graph:Graphcomm.Get_topo
Graph_neighbors: Comm int length >int[] -> Graphcomm.Get_neighbors
Graph_neighbors_count: Comm int >int -> Graphcomm.Get_neighbors_count
Dist_graph_create: Comm length int[] int[] pointer pointer Info int >Comm
    -> topologies.distributed:Intracomm.Create_dist_graph
Dist_graph_create_adjacent: Comm length int[] pointer length int[] pointer Info int >Comm
    -> topologies.adjacent:Intracomm.Create_dist_graph_adjacent
Dist_graph_neighbors_count: Comm >int >int >int -> Distgraphcomm.Get_dist_neighbors_count
Dist_graph_neighbors: Comm int pointer pointer int pointer pointer
    -> topologies.neighbors:Distgraphcomm.Get_dist_neighbors
"""

DATATYPES = """
Type_commit Type_free: &Type -> Datatype.*
Type_dup: Type >Type -> Datatype.*
Type_contiguous: count Type >Type -> Datatype.Create_contiguous
Type_vector: count count count Type >Type -> Datatype.Create_vector
Type_create_hvector: count count long Type >Type -> Datatype.*
Type_indexed: many count[] count[] Type >Type -> Datatype.Create_indexed
Type_create_hindexed: many count[] long[] Type >Type -> Datatype.*
Type_create_indexed_block: many count count[] Type >Type -> Datatype.*
Type_create_hindexed_block: many count long[] Type >Type -> Datatype.*
Type_create_struct: many count[] long[] Type[] >Type -> Datatype.*
Type_create_subarray: length count[] count[] count[] int Type >Type -> Datatype.*
Type_create_darray: int int length count[] int[] int[] int[] int Type >Type -> Datatype.*
Type_create_resized Type_create_resized_c: Type long long >Type -> Datatype.Create_resized
Type_hvector: int int long Type >Type -> Datatype.Create_hvector
Type_hindexed: length int[] long[] Type >Type -> Datatype.Create_hindexed
Type_struct: length int[] long[] Type[] >Type -> Datatype.Create_struct
Type_create_f90_integer: int >Type -> Datatype.*
Type_create_f90_real Type_create_f90_complex Type_match_size: int int >Type -> Datatype.*
Type_get_value_index: Type Type >Type -> Datatype.*
Type_size: Type >count -> Datatype.Get_size
Type_size_x: Type >long -> Datatype.Get_size
Type_get_extent Type_get_extent_c Type_get_extent_x: Type >long >long -> Datatype.Get_extent
Type_get_true_extent Type_get_true_extent_c Type_get_true_extent_x: Type >long >long -> Datatype.Get_true_extent
Type_extent: Type >long -> Datatype.extent
Type_lb: Type >long -> Datatype.lb
Type_ub: Type >long -> Datatype.ub
Type_get_envelope: Type >int >int >int >int -> datatypes.envelope
Type_get_envelope_c: Type >long >long >long >long >int -> datatypes.large_envelope
Type_get_contents: Type int int int >int[] >long[] >Type[] -> datatypes.contents
Type_get_contents_c: Type long long long long >int[] >long[] >long[] >Type[] -> datatypes.large_contents
Pack: items memory &count Comm -> Datatype.*
Unpack: memory &count items Comm -> Datatype.*
Pack_size: count Type Comm >count -> Datatype.*
Pack_external: text items far_memory &long -> Datatype.*
Unpack_external: text far_memory &long items -> Datatype.*
Pack_external_size: text count Type >long -> Datatype.*
Op_create: pointer int >Op -> datatypes.create_op
Op_create_c: pointer int >Op -> datatypes.create_large_op
MPIX_Op_create_x: pointer pointer int pointer >Op -> datatypes.create_op_with_state
Op_free: &Op -> Op.*
Op_commutative: Op >int -> Op.Is_commutative
Reduce_local: operands Op -> Op.*
"""

WINDOWS = """
Win_create: far_memory count Info Comm >Win -> windows.create:Win.*
Win_allocate Win_allocate_shared: long count Info Comm >long >Win -> windows.allocate:Win.*
Win_create_dynamic: Info Comm >Win -> windows.create:Win.*
Win_shared_query: Win int >long >count >long -> windows.query
Win_attach: Win far_memory -> Win.*
Win_detach: Win pointer -> windows.detach
Win_free: &Win -> Win.*
Put Get: data int target Win -> Win.*
Rput Rget: data int target Win >Request -> Win.*
Accumulate: data int target Op Win -> Win.*
Raccumulate: data int target Op Win >Request -> Win.*
Get_accumulate: data data int target Op Win -> windows.fetch:Win.*
Rget_accumulate: data data int target Op Win >Request -> windows.fetch:Win.*
Fetch_and_op: pointer pointer int int long Op Win -> windows.fetch_one
Compare_and_swap: pointer pointer pointer int int long Win -> windows.swap_one
Win_fence Win_lock_all Win_unlock Win_flush Win_flush_local: int Win -> Win.*
Win_post Win_start: Group int Win -> Win.*
Win_lock: int int int Win -> Win.*(3,1,0,2)
Win_complete Win_wait Win_unlock_all Win_flush_all Win_flush_local_all Win_sync: Win -> Win.*
Win_test: Win >int -> Win.*
Win_get_group: Win >Group -> Win.*
"""

FILES = """
File_open: Comm text int Info >File -> files.open_file
File_close: &File -> File.*
File_delete: text Info -> File.*
File_set_size File_preallocate: File long -> File.*
File_get_size File_get_position File_get_position_shared: File >long -> File.*
File_get_amode File_get_atomicity: File >int -> File.*
File_set_atomicity: File int -> File.*
File_get_group: File >Group -> File.*
File_set_view: File long Type Type text Info -> File.*
File_get_view: File >long >Type >Type >text/128 -> File.*
File_get_type_extent File_get_type_extent_c: File Type >long -> File.Get_type_extent
File_seek File_seek_shared: File long int -> File.*
File_get_byte_offset: File long >long -> File.*
File_sync: File -> File.*
Register_datarep: text pointer pointer pointer pointer -> files.register_representation
Register_datarep_c: text pointer pointer pointer pointer -> files.register_representation
"""

# These are given for each value of the field in them.
ACCESSES = """
File_{0} File_{0}_all File_{0}_shared File_{0}_ordered: File data status -> File.*
File_{0}_at File_{0}_at_all: File long data status -> File.*
File_i{0} File_i{0}_all File_i{0}_shared: File data >Request -> File.*
File_i{0}_at File_i{0}_at_all: File long data >Request -> File.*
File_{0}_all_begin File_{0}_ordered_begin: File data -> File.*
File_{0}_at_all_begin: File long data -> File.*
File_{0}_all_end File_{0}_at_all_end File_{0}_ordered_end: File pointer status -> File.*
"""
ATTRIBUTES = """
{0}_create_keyval: pointer pointer >int pointer -> attributes.create_keyval:{1}.*
{0}_free_keyval: &int -> attributes.free_keyval:{1}.*
{0}_set_attr: {0} int pointer -> attributes.store
{0}_get_attr: {0} int >long >int -> attributes.fetch
{0}_delete_attr: {0} int -> {1}.*
MPII_{0}_set_attr: {0} int pointer int -> attributes.store
MPII_{0}_get_attr: {0} int >long >int int -> attributes.fetch
{0}_set_name: {0} text -> {1}.*
{0}_get_name: {0} >text/128 >length -> {1}.*
"""
ERROR_HANDLERS = """
{0}_create_errhandler: pointer >Errhandler -> environment.create_errhandler:{0}.*
MPIX_{0}_create_errhandler_x: pointer pointer pointer >Errhandler
    -> environment.errhandler_with_state:{0}.Create_errhandler
{0}_set_errhandler: {0} Errhandler -> {0}.*
{0}_get_errhandler: {0} >Errhandler -> {0}.*
{0}_call_errhandler: {0} int -> {0}.*
"""
HINTS = """
{0}_set_info: {0} Info -> environment.set_hints
{0}_get_info: {0} >Info -> {0}.*
"""
BUFFERS = """
{0}_attach_buffer: {0} memory -> {0}.*
{0}_detach_buffer: {0} >long >count -> environment.detach:{0}.*
{0}_flush_buffer: {0} -> {0}.*
{0}_iflush_buffer: {0} >Request -> {0}.*
"""
CONVERSIONS = """
{0}_c2f {0}_f2c {0}_toint {0}_fromint: int =int -> environment.same
"""

# MPI has removed these, and MPICH still has them.
OLD_NAMES = """
Keyval_create: pointer pointer >int pointer -> attributes.create_keyval:Comm.Create_keyval
Keyval_free: &int -> attributes.free_keyval:Comm.Free_keyval
Attr_put: Comm int pointer -> attributes.store
Attr_get: Comm int >long >int -> attributes.fetch
Attr_delete: Comm int -> Comm.Delete_attr
MPIR_Dup_fn: - - - pointer >long >int -> attributes.duplicate
MPII_Keyval_set_proxy: int pointer pointer -> attributes.set_proxies
Errhandler_create: pointer >Errhandler -> environment.create_errhandler:Comm.Create_errhandler
Errhandler_set: Comm Errhandler -> Comm.Set_errhandler
Errhandler_get: Comm >Errhandler -> Comm.Get_errhandler
"""

# These exist so that libraries load, which bind every symbol at once. Each fails, and says its name.
UNSUPPORTED = {
    "MPI_T_": "init_thread finalize enum_get_info enum_get_item source_get_info source_get_num source_get_timestamp",
    "MPI_T_category_": """changed get_categories get_cvars get_events get_index get_info get_num get_num_events
        get_pvars""",
    "MPI_T_cvar_": "get_index get_info get_num handle_alloc handle_free read write",
    "MPI_T_pvar_": """get_index get_info get_num handle_alloc handle_free read readreset reset session_create
        session_free start stop write""",
    "MPI_T_event_": """callback_get_info callback_set_info copy get_index get_info get_num get_source get_timestamp
        handle_alloc handle_free handle_get_info handle_set_info read register_callback set_dropped_handler""",
    "MPIX_": """Allreduce_enqueue Allreduce_enqueue_c Irecv_enqueue Irecv_enqueue_c Isend_enqueue Isend_enqueue_c
        Recv_enqueue Recv_enqueue_c Send_enqueue Send_enqueue_c Wait_enqueue Waitall_enqueue Async_get_state Async_spawn
        Async_start Comm_get_stream Comm_test_threadcomm Grequest_class_allocate Grequest_class_create Grequest_start
        Info_set_hex Start_progress_thread Stop_progress_thread Type_iov Type_iov_len""",
    "MPIX_Stream_": """comm_create comm_create_multiplex create free irecv irecv_c isend isend_c progress recv recv_c
        send send_c""",
    "MPIX_Threadcomm_": "finish free init start",
    "MPIR_Err_": """create_code return_comm return_comm_create_from_group return_group return_session
        return_session_init return_win""",
    "QMPI_": """Get_calling_address Get_function Get_tool_storage Register_function Register_tool_name
        Register_tool_storage""",
}

_COUNTS = {"count", ">count", "&count", "count[]", "counts", "many", "memory"}
_COUNTS |= {"data", "items", "operands", "blocks", "typed", "far_typed"}
_HANDLES = ["Comm", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Type", "Win"]
_PREFIXES = ("MPIX_", "MPII_", "MPIR_")
_CLASS_PREFIXES = {*_HANDLES, "Cart", "Intercomm", "Status"}

Row = tuple[list[str], str]


def entries() -> dict[str, Row]:
    """Each name's parameters and target. Those of the unsupported are empty."""
    texts = [ENVIRONMENT, MESSAGES, COMMUNICATORS, DATATYPES, WINDOWS, FILES, OLD_NAMES]
    texts += [ACCESSES.format(verb) for verb in ("read", "write")]
    texts += [ATTRIBUTES.format(*each) for each in (("Comm", "Comm"), ("Type", "Datatype"), ("Win", "Win"))]
    texts += [ERROR_HANDLERS.format(kind) for kind in ("Comm", "Win", "File", "Session")]
    texts += [HINTS.format(kind) for kind in ("Comm", "Win", "File")]
    texts += [BUFFERS.format(kind) for kind in ("Comm", "Session")]
    texts += [CONVERSIONS.format(kind) for kind in _HANDLES]
    rows = list(_rows("".join(texts)))
    for name, parameters, target in _rows(COLLECTIVES):
        rows.append((name, parameters, target))
        rows.append((f"I{name.lower()}", [*parameters, ">Request"], target))
        rows.append((f"{name}_init", [*parameters, "Info", ">Request"], target))
    table: dict[str, Row] = {prefix + end: ([], "") for prefix, ends in UNSUPPORTED.items() for end in ends.split()}
    for name, parameters, target in rows:
        symbol = name if name.startswith(_PREFIXES) else f"MPI_{name}"
        table[symbol] = parameters, target.replace("*", _method_for(symbol))
        if not _COUNTS.isdisjoint(parameters):
            table[f"{symbol}_c"] = table[symbol]
    return table


def _rows(text: str) -> Iterator[tuple[str, list[str], str]]:
    for line in filter(None, text.replace("\n    ", " ").splitlines()):
        names, _, rest = line.partition(":")
        parameters, _, target = rest.rpartition("->")
        yield from ((name, parameters.split(), target.strip()) for name in names.split())


def _method_for(symbol: str) -> str:
    name = symbol.partition("_")[2]
    prefix, _, rest = name.partition("_")
    return rest.capitalize() if prefix in _CLASS_PREFIXES else name
