/* Each rank prints its node, its job, and the sum of all ranks. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    const char *cluster = getenv("SLURM_CLUSTER_NAME"),
               *node = getenv(cluster ? "SLURMD_NODENAME" : "RESV_NODE");
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(host, &(int){0});
    printf("rank %d of %d on %s, in job %s of %s: the sum is %d\n", rank, size, node ? node : host,
           getenv(cluster ? "SLURM_JOB_ID" : "PBS_JOBID"), cluster ? cluster : "PBS", sum);
    return MPI_Finalize();
}
