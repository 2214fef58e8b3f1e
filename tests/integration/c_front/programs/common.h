/* Each program is a library with a `run`, which writes its results to a file for each rank. With LARGE, it uses the
 * large-count functions. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef LARGE
#define C(name) name##_c
typedef MPI_Count Count;
typedef MPI_Aint Displacement;
#else
#define C(name) name
typedef int Count;
typedef int Displacement;
#endif

#define WORLD MPI_COMM_WORLD
#define FOR(i, n) for (int i = 0; i < (n); i++)
#define SHOW(value) fprintf(out, "%d %s: %ld\n", __LINE__, #value, (long)(value))
#define SHOW_TEXT(text) fprintf(out, "%d %s: %s\n", __LINE__, #text, text)
#define SHOW_ALL(values, n)                                                                                            \
    ({                                                                                                                 \
        fprintf(out, "%d %s:", __LINE__, #values);                                                                     \
        FOR(shown, n) fprintf(out, " %ld", (long)(values)[shown]);                                                     \
        fprintf(out, "\n");                                                                                            \
    })

static FILE *out;
static int rank, size, before, after;

static int class_of(int code) {
    MPI_Error_class(code, &code);
    return code;
}

static void exercise(void);

void run(void) {
    char name[32];
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    before = (rank + size - 1) % size, after = (rank + 1) % size;
    sprintf(name, "rank%d.txt", rank);
    out = fopen(name, "w");
    setvbuf(out, NULL, _IOLBF, 0);
    SHOW(provided);
    exercise();
    MPI_Finalize();
    MPI_Finalized(&provided);
    SHOW(provided);
    fclose(out);
}
