#!/bin/sh
# ci/mpirun.sh RANKS PROGRAM [ARGUMENT...]
# Runs an Open MPI job on this machine alone, with a time limit. It works as root, in a container
# without ssh or ptrace, and on fewer cores than ranks.
ranks=$1
shift
exec timeout --kill-after=10 "${MPI_TIME_LIMIT:-120}" mpirun -np "$ranks" \
    --allow-run-as-root --oversubscribe --bind-to none \
    --mca plm isolated --mca pml ob1 --mca btl self,vader \
    --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo \
    --mca mpi_yield_when_idle 1 "$@"
