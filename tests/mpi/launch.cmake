# Finds MPI for the project's own tests and examples, and runs them on this machine alone.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

# ompsplit_mpi_test(<name> <ranks> <program> [<argument>...])
# The variables are Open MPI's: any user, more ranks than cores, and shared memory only.
function(ompsplit_mpi_test name ranks program)
  ompsplit_silent_test(${name} "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                       $<TARGET_FILE:${program}> ${ARGN})
  set_property(TEST ${name} PROPERTY ENVIRONMENT
               OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
               OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
               OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_plm=isolated
               OMPI_MCA_btl_vader_single_copy_mechanism=none OMP_WAIT_POLICY=passive)
endfunction()
