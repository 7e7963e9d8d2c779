# cmake -B build -DCMAKE_PREFIX_PATH=DIR && cmake --build build
cmake_minimum_required(VERSION 3.13)
project(conv C)

find_package(isolane 0.1 REQUIRED)

add_executable(conv_shared conv.c)
target_link_libraries(conv_shared PRIVATE isolane::isolane m)

add_executable(conv_static conv.c)
target_link_libraries(conv_static PRIVATE isolane::isolane_static m)
