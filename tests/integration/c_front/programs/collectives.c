#include "common.h"

enum { ROOM = 24 };
static int sent[ROOM], got[ROOM];
static MPI_Request request;

static void reset(void) {
    FOR(i, ROOM) sent[i] = 100 * rank + i, got[i] = rank - i;
}

#define FORMS(blocking, started, ...)                                                                                  \
    reset(), C(MPI_##blocking)(__VA_ARGS__);                                                                           \
    SHOW_ALL(got, ROOM);                                                                                               \
    reset(), C(MPI_##started)(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);                           \
    SHOW_ALL(got, ROOM);                                                                                               \
    C(MPI_##blocking##_init)(__VA_ARGS__, MPI_INFO_NULL, &request);                                                    \
    FOR(again, 2) reset(), MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);                                 \
    SHOW_ALL(got, ROOM);                                                                                               \
    MPI_Request_free(&request);

/* It does not commute, and it checks what it is told. */
static void append(void *left, void *right, Count *count, MPI_Datatype *datatype) {
    FOR(i, *count) ((int *)right)[i] += *datatype == MPI_INT ? 1000 * (((int *)left)[i] % 1000) : -1;
}
static void add_ends(void *left, void *right, Count *count, MPI_Datatype *datatype) {
    FOR(i, *count)
        FOR(j, 2) ((int *)right)[3 * i + 2 * j] += ((int *)left)[3 * i + 2 * j];
}
static void add_state(void *left, void *right, MPI_Count count, MPI_Datatype datatype, void *state) {
    FOR(i, count) ((int *)right)[i] += ((int *)left)[i] + *(int *)state;
}
static void forget(void *state) { *(int *)state = 0; }

static void exercise(void) {
    Count counts[] = {1, 3, 2}, twos[] = {2, 2, 2}, own = counts[rank];
    Displacement places[] = {9, 0, 5}, bytes[] = {36, 0, 16};
    MPI_Datatype ends, types[3] = {MPI_INT, MPI_INT, MPI_INT};
    MPI_Comm ring, half, inter;
    MPI_Op op;
    int is_root = rank == 1, state = 7;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends), MPI_Type_commit(&ends);

    MPI_Barrier(WORLD), MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request), MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    FORMS(Bcast, Ibcast, got, 3, ends, 1, WORLD)
    FORMS(Gather, Igather, sent, 2, MPI_INT, is_root ? got : NULL, is_root, is_root ? ends : MPI_DATATYPE_NULL, 1,
          WORLD)
    FORMS(Gather, Igather, is_root ? MPI_IN_PLACE : sent, 2, MPI_INT, got, 2, MPI_INT, 1, WORLD)
    FORMS(Gatherv, Igatherv, sent, own, MPI_INT, got, is_root ? counts : NULL, is_root ? places : NULL, MPI_INT, 1,
          WORLD)
    FORMS(Scatter, Iscatter, is_root ? sent : NULL, 1, ends, got, 2, MPI_INT, 1, WORLD)
    FORMS(Scatterv, Iscatterv, sent, counts, places, MPI_INT, got, own, MPI_INT, 1, WORLD)
    FORMS(Allgather, Iallgather, sent, 2, MPI_INT, got, 1, ends, WORLD)
    FORMS(Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got, 2, MPI_INT, WORLD)
    FORMS(Allgatherv, Iallgatherv, sent, own, MPI_INT, got, counts, places, MPI_INT, WORLD)
    FORMS(Allgatherv, Iallgatherv, sent, 2, MPI_INT, got + 12, twos, (Displacement[]){-12, 4, -3}, MPI_INT, WORLD)
    FORMS(Alltoall, Ialltoall, sent, 1, ends, got, 2, MPI_INT, WORLD)
    FORMS(Alltoall, Ialltoall, MPI_IN_PLACE, 0, MPI_INT, got, 2, MPI_INT, WORLD)
    FORMS(Alltoallv, Ialltoallv, sent, (Count[]){own, own, own}, places, MPI_INT, got, counts, places, MPI_INT, WORLD)
    FORMS(Alltoallw, Ialltoallw, sent, twos, bytes, types, got, (Count[]){1, 2, 1}, bytes,
          (MPI_Datatype[]){ends, MPI_INT, ends}, WORLD)
    FORMS(Reduce, Ireduce, sent, is_root ? got : NULL, 4, MPI_INT, MPI_SUM, 1, WORLD)
    FORMS(Allreduce, Iallreduce, MPI_IN_PLACE, got, 5, MPI_INT, MPI_MAX, WORLD)
    FORMS(Allreduce, Iallreduce, sent, got, 3, MPI_2INT, MPI_MINLOC, WORLD)
    FORMS(Allreduce, Iallreduce, sent, got, 3, MPI_2INTEGER, MPI_MAXLOC, WORLD)
    FORMS(Allreduce, Iallreduce, NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD)
    FORMS(Scan, Iscan, sent, got, 3, MPI_INT, MPI_SUM, WORLD)
    FORMS(Exscan, Iexscan, sent, rank ? got : sent + 12, 3, MPI_INT, MPI_SUM, WORLD)
    FORMS(Reduce_scatter, Ireduce_scatter, sent, got, counts, MPI_INT, MPI_SUM, WORLD)
    FORMS(Reduce_scatter_block, Ireduce_scatter_block, sent, got, 2, MPI_INT, MPI_BXOR, WORLD)
    reset(), C(MPI_Reduce_scatter)(MPI_IN_PLACE, got, counts, MPI_INT, MPI_SUM, WORLD);
    SHOW_ALL(got, own);

    C(MPI_Op_create)(append, 0, &op), MPI_Op_commutative(op, got), SHOW(got[0]);
    reset(), C(MPI_Reduce_local)(sent, got, 3, MPI_INT, op), MPI_Op_free(&op), SHOW(op == MPI_OP_NULL);
    SHOW_ALL(got, 4);
    C(MPI_Op_create)(add_ends, 1, &op);
    FORMS(Allreduce, Iallreduce, sent, got, 4, ends, op, WORLD)
    MPI_Op_free(&op), MPIX_Op_create_x(add_state, forget, 1, &state, &op);
    reset(), C(MPI_Allreduce)(sent, got, 2, MPI_INT, op, WORLD), MPI_Op_free(&op);
    SHOW_ALL(got, 2);

    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    FORMS(Neighbor_allgather, Ineighbor_allgather, sent, 2, MPI_INT, got, 2, MPI_INT, ring)
    FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, sent, 2, MPI_INT, got, twos, places, MPI_INT, ring)
    FORMS(Neighbor_alltoall, Ineighbor_alltoall, sent, 1, ends, got, 2, MPI_INT, ring)
    FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, sent, twos, places, MPI_INT, got, twos, places, MPI_INT, ring)
    FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, sent, twos, (MPI_Aint[]){8, 40}, types, got, twos,
          (MPI_Aint[]){20, 0}, types, ring)

    MPI_Comm_split(WORLD, is_root, 0, &half), MPI_Intercomm_create(half, 0, WORLD, !is_root, 3, &inter);
    FORMS(Allgather, Iallgather, sent, 2, MPI_INT, got, 2, MPI_INT, inter)
    FORMS(Bcast, Ibcast, got, 2, MPI_INT, is_root ? 0 : rank ? MPI_PROC_NULL : MPI_ROOT, inter)
    MPI_Comm_free(&inter), MPI_Comm_free(&half), MPI_Comm_free(&ring), MPI_Type_free(&ends);
}
