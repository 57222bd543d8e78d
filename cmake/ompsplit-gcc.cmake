# GCC's offload flags.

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
  endif()
  set(${out} "${flags}" PARENT_SCOPE)
  set(${link_out} "" PARENT_SCOPE)
endfunction()
