#include "common.h"

static int numbers[8], flag, number;
static char text[MPI_MAX_ERROR_STRING];

static void show_group(MPI_Group group) {
    MPI_Group world;
    MPI_Comm_group(WORLD, &world), MPI_Group_size(group, &number), MPI_Group_rank(group, &flag), SHOW(flag);
    MPI_Group_translate_ranks(group, number, (int[]){0, 1, 2}, world, numbers);
    SHOW_ALL(numbers, number);
    MPI_Group_free(&world), MPI_Group_free(&group);
}

static void show_comm(MPI_Comm comm) {
    MPI_Group group;
    SHOW(comm == MPI_COMM_NULL);
    if (comm == MPI_COMM_NULL) return;
    MPI_Comm_group(comm, &group), show_group(group);
    MPI_Comm_compare(comm, WORLD, &number), SHOW(number), MPI_Topo_test(comm, &number), SHOW(number);
    MPI_Comm_free(&comm);
}

static void groups_and_communicators(void) {
    MPI_Group world, pair, last, made;
    MPI_Comm comm, half;
    MPI_Request request;
    MPI_Comm_group(WORLD, &world), MPI_Group_incl(world, 2, (int[]){1, 0}, &pair),
        MPI_Group_excl(world, 2, (int[]){0, 1}, &last);
    MPI_Group_union(last, pair, &made), MPI_Group_compare(made, world, &number), SHOW(number), show_group(made);
    MPI_Group_intersection(last, pair, &made), SHOW(made == MPI_GROUP_EMPTY), MPI_Group_free(&made);
    MPI_Group_difference(world, last, &made), show_group(made);
    MPI_Group_range_incl(world, 2, (int[][3]){{2, 0, -2}, {1, 1, 1}}, &made), show_group(made);
    MPI_Group_range_excl(world, 1, (int[][3]){{0, 2, 2}}, &made), show_group(made);
    MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_name(comm, "copy"), MPI_Comm_get_name(comm, text, &number),
        SHOW_TEXT(text);
    show_comm(comm);
    MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &comm), show_comm(comm);
    MPI_Comm_idup(WORLD, &comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE), show_comm(comm);
    MPI_Comm_idup_with_info(WORLD, MPI_INFO_NULL, &comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE),
        show_comm(comm);
    MPI_Comm_create(WORLD, pair, &comm), show_comm(comm);
    if (rank < 2) MPI_Comm_create_group(WORLD, pair, 4, &comm), show_comm(comm);
    MPI_Comm_split(WORLD, rank ? 1 : MPI_UNDEFINED, -rank, &comm), show_comm(comm);
    MPI_Comm_split_type(WORLD, rank ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm), show_comm(comm);
    MPI_Comm_split(WORLD, rank < 2, 0, &half),
        MPI_Intercomm_create(half, 0, rank == 1 ? 12345 : WORLD, rank < 2 ? 2 : 0, 0, &comm);
    MPI_Comm_test_inter(comm, &flag), SHOW(flag), MPI_Comm_remote_size(comm, &number), SHOW(number);
    MPI_Comm_remote_group(comm, &made), show_group(made), MPI_Comm_free(&half);
    MPI_Intercomm_merge(comm, rank < 2, &half), show_comm(half), MPI_Comm_disconnect(&comm),
        SHOW(comm == MPI_COMM_NULL);
    MPI_Comm_get_parent(&comm), show_comm(comm);
    MPI_Group_free(&world), MPI_Group_free(&pair), MPI_Group_free(&last);
}

