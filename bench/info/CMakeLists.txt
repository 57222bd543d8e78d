# ompsplit-info, with images for the usual architectures and for an MI50 and a WX 3200.
ompsplit_program(ompsplit-info SOURCES main.cpp ARCHS ${OMPSPLIT_ARCHS} gfx803 gfx906)
