#include "common.h"

static int sent[4], got[4], *own;
static MPI_Win window;
static MPI_Request request;

static void show_window(void) {
    MPI_Win_fence(0, window);
    SHOW_ALL(own, 8);
    SHOW_ALL(got, 4);
    MPI_Win_fence(0, window);
}

static void accesses(void) {
    MPI_Datatype ends;
    MPI_Group all, source, target;
    int flag = 0;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends), MPI_Type_commit(&ends);
    FOR(i, 8) own[i] = rank;
    MPI_Win_fence(0, window);
    C(MPI_Put)(sent, 2, MPI_INT, after, 1, 1, ends, window), show_window();
    C(MPI_Get)(got, 1, ends, after, 1, 2, MPI_INT, window), show_window();
    C(MPI_Accumulate)(sent, 4, MPI_INT, 0, 4, 4, MPI_INT, MPI_SUM, window), show_window();
    C(MPI_Get_accumulate)(sent, 2, MPI_INT, got, 2, MPI_INT, after, 0, 2, MPI_INT, MPI_MAX, window), show_window();
    C(MPI_Get_accumulate)(NULL, 0, MPI_DATATYPE_NULL, got, 4, MPI_INT, after, 2, 4, MPI_INT, MPI_NO_OP, window),
        show_window();
    MPI_Fetch_and_op(sent, got, MPI_INT, after, 2, MPI_SUM, window), show_window();
    MPI_Fetch_and_op(NULL, got, MPI_INT, after, 7, MPI_NO_OP, window), show_window();
    MPI_Compare_and_swap(sent + 3, &after, got, MPI_INT, after, 6, window), show_window();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, after, 0, window);
    C(MPI_Rput)(sent, 4, MPI_INT, after, 0, 4, MPI_INT, window, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(after, window);
    C(MPI_Raccumulate)(sent, 1, MPI_INT, after, 0, 1, MPI_INT, MPI_PROD, window, &request),
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush_local(after, window), MPI_Win_unlock(after, window), MPI_Barrier(WORLD), MPI_Win_lock_all(0, window);
    C(MPI_Rget)(got, 2, MPI_INT, before, 0, 2, MPI_INT, window, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    C(MPI_Rget_accumulate)(sent, 2, MPI_INT, got + 2, 2, MPI_INT, after, 5, 2, MPI_INT, MPI_REPLACE, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Win_flush_local_all(window), MPI_Win_flush_all(window),
        MPI_Win_sync(window);
    MPI_Win_unlock_all(window), MPI_Barrier(WORLD);

    MPI_Win_get_group(window, &all), MPI_Group_incl(all, 1, &before, &source), MPI_Group_incl(all, 1, &after, &target);
    FOR(round, 2) {
        MPI_Win_post(source, 0, window), MPI_Win_start(target, 0, window);
        C(MPI_Put)(sent + round, 1, MPI_INT, after, 7 - round, 1, MPI_INT, window), MPI_Win_complete(window);
        if (round) MPI_Win_wait(window);
        while (!flag) MPI_Win_test(window, &flag);
    }
    show_window();
    MPI_Group_free(&all), MPI_Group_free(&source), MPI_Group_free(&target), MPI_Type_free(&ends);
    MPI_Win_free(&window), SHOW(window == MPI_WIN_NULL);
}

static void react(MPI_Win *which, int *code, ...) { SHOW(*which == window), SHOW(class_of(*code)); }

static void exercise(void) {
    static int memory[8];
    MPI_Aint bytes, mine, theirs;
    MPI_Errhandler handler;
    Displacement unit;
    char name[MPI_MAX_OBJECT_NAME];
    int *queried, length;
    FOR(i, 4) sent[i] = 10 * rank + i + 1;
    own = memory, C(MPI_Win_create)(own, 32, 4, MPI_INFO_NULL, WORLD, &window), accesses();
    C(MPI_Win_allocate)(32, 4, MPI_INFO_NULL, WORLD, &own, &window), accesses();

    C(MPI_Win_allocate_shared)(24, 4, MPI_INFO_NULL, MPI_COMM_SELF, &own, &window);
    C(MPI_Win_shared_query)(window, 0, &bytes, &unit, &queried), SHOW(bytes), SHOW(unit), SHOW(queried == own);
    MPI_Win_set_name(window, "shared"), MPI_Win_get_name(window, name, &length), SHOW_TEXT(name);
    MPI_Win_get_errhandler(window, &handler), SHOW(handler == MPI_ERRORS_ARE_FATAL), MPI_Errhandler_free(&handler);
    MPI_Win_create_errhandler(react, &handler), MPI_Win_set_errhandler(window, handler), MPI_Errhandler_free(&handler);
    MPI_Win_lock(MPI_LOCK_SHARED, 5, 0, window), MPI_Win_call_errhandler(window, MPI_ERR_OTHER), MPI_Win_free(&window);
    C(MPI_Win_create)(NULL, 0, 1, MPI_INFO_NULL, WORLD, &window), MPI_Win_free(&window);

    own = memory, MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window), MPI_Win_attach(window, own, 32);
    MPI_Get_address(own + 2, &mine),
        MPI_Sendrecv(&mine, 1, MPI_AINT, before, 0, &theirs, 1, MPI_AINT, after, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, window), C(MPI_Put)(sent, 4, MPI_INT, after, theirs, 4, MPI_INT, window), show_window();
    MPI_Win_detach(window, own), MPI_Win_attach(window, own, 32), MPI_Win_detach(window, own), MPI_Win_free(&window);
}
