/* libmpi.so.12. Each entry point hands its name and its arguments to the dispatcher.
 *
 * It uses no symbol of Python's, so that a program without Python gets as far as being told so.
 *
 * Every entry point takes MOST_WORDS words, whatever its prototype. On x86-64 and AArch64 that only reads registers and
 * stack that the caller did not fill, and the dispatcher looks at no more words than the prototype has, nor at the
 * upper half of an `int`.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "libmpi.h"

static long refuse(EntryPoint *entry, long *words) {
    fprintf(stderr,
            "tagwire: %s was called in a process that is not a Python rank. tagwire's libmpi works only inside Python: "
            "build the code as a shared library and load it from a Python program, or run it with MPICH's mpiexec.\n",
            entry->name);
    fflush(NULL);
    _exit(1);
}

Dispatch tagwire_dispatch = refuse;

#define PARAMETERS                                                                                                     \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l, long m
#define DEFINE(type, symbol)                                                                                           \
    type symbol(PARAMETERS) {                                                                                          \
        static EntryPoint entry = {#symbol, NULL};                                                                     \
        long words[MOST_WORDS] = {a, b, c, d, e, f, g, h, i, j, k, l, m}, word = tagwire_dispatch(&entry, words);      \
        type result;                                                                                                   \
        memcpy(&result, &word, sizeof result);                                                                         \
        return result;                                                                                                 \
    }
#define PROFILED(type, symbol) DEFINE(type, symbol) type P##symbol(PARAMETERS) __attribute__((alias(#symbol)));

#include "entry_points.h" /* The build writes it from table.py. */

/* The first two have the values that the mpi4py front gives them. MPICH's Fortran library fills in the statuses. */
int *const MPI_UNWEIGHTED = (int *)2, *const MPI_WEIGHTS_EMPTY = (int *)3;
int MPIR_F08_MPI_STATUS_IGNORE_OBJ[5], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
int *MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ,
    *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
int *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
int MPIR_fortran_true = 1, MPIR_fortran_false = 0;
void *const MPI_T_PVAR_ALL_HANDLES = (void *)-1;
