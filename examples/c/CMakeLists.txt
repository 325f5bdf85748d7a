cmake_minimum_required(VERSION 3.16)
project(tercet_examples C CXX Fortran)
find_package(Tercet 0.1 REQUIRED)

add_executable(batched_eigh batched_eigh.c)
target_link_libraries(batched_eigh Tercet::tercet m)

add_executable(silicon_bands silicon_bands.cpp)
target_compile_features(silicon_bands PRIVATE cxx_std_20)
target_link_libraries(silicon_bands Tercet::tercet)

add_executable(pressure pressure.f90)
target_link_libraries(pressure Tercet::fortran)