static void topologies(void) {
    MPI_Comm comm, part;
    int dims[] = {0, 1}, ends[] = {0, 1, 2}, edges[] = {2, 1};
    MPI_Dims_create(size, 2, dims), MPI_Cart_map(WORLD, 2, dims, (int[]){1, 0}, &number), SHOW(number);
    MPI_Cart_create(WORLD, 2, dims, (int[]){1, 0}, 0, &comm), MPI_Cartdim_get(comm, &number), SHOW(number);
    MPI_Cart_get(comm, 2, numbers, numbers + 2, numbers + 4), MPI_Cart_shift(comm, 0, 1, numbers + 6, numbers + 7);
    SHOW_ALL(numbers, 8);
    MPI_Cart_rank(comm, (int[]){4, 0}, numbers), MPI_Cart_coords(comm, 2, 2, numbers + 1);
    SHOW_ALL(numbers, 3);
    MPI_Cart_sub(comm, (int[]){0, 1}, &part), show_comm(part), show_comm(comm);
    MPI_Graph_map(WORLD, 3, ends, edges, &number), MPI_Graph_create(WORLD, 3, ends, edges, 0, &comm);
    MPI_Graphdims_get(comm, numbers, numbers + 1), MPI_Graph_get(comm, 3, 2, numbers + 2, numbers + 5);
    SHOW_ALL(numbers, 7);
    MPI_Graph_neighbors_count(comm, rank, &number), MPI_Graph_neighbors(comm, rank, 8, numbers);
    SHOW_ALL(numbers, number);
    show_comm(comm);
    MPI_Dist_graph_create(WORLD, 1, &rank, (int[]){1}, &after, (int[]){rank + 5}, MPI_INFO_NULL, 0, &comm);
    MPI_Dist_graph_neighbors(comm, 1, numbers, numbers + 1, 1, numbers + 2, numbers + 3);
    SHOW_ALL(numbers, 4);
    show_comm(comm);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &before, MPI_UNWEIGHTED, 1, &after, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                   &comm);
    MPI_Dist_graph_neighbors_count(comm, numbers, numbers + 1, numbers + 2);
    MPI_Dist_graph_neighbors(comm, 1, numbers + 3, MPI_UNWEIGHTED, 1, numbers + 4, MPI_UNWEIGHTED);
    SHOW_ALL(numbers, 5);
    show_comm(comm);
}

static int copy(int handle, int keyval, void *state, void *value, void *copied, int *is_copied) {
    *(long *)copied = (long)value + *(int *)state;
    return *is_copied = 1, MPI_SUCCESS;
}
static int discard(int handle, int keyval, void *value, void *state) { return SHOW(value), MPI_SUCCESS; }

#define ATTRIBUTES(Kind, handle)                                                                                       \
    MPI_##Kind##_create_keyval(copy, discard, &keyval, &step);                                                         \
    MPI_##Kind##_get_attr(handle, keyval, &value, &flag), SHOW(flag);                                                  \
    MPI_##Kind##_set_attr(handle, keyval, NULL), MPI_##Kind##_get_attr(handle, keyval, &value, &flag), SHOW(flag);     \
    MPI_##Kind##_set_attr(handle, keyval, (void *)-40), MPI_##Kind##_delete_attr(handle, keyval);                      \
    MPI_##Kind##_set_attr(handle, keyval, (void *)50), kept = keyval, MPI_##Kind##_free_keyval(&keyval), SHOW(keyval);

static void attributes(void) {
    static int step = 3;
    int keyval, kept, *pointer;
    void *value;
    MPI_Comm comm, copied;
    MPI_Datatype datatype, other;
    MPI_Win window;
    MPI_Comm_dup(WORLD, &comm);
    ATTRIBUTES(Comm, comm)
    MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &keyval, NULL), MPI_Attr_put(comm, keyval, &step);
    MPI_Comm_dup(comm, &copied), MPI_Attr_get(copied, keyval, &value, &flag), SHOW(value == &step);
    MPI_Attr_delete(copied, keyval), MPI_Keyval_free(&keyval), MPI_Comm_free(&copied), MPI_Comm_free(&comm);
    MPI_Type_dup(MPI_INT, &datatype);
    ATTRIBUTES(Type, datatype)
    MPI_Type_dup(datatype, &other), MPI_Type_free(&other), MPI_Type_free(&datatype);
    MPI_Win_create(numbers, sizeof numbers, 4, MPI_INFO_NULL, WORLD, &window);
    ATTRIBUTES(Win, window)
    MPI_Win_get_attr(window, MPI_WIN_BASE, &value, &flag), SHOW(value == numbers);
    MPI_Win_get_attr(window, MPI_WIN_SIZE, &value, &flag), SHOW(*(MPI_Aint *)value);
    MPI_Win_get_attr(window, MPI_WIN_DISP_UNIT, &pointer, &flag), SHOW(*pointer), MPI_Win_free(&window);
    MPI_Comm_get_attr(MPI_COMM_SELF, MPI_TAG_UB, &pointer, &flag), SHOW(flag && *pointer >= 32767);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, discard, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, (void *)60); /* MPI_Finalize deletes it. */
}

