// All of ompsplit, and `mpi::cluster`, which spreads calls over the ranks of an MPI job.
#pragma once

#include <ompsplit/mpi/cluster.hpp>
#include <ompsplit/mpi/runner.hpp>
#include <ompsplit/ompsplit.hpp>
