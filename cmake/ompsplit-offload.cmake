# Defines ompsplit_offload(), which gives a target its OpenMP offload flags.
function(ompsplit_offload target)
  target_compile_options(${target} PRIVATE -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -ffp-contract=off)
  target_link_options(${target} PRIVATE -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -Wl,-rpath,/usr/lib/llvm-22/lib)
endfunction()
