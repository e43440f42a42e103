// Rank 1 waits for a user event that nothing sets, and the others wait for rank 1.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <mpi.h>

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
  cl_event never = clCreateUserEvent(context, NULL);
  if (rank == 1)
    clWaitForEvents(1, &never);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
