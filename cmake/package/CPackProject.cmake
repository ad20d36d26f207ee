# Read by CPack as it packages. Only ingot_mpi.so links Open MPI, and mpirun brings that along, so the Debian package
# does not depend on it.
find_program(dpkg_shlibdeps dpkg-shlibdeps)
if(dpkg_shlibdeps)
  set(SHLIBDEPS_EXECUTABLE "${dpkg_shlibdeps}" -xlibopenmpi3 -xlibopenmpi3t64 -xlibopenmpi40)
endif()
