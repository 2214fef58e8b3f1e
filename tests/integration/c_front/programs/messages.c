#include "common.h"

static int sent[4], got[4], flag, place, count, places[4];
static MPI_Request requests[4];
static MPI_Status status, statuses[4];

static void show_message(MPI_Status *status) {
    Count items;
    C(MPI_Get_count)(status, MPI_INT, &items);
    long fields[] = {status->MPI_SOURCE, status->MPI_TAG, items, got[0], got[1], got[2]};
    SHOW_ALL(fields, 6);
    memset(got, 0, sizeof got);
}

static void expect(int tag) {
    C(MPI_Irecv)(got, 4, MPI_INT, before, tag, WORLD, &requests[0]);
    MPI_Barrier(WORLD);
}

static void finish(void) {
    MPI_Waitall(2, requests, statuses);
    show_message(statuses);
    SHOW(requests[0] == MPI_REQUEST_NULL);
}

#define MODE(tag, blocking, started, persistent)                                                                       \
    expect(tag), C(blocking)(sent, 2, MPI_INT, after, tag, WORLD), requests[1] = MPI_REQUEST_NULL, finish();           \
    expect(tag), C(started)(sent, 3, MPI_INT, after, tag, WORLD, &requests[1]), finish();                              \
    C(persistent)(sent, 1, MPI_INT, after, tag, WORLD, &requests[1]);                                                  \
    FOR(again, 2) expect(tag), MPI_Start(&requests[1]), finish();                                                      \
    MPI_Request_free(&requests[1]);