static void hints(void) {
    MPI_Info info, copied;
    MPI_Info_create(&info), MPI_Info_set(info, "colour", "turquoise"), MPI_Info_set(info, "gone", "soon");
    MPI_Info_delete(info, "gone"), MPI_Info_dup(info, &copied), MPI_Info_free(&info), SHOW(info == MPI_INFO_NULL);
    MPI_Info_get_nkeys(copied, &number), SHOW(number), MPI_Info_get_nthkey(copied, 0, text), SHOW_TEXT(text);
    MPI_Info_get_valuelen(copied, "colour", &number, &flag), SHOW(number);
    MPI_Info_get(copied, "colour", 9, text, &flag), SHOW_TEXT(text), MPI_Info_get(copied, "gone", 9, text, &flag),
        SHOW(flag);
    number = 5, MPI_Info_get_string(copied, "colour", &number, text, &flag), SHOW_TEXT(text), SHOW(number);
    number = 0, MPI_Info_get_string(copied, "colour", &number, NULL, &flag), SHOW(number);
    MPI_Comm_set_info(WORLD, copied), MPI_Info_free(&copied), MPI_Comm_get_info(WORLD, &info), MPI_Info_free(&info);
    MPI_Info_create_env(2, (char *[]){"program", "first", NULL}, &info), MPI_Info_free(&info);
}

static void react(MPI_Comm *comm, int *code, ...) { SHOW(*comm == WORLD), SHOW(class_of(*code)); }
static void react_with_state(MPI_Comm comm, int code, void *state) { SHOW(comm == WORLD), SHOW(state); }

static void forget(void *state) {}

static void errors(void) {
    MPI_Errhandler handler, found;
    MPI_Comm comm;
    int class, code;
    MPI_Comm_get_errhandler(WORLD, &found), SHOW(found == MPI_ERRORS_ARE_FATAL), MPI_Errhandler_free(&found);
    MPI_Comm_create_errhandler(react, &handler), MPI_Comm_set_errhandler(WORLD, handler), MPI_Comm_dup(WORLD, &comm);
    MPI_Errhandler_get(comm, &found), SHOW(found == handler), MPI_Errhandler_free(&found),
        MPI_Errhandler_set(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Bcast(numbers, 1, MPI_INT, 99, comm), MPI_Bcast(numbers, 1, MPI_DATATYPE_NULL, 0, WORLD);
    MPI_Cartdim_get(WORLD, &number), MPI_Comm_remote_size(WORLD, &number), SHOW(number), MPI_Comm_free(&comm);
    MPI_Add_error_class(&class), MPI_Add_error_code(class, &code), MPI_Add_error_string(code, "out of turnips");
    MPI_Error_string(code, text, &number), SHOW_TEXT(text), SHOW(number), SHOW(class_of(code) == class);
    MPI_Remove_error_string(code), MPI_Remove_error_code(code), MPI_Remove_error_class(class);
    MPIX_Comm_create_errhandler_x(react_with_state, forget, (void *)8, &handler),
        MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler), MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER),
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void sessions(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Info info;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session),
        MPI_Session_get_num_psets(session, MPI_INFO_NULL, &number);
    number = sizeof text, MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &number, text), SHOW_TEXT(text);
    MPI_Session_get_pset_info(session, text, &info), MPI_Group_from_session_pset(session, text, &group);
    MPI_Info_get(info, "mpi_size", 9, text, &flag), SHOW_TEXT(text), MPI_Info_free(&info);
    MPI_Comm_create_from_group(group, "ours", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), show_comm(comm),
        MPI_Group_free(&group);
    MPI_Session_finalize(&session), SHOW(session == MPI_SESSION_NULL);
}

static void exercise(void) {
    double start = MPI_Wtime();
    groups_and_communicators(), topologies(), attributes(), hints(), errors(), sessions();
    MPI_Initialized(&flag), SHOW(flag), MPI_Is_thread_main(&flag), SHOW(flag), MPI_Query_thread(&number), SHOW(number);
    MPI_Get_processor_name(text, &number), SHOW_TEXT(text), SHOW(number), SHOW(MPI_Pcontrol(7));
    SHOW(MPI_Wtime() > start && MPI_Wtime() < start + 600 && MPI_Wtick() > 0 && MPI_Wtick() < 0.01);
    SHOW(PMPI_Comm_size(WORLD, &number) + number);
}
