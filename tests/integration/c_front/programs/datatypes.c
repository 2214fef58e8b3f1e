#include "common.h"

static int values[64];

/* Shows how it was made and what it selects, and frees it. */
static void describe(MPI_Datatype datatype) {
    MPI_Count lengths[4], large[32], bounds[4];
    MPI_Aint addresses[32], plain_bounds[4];
    MPI_Datatype parts[4];
    int integers[32], combiner, packed[64];
    Count bytes, position = 0;
    MPI_Type_get_envelope_c(datatype, lengths, lengths + 1, lengths + 2, lengths + 3, &combiner), SHOW(combiner);
    MPI_Type_get_contents_c(datatype, 32, 32, 32, 4, integers, addresses, large, parts);
    SHOW_ALL(integers, lengths[0]);
    SHOW_ALL(addresses, lengths[1]);
    SHOW_ALL(large, lengths[2]);
    SHOW_ALL(parts, lengths[3]);
    MPI_Type_get_extent_c(datatype, bounds, bounds + 1), MPI_Type_get_true_extent_c(datatype, bounds + 2, bounds + 3);
    SHOW_ALL(bounds, 4);
    MPI_Type_get_extent_x(datatype, bounds, bounds + 1), MPI_Type_get_true_extent_x(datatype, bounds + 2, bounds + 3);
    MPI_Type_get_extent(datatype, plain_bounds, plain_bounds + 1);
    MPI_Type_get_true_extent(datatype, plain_bounds + 2, plain_bounds + 3);
    SHOW(memcmp(bounds, plain_bounds, sizeof bounds));
    MPI_Type_commit(&datatype), C(MPI_Type_size)(datatype, &bytes), SHOW(bytes);
    C(MPI_Pack)(values + 8, 1, datatype, packed, sizeof packed, &position, WORLD);
    SHOW_ALL(packed, position / 4);
    MPI_Type_free(&datatype), SHOW(datatype == MPI_DATATYPE_NULL);
}

static void constructors(void) {
    Count lengths[] = {2, 1, 3}, places[] = {5, -2, 9};
#ifdef LARGE
    MPI_Count bytes[] = {16, -4, 40};
#else
    MPI_Aint bytes[] = {16, -4, 40};
#endif
    MPI_Datatype made;
    C(MPI_Type_contiguous)(3, MPI_INT, &made), describe(made);
    C(MPI_Type_vector)(3, 2, -3, MPI_INT, &made), describe(made);
    C(MPI_Type_create_hvector)(2, 2, 20, MPI_INT, &made), describe(made);
    C(MPI_Type_indexed)(3, lengths, places, MPI_INT, &made), describe(made);
    C(MPI_Type_create_hindexed)(3, lengths, bytes, MPI_INT, &made), describe(made);
    C(MPI_Type_create_indexed_block)(3, 2, places, MPI_INT, &made), describe(made);
    C(MPI_Type_create_hindexed_block)(2, 1, bytes, MPI_INT, &made), describe(made);
    C(MPI_Type_create_struct)(3, lengths, bytes, (MPI_Datatype[]){MPI_INT, MPI_FLOAT, MPI_UNSIGNED}, &made),
        describe(made);
    C(MPI_Type_create_subarray)(2, (Count[]){4, 5}, lengths, (Count[]){1, 3}, MPI_ORDER_FORTRAN, MPI_INT, &made);
    describe(made);
    C(MPI_Type_create_darray)(3, rank, 2, (Count[]){6, 4}, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE},
                              (int[]){1, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){3, 1}, MPI_ORDER_C, MPI_INT, &made);
    describe(made);
    C(MPI_Type_create_resized)(MPI_INT, -4, 24, &made), describe(made);
    MPI_Type_dup(MPI_INT, &made), describe(made);
    MPI_Type_hvector(2, 1, 12, MPI_INT, &made), describe(made);
    MPI_Type_hindexed(1, (int[]){2}, (MPI_Aint[]){8}, MPI_INT, &made), describe(made);
    MPI_Type_struct(1, (int[]){2}, (MPI_Aint[]){8}, (MPI_Datatype[]){MPI_INT}, &made), describe(made);
}

