/* Over TCP, MPICH 4.0 hangs in MPI_Finalize if one rank gets through it while another is still in
 * an earlier call. So the ranks first meet at the launcher's barrier, which is no call of MPI's. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int MPI_Finalize(void)
{
    const char *descriptor = getenv("PMI_FD");
    int launcher = descriptor ? (int)strtol(descriptor, NULL, 10) : -1;
    dprintf(launcher, "cmd=barrier_in\n");
    for (char answer = 0; answer != '\n';)
        if (read(launcher, &answer, 1) != 1)
            return MPI_ERR_OTHER;
    return PMPI_Finalize();
}
