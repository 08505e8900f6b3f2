/* Heat diffusion along a ring, by explicit time steps with a halo exchange.
 *
 * Usage: heat1d CELLS STEPS   prints its result
 *        heat1d DECK          reads the cells of each rank and the steps from a file,
 *                             and writes its result to heat1d_<time>.txt
 *
 * It starts from one sine wave, which every step shrinks by a known factor,
 * so the result can be checked exactly on any number of ranks.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const double DIFFUSION = 0.25;
static const double TWO_PI = 6.283185307179586;

static long positive(const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    return *end == '\0' && number > 0 ? number : 0;
}

static void read_deck(const char *name, int ranks, long *cells, long *steps) {
    FILE *deck = fopen(name, "r");
    if (deck && fscanf(deck, " cells_per_rank = %ld steps = %ld", cells, steps) == 2)
        *cells *= ranks;
    if (deck)
        fclose(deck);
}

static FILE *open_result(void) {
    char name[64];
    snprintf(name, sizeof name, "heat1d_%ld.txt", (long)time(NULL));
    FILE *result = fopen(name, "w");
    if (!result) {
        perror(name);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return result;
}

/* u[0] and u[own + 1] hold the neighbours' edge cells. */
static void exchange_halos(double *u, long own, int rank, int ranks) {
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 0, &u[own + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[own], 1, MPI_DOUBLE, right, 1, &u[0], 1, MPI_DOUBLE, left, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    long cells = argc == 3 ? positive(argv[1]) : 0;
    long steps = argc == 3 ? positive(argv[2]) : 0;
    if (argc == 2)
        read_deck(argv[1], ranks, &cells, &steps);
    if (cells < ranks || steps <= 0) {
        if (rank == 0)
            fprintf(stderr, "usage: heat1d CELLS STEPS or heat1d DECK, with a cell for each rank\n");
        MPI_Finalize();
        return 2;
    }

    long first = cells * rank / ranks, own = cells * (rank + 1) / ranks - first;
    double *u = malloc((own + 2) * sizeof *u), *next = malloc((own + 2) * sizeof *next);
    if (!u || !next) {
        fprintf(stderr, "heat1d: no memory for %ld cells\n", own);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    double angle = TWO_PI / cells;
    for (long i = 0; i < own; i++)
        u[i + 1] = sin(angle * (first + i));

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (long step = 0; step < steps; step++) {
        exchange_halos(u, own, rank, ranks);
        for (long i = 1; i <= own; i++)
            next[i] = u[i] + DIFFUSION * (u[i - 1] - 2 * u[i] + u[i + 1]);
        double *old = u;
        u = next;
        next = old;
    }
    double seconds = MPI_Wtime() - start;

    double amplitude = pow(1 - 2 * DIFFUSION * (1 - cos(angle)), steps), error = 0;
    for (long i = 0; i < own; i++)
        error = fmax(error, fabs(u[i + 1] - amplitude * sin(angle * (first + i))));
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);

    if (rank == 0) {
        FILE *out = argc == 2 ? open_result() : stdout;
        fprintf(out, "ranks: %d\n", ranks);
        fprintf(out, "solve: %.6e s\n", seconds);
        fprintf(out, "rate: %.6e cells/s\n", (double)cells * steps / seconds);
        fprintf(out, "check: %s (error %.1e)\n", error < 1e-10 ? "passed" : "FAILED", error);
        fclose(out);
    }
    free(u);
    free(next);
    MPI_Finalize();
    return 0;
}
