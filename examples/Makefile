# `-g` lets `sluice check` name the lines of a mistake.
CFLAGS = -O2 -g -Wall -Wextra
CXXFLAGS = $(CFLAGS) -std=c++17
LDLIBS = -lOpenCL

all: pipeline mandelbrot raytracer search merge_sort

pipeline: LDLIBS += -pthread
mandelbrot raytracer: LDLIBS += -lpng

%: %.c common.h
	$(CC) $(CFLAGS) $< -o $@ $(LDLIBS)

%: %.cpp
	$(CXX) $(CXXFLAGS) $< -o $@ $(LDLIBS)
