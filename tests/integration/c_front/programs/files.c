#include "common.h"

static int sent[2], got[2], step;
static MPI_File file;
static MPI_Status status;
static MPI_Request request;

static void next(void) { sent[0] = 100 * rank + ++step, sent[1] = -step; }
static void wait(void) { MPI_Wait(&request, &status); }
static void show(void) {
    int items;
    MPI_Get_count(&status, MPI_INT, &items);
    long fields[] = {items, got[0], got[1]};
    SHOW_ALL(fields, 3);
}

#define EACH_WAY(verb, data, before, after)                                                                            \
    before, C(MPI_File_##verb)(file, data, 2, MPI_INT, &status), after;                                                \
    before, C(MPI_File_##verb##_all)(file, data, 2, MPI_INT, &status), after;                                          \
    before, C(MPI_File_i##verb)(file, data, 2, MPI_INT, &request), wait(), after;                                      \
    before, C(MPI_File_i##verb##_all)(file, data, 2, MPI_INT, &request), wait(), after;                                \
    before, C(MPI_File_##verb##_all_begin)(file, data, 2, MPI_INT), MPI_File_##verb##_all_end(file, data, &status),    \
        after;                                                                                                         \
    before, C(MPI_File_##verb##_at)(file, 10, data, 2, MPI_INT, &status), after;                                       \
    before, C(MPI_File_##verb##_at_all)(file, 12, data, 2, MPI_INT, &status), after;                                   \
    before, C(MPI_File_i##verb##_at)(file, 14, data, 2, MPI_INT, &request), wait(), after;                             \
    before, C(MPI_File_i##verb##_at_all)(file, 16, data, 2, MPI_INT, &request), wait(), after;                         \
    before, C(MPI_File_##verb##_at_all_begin)(file, 18, data, 2, MPI_INT);                                             \
    MPI_File_##verb##_at_all_end(file, data, &status), after;

#define SHARED_WAYS(verb, data, before, after)                                                                         \
    before, C(MPI_File_##verb##_ordered)(file, data, 2, MPI_INT, &status), after;                                      \
    before, C(MPI_File_##verb##_ordered_begin)(file, data, 2, MPI_INT),                                                \
        MPI_File_##verb##_ordered_end(file, data, &status), after;                                                     \
    MPI_Barrier(WORLD);                                                                                                \
    if (rank == 1) before, C(MPI_File_##verb##_shared)(file, data, 2, MPI_INT, &status), after;                        \
    if (rank == 1) before, C(MPI_File_i##verb##_shared)(file, data, 2, MPI_INT, &request), wait(), after;              \
    MPI_Barrier(WORLD);

static void settle(void) { MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file); }
static void react(MPI_File *which, int *code, ...) { SHOW(*which == file), SHOW(class_of(*code)); }

static void exercise(void) {
    MPI_Datatype mine, etype, filetype;
    MPI_Offset offset;
    MPI_Errhandler handler;
    MPI_Group group;
    MPI_Info info;
    char name[MPI_MAX_DATAREP_STRING];
    int number;
#ifdef LARGE
    MPI_Count extent;
#else
    MPI_Aint extent;
#endif
    SHOW(class_of(MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)));
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    SHOW(MPI_File_f2c(MPI_File_c2f(file)) == file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_Type_create_resized(MPI_INT, 0, 4 * size, &mine), MPI_Type_commit(&mine);
    MPI_File_set_view(file, 4 * rank, MPI_INT, mine, "native", MPI_INFO_NULL), MPI_Type_free(&mine);
    EACH_WAY(write, sent, next(), 0)
    settle(), MPI_File_get_position(file, &offset), SHOW(offset), MPI_File_get_byte_offset(file, 3, &offset),
        SHOW(offset);
    MPI_File_seek(file, 0, MPI_SEEK_SET);
    EACH_WAY(read, got, 0, show())
    MPI_File_get_view(file, &offset, &etype, &filetype, name), SHOW(offset), SHOW(etype == MPI_INT), SHOW_TEXT(name);
    C(MPI_File_get_type_extent)(file, filetype, &extent), SHOW(extent), MPI_Type_free(&filetype);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    SHARED_WAYS(write, sent, next(), 0)
    settle(), MPI_File_get_position_shared(file, &offset), SHOW(offset), MPI_Barrier(WORLD);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    SHARED_WAYS(read, got, 0, show())
    MPI_File_set_size(file, 5L << 30), MPI_File_get_size(file, &offset), SHOW(offset), MPI_Barrier(WORLD);
    MPI_File_set_size(file, 8), MPI_File_preallocate(file, 64), MPI_File_get_size(file, &offset), SHOW(offset);
    MPI_File_get_amode(file, &number), SHOW(number);
    MPI_File_set_atomicity(file, 1), MPI_File_get_atomicity(file, &number), SHOW(number);
    MPI_File_get_group(file, &group), MPI_Group_size(group, &number), SHOW(number), MPI_Group_free(&group);
    MPI_File_get_info(file, &info), MPI_File_set_info(file, info), MPI_Info_free(&info);
    MPI_File_create_errhandler(react, &handler), MPI_File_set_errhandler(file, handler), MPI_Errhandler_free(&handler);
    MPI_File_seek(file, -5, MPI_SEEK_SET), MPI_File_call_errhandler(file, MPI_ERR_IO);
    MPI_File_close(&file), SHOW(file == MPI_FILE_NULL), MPI_Barrier(WORLD);
    if (rank == 0) SHOW(MPI_File_delete("data", MPI_INFO_NULL));
}
