// All of ompsplit except MPI, which is in <ompsplit/mpi.hpp>.
#pragma once

#include <ompsplit/algorithm/for_each.hpp>
#include <ompsplit/algorithm/minmax.hpp>
#include <ompsplit/algorithm/reduce.hpp>
#include <ompsplit/algorithm/split.hpp>
#include <ompsplit/algorithm/sum.hpp>
#include <ompsplit/data/array.hpp>
#include <ompsplit/data/declaration.hpp>
#include <ompsplit/device/pinned.hpp>
#include <ompsplit/pool/pool.hpp>