/* A part that decoding returns is the program's to free, and the original outlives that. */
static void references(void) {
    MPI_Datatype inner, outer, part;
    MPI_Aint bounds[3], none;
    MPI_Count bytes;
    int lengths[4], integers[3];
    MPI_Type_contiguous(5, MPI_SHORT, &inner), MPI_Type_vector(2, 1, 4, inner, &outer);
    MPI_Type_get_envelope(outer, lengths, lengths + 1, lengths + 2, lengths + 3);
    SHOW_ALL(lengths, 4);
    FOR(again, 2) MPI_Type_get_contents(outer, 3, 0, 1, integers, &none, &part), MPI_Type_free(&part);
    MPI_Type_extent(inner, bounds), MPI_Type_lb(inner, bounds + 1), MPI_Type_ub(inner, bounds + 2),
        MPI_Type_free(&inner);
    SHOW_ALL(bounds, 3);
    MPI_Type_get_contents(outer, 3, 0, 1, integers, &none, &part), MPI_Type_size_x(part, &bytes), SHOW(bytes);
    MPI_Type_free(&part), MPI_Type_free(&outer);
    MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &outer), MPI_Type_size(outer, lengths), SHOW(lengths[0] == MPI_UNDEFINED);
    MPI_Type_free(&outer);
}

static void addresses(void) {
    int number = rank;
    double real = rank + 0.5, *block;
    MPI_Aint places[2];
    MPI_Datatype both;
    MPI_Get_address(&number, places), MPI_Address(&real, places + 1);
    SHOW(MPI_Aint_diff(MPI_Aint_add(places[0], 12), places[0]));
    MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &both),
        MPI_Type_commit(&both);
    MPI_Bcast(MPI_BOTTOM, 1, both, 2, WORLD), SHOW(number), SHOW(10 * real), MPI_Type_free(&both);
    MPI_Alloc_mem(800, MPI_INFO_NULL, &block), block[99] = 4, SHOW(block[99]), MPI_Free_mem(block);
}

static void packing(void) {
    char packed[64], name[MPI_MAX_OBJECT_NAME];
    int back[4], length;
    Count position = 4, bytes;
#ifdef LARGE
    MPI_Count far = 0, far_bytes;
#else
    MPI_Aint far = 0, far_bytes;
#endif
    MPI_Datatype found;
    C(MPI_Pack_size)(4, MPI_INT, WORLD, &bytes), SHOW(bytes);
    C(MPI_Pack)(values, 4, MPI_INT, packed, sizeof packed, &position, WORLD), SHOW(position), position = 8;
    C(MPI_Unpack)(packed, sizeof packed, &position, back, 2, MPI_INT, WORLD), SHOW(position);
    SHOW_ALL(back, 2);
    C(MPI_Pack_external_size)("external32", 3, MPI_INT, &far_bytes), SHOW(far_bytes);
    C(MPI_Pack_external)("external32", values, 3, MPI_INT, packed, sizeof packed, &far);
    SHOW_ALL(packed, far);
    far = 4, C(MPI_Unpack_external)("external32", packed, sizeof packed, &far, back, 2, MPI_INT);
    SHOW_ALL(back, 2);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &found), MPI_Type_size(found, back), SHOW(back[0]);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &found), SHOW(found == MPI_DOUBLE_INT);
    MPI_Type_get_name(found, name, &length), SHOW_TEXT(name), SHOW(length);
    MPI_Type_dup(found, &found), MPI_Type_set_name(found, "pair"), MPI_Type_get_name(found, name, &length);
    SHOW_TEXT(name), SHOW(MPI_Type_f2c(MPI_Type_c2f(found)) == found), MPI_Type_free(&found);
}

static void exercise(void) {
    FOR(i, 64) values[i] = i + rank;
    constructors(), references(), addresses(), packing();
}
