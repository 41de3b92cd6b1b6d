"""What main.go does, with MPI_Allreduce under mpirun."""

import json
import statistics
import sys
import time

import numpy as np
from mpi4py import MPI

medians = {}
for size in map(int, sys.argv[1:]):
    values, times = np.zeros(size // 8), []
    for _ in range(min(max(200_000_000 // size, 7), 1000)):
        start = time.perf_counter()
        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, values)
        times.append(time.perf_counter() - start)
    medians[size] = statistics.median(times)
if MPI.COMM_WORLD.rank == 0:
    print(json.dumps(medians))