static void modes(void) {
    static char room[4096];
    void *detached;
    Count bytes;
    C(MPI_Buffer_attach)(room, sizeof room);
    MODE(1, MPI_Send, MPI_Isend, MPI_Send_init)
    MODE(2, MPI_Bsend, MPI_Ibsend, MPI_Bsend_init)
    MODE(3, MPI_Ssend, MPI_Issend, MPI_Ssend_init)
    MODE(4, MPI_Rsend, MPI_Irsend, MPI_Rsend_init)
    MPI_Buffer_flush(), MPI_Buffer_iflush(requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    C(MPI_Buffer_detach)(&detached, &bytes);
    SHOW(detached == room && bytes == sizeof room);
    C(MPI_Comm_attach_buffer)(WORLD, room, 1000);
    MPI_Comm_flush_buffer(WORLD), MPI_Comm_iflush_buffer(WORLD, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    C(MPI_Comm_detach_buffer)(WORLD, &detached, &bytes);
    SHOW(bytes);
}

static void exchanges(void) {
    status.MPI_ERROR = 77;
    C(MPI_Sendrecv)(sent, 3, MPI_INT, after, 5, got, 4, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &status),
        show_message(&status);
    SHOW(status.MPI_ERROR);
    got[0] = rank, C(MPI_Sendrecv_replace)(got, 1, MPI_INT, after, 6, before, 6, WORLD, &status), show_message(&status);
    C(MPI_Isendrecv)(sent, 2, MPI_INT, after, 7, got, 2, MPI_INT, before, 7, WORLD, requests),
        MPI_Wait(requests, &status);
    C(MPI_Isendrecv_replace)(got, 2, MPI_INT, after, 8, before, 8, WORLD, requests), MPI_Wait(requests, &status);
    SHOW_ALL(got, 2);
    C(MPI_Recv)(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status), show_message(&status);
    C(MPI_Sendrecv)(NULL, 0, MPI_INT, after, 9, NULL, 0, MPI_INT, before, 9, WORLD, &status), show_message(&status);
}

static void probes(void) {
    MPI_Message message;
    FOR(tag, 3) C(MPI_Send)(sent, tag + 1, MPI_INT, after, 20 + tag, WORLD);
    MPI_Probe(before, 20, WORLD, &status), show_message(&status);
    MPI_Iprobe(before, 99, WORLD, &flag, MPI_STATUS_IGNORE), SHOW(flag);
    MPI_Mprobe(before, 21, WORLD, &message, &status), C(MPI_Mrecv)(got, 4, MPI_INT, &message, &status);
    show_message(&status), SHOW(message == MPI_MESSAGE_NULL);
    do MPI_Improbe(before, 22, WORLD, &flag, &message, &status);
    while (!flag);
    C(MPI_Imrecv)(got, 4, MPI_INT, &message, requests), MPI_Wait(requests, &status), show_message(&status);
    C(MPI_Recv)(got, 4, MPI_INT, before, 20, WORLD, &status), show_message(&status);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status), SHOW(message == MPI_MESSAGE_NO_PROC);
    C(MPI_Mrecv)(got, 4, MPI_INT, &message, &status), SHOW(message == MPI_MESSAGE_NULL);
}

static void post(void) {
    requests[0] = requests[2] = MPI_REQUEST_NULL;
    C(MPI_Irecv)(got, 4, MPI_INT, before, 30, WORLD, &requests[1]);
    C(MPI_Send)(sent, 2, MPI_INT, after, 30, WORLD);
    flag = count = 0;
}

static void completion(void) {
    post(), MPI_Waitany(3, requests, &place, &status), SHOW(place), show_message(&status);
    MPI_Waitany(3, requests, &place, &status), SHOW(place == MPI_UNDEFINED);
    post(), MPI_Waitsome(3, requests, &count, places, statuses), SHOW_ALL(places, count), show_message(statuses);
    MPI_Waitsome(3, requests, &count, places, MPI_STATUSES_IGNORE), SHOW(count == MPI_UNDEFINED);
    for (post(); !flag;) MPI_Test(&requests[1], &flag, &status);
    for (post(); !flag;) MPI_Testall(3, requests, &flag, statuses);
    show_message(&statuses[1]);
    for (post(); !flag;) MPI_Testany(3, requests, &place, &flag, &status);
    for (post(); !count;) MPI_Testsome(3, requests, &count, places, statuses);
    SHOW(place), SHOW_ALL(places, count);
    for (post(); !flag;) MPI_Request_get_status(requests[1], &flag, &status);
    MPI_Request_get_status_all(3, requests, &flag, statuses), SHOW(flag);
    MPI_Request_get_status_any(3, requests, &place, &flag, &status), SHOW(place);
    MPI_Request_get_status_some(3, requests, &count, places, statuses), SHOW_ALL(places, count);
    SHOW(MPIX_Request_is_complete(requests[1]));
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
    C(MPI_Irecv)(got, 1, MPI_INT, before, 31, WORLD, requests), MPI_Cancel(requests), MPI_Wait(requests, &status);
    MPI_Test_cancelled(&status, &flag), SHOW(flag);
    C(MPI_Recv_init)(got, 4, MPI_INT, before, 32, WORLD, requests);
    C(MPI_Send_init)(sent, 3, MPI_INT, after, 32, WORLD, &requests[1]);
    MPI_Startall(2, requests), finish(), MPI_Request_free(requests), MPI_Request_free(&requests[1]);
}

static void partitions(void) {
    MPI_Psend_init(sent, 4, 1, MPI_INT, after, 40, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Precv_init(got, 2, 2, MPI_INT, before, 40, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Startall(2, requests);
    MPI_Pready(3, requests[1]), MPI_Pready_range(0, 1, requests[1]), MPI_Pready_list(1, (int[]){2}, requests[1]);
    for (flag = 0; !flag;) MPI_Parrived(requests[0], 1, &flag);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), SHOW_ALL(got, 4);
    MPI_Request_free(requests), MPI_Request_free(&requests[1]);
}

static int query(void *state, MPI_Status *status) {
    MPI_Status_set_source(status, 2), MPI_Status_set_tag(status, *(int *)state), MPI_Status_set_cancelled(status, 0);
    return C(MPI_Status_set_elements)(status, MPI_INT, 3);
}
static int release(void *state) { return ++*(int *)state, MPI_SUCCESS; }
static int cancel(void *state, int is_complete) { return *(int *)state += 10 + is_complete, MPI_SUCCESS; }

static void generalized(void) {
    int state = 50;
    MPI_Grequest_start(query, release, cancel, &state, requests);
    MPI_Test(requests, &flag, &status), SHOW(flag);
    MPI_Cancel(requests), MPI_Grequest_complete(requests[0]), MPI_Wait(requests, &status), show_message(&status);
    SHOW(state);
}

static void status_fields(void) {
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    MPI_F08_status modern;
    MPI_Count elements;
    Count items;
    MPI_Status_set_elements_x(&status, MPI_SHORT, 3L << 31), MPI_Status_set_error(&status, 9);
    MPI_Status_c2f(&status, fortran), MPI_Status_f2f08(fortran, &modern), MPI_Status_f082c(&modern, statuses);
    MPI_Status_c2f08(statuses, &modern), MPI_Status_f082f(&modern, fortran), MPI_Status_f2c(fortran, &status);
    MPI_Get_elements_x(&status, MPI_SHORT, &elements), SHOW(elements);
    C(MPI_Get_elements)(&status, MPI_SHORT, &items), SHOW(items);
    MPI_Status_get_source(&status, got), MPI_Status_get_tag(&status, got + 1), MPI_Status_get_error(&status, got + 2);
    SHOW_ALL(got, 3);
}

static void failures(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    SHOW(class_of(C(MPI_Send)(sent, 1, MPI_INT, size, 0, WORLD)));
    SHOW(class_of(C(MPI_Send)(sent, -1, MPI_INT, 0, 0, WORLD)));
    SHOW(class_of(C(MPI_Send)(sent, 1, MPI_INT, 0, -5, WORLD)));
    SHOW(class_of(C(MPI_Send)(sent, 1, MPI_DATATYPE_NULL, 0, 0, WORLD)));
    SHOW(class_of(C(MPI_Send)(NULL, 1, MPI_INT, 0, 0, WORLD)));
    SHOW(class_of(C(MPI_Send)(sent, 1, MPI_INT, 0, 0, MPI_COMM_NULL)));
    SHOW(class_of(C(MPI_Send)(sent, 1, MPI_INT, 0, 0, MPI_INT)));
    SHOW(class_of(MPI_Comm_rank(WORLD, NULL)));
    SHOW(class_of(MPI_Wait((MPI_Request[]){WORLD}, &status)));
    FOR(tag, 3) C(MPI_Send)(sent, 4, MPI_INT, after, 60 + tag, WORLD);
    SHOW(class_of(C(MPI_Recv)(got, 1, MPI_INT, before, 60, WORLD, &status)));
    requests[0] = MPI_REQUEST_NULL;
    C(MPI_Irecv)(got, 1, MPI_INT, before, 61, WORLD, &requests[1]);
    SHOW(class_of(MPI_Waitany(2, requests, &place, &status))), SHOW(place), SHOW(requests[1] == MPI_REQUEST_NULL);
    C(MPI_Irecv)(got, 1, MPI_INT, before, 62, WORLD, &requests[1]);
    SHOW(class_of(MPI_Waitall(2, requests, statuses))), SHOW(class_of(statuses[1].MPI_ERROR));
}

static void exercise(void) {
    FOR(i, 4) sent[i] = 10 * rank + i + 1;
    modes(), exchanges(), probes(), completion(), partitions(), generalized(), status_fields(), failures();
}
