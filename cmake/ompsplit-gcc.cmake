# GCC's offload flags.

# -ffp-contract=off does not reach the driver, which compiles the PTX. A script marks each multiply.
function(_ompsplit_exact_ptx out)
  _ompsplit_ask(assembler -print-file-name=accel/nvptx-none/as)
  set(folder "${CMAKE_BINARY_DIR}/ompsplit-ptx")
  _ompsplit_write_script(ompsplit-ptx-assembler.in "${folder}/as")
  _ompsplit_append(link "-foffload-options=nvptx-none=-B'${folder}/'")
  set(${out} "${link}" PARENT_SCOPE)
endfunction()

function(_ompsplit_gcc_flags out link_out images)
  foreach(image IN LISTS images)
    if(NOT image MATCHES "^sm_")
      _ompsplit_stop("with GCC only NVIDIA GPUs are supported, not '${image}'. Remove it from ARCHS, "
                     "or configure a new build folder with CXX=clang++-22.")
    endif()
  endforeach()
  if(arg_GFX803_CODE_OBJECT_V4 OR arg_GFX906_LIMIT_UNROLL OR arg_GFX906_MAX_ILP)
    _ompsplit_stop("the GFX options need Clang. Configure a new build folder with CXX=clang++-22.")
  endif()

  set(flags "-fopenmp -foffload=disable")
  set(link "")
  if(images)
    # GCC emits one PTX image, which the driver compiles for that GPU or any later one.
    list(SORT images COMPARE NATURAL)
    list(GET images 0 oldest)
    string(REGEX MATCH "[0-9]+" oldest "${oldest}")
    set(isa 35)
    foreach(known 53 70 75 80)
      if(known LESS_EQUAL oldest)
        set(isa ${known})
      endif()
    endforeach()
    # Without --no-verify, a recent ptxas on PATH refuses the older targets.
    string(JOIN " " flags -fopenmp -foffload=nvptx-none -fcf-protection=none -fno-stack-protector
           -foffload-options=nvptx-none=-misa=sm_${isa} -foffload-options=nvptx-none=-Wa,--no-verify
           -foffload-options=-latomic -foffload-options=-lm)
    # This pass crashes on a function that returns a small struct, which NVIDIA does in memory.
    set(link -foffload-options=nvptx-none=-fdisable-tree-nrv)
    if(NOT arg_FP_CONTRACT)
      _ompsplit_exact_ptx(link)
    endif()
  endif()
  set(${out} "${flags}" PARENT_SCOPE)
  set(${link_out} "${link}" PARENT_SCOPE)
endfunction()
