/* An MPI job whose ranks take a stride from a file. A huge one sends a rank outside its array. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static double cells[64];

int main(int argc, char **argv) {
    int rank, size;
    long stride;
    char host[64];
    FILE *input = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!input || fscanf(input, "%ld", &stride) != 1) return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    gethostname(host, sizeof host);
    printf("rank %d of %d on %s\n", rank, size, host);
    for (int step = 0; step < 6; step++) {
        double mine = cells[step > 2 ? step * stride : step], sum;
        MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        printf("step %d/6\n", step + 1);
    }
    /* Between nodes, MPICH over UCX's TCP can wait in MPI_Finalize for a peer that no longer polls. srun does without. */
    if (getenv("SLURM_PROCID")) {
        MPI_Barrier(MPI_COMM_WORLD);
        return sleep(2);
    }
    MPI_Finalize();
    return 0;
}
