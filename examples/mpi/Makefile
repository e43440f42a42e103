CC = mpicc
CFLAGS = -O2 -g -Wall -Wextra
LDLIBS = -lOpenCL

life: life.c ../common.h
	$(CC) $(CFLAGS) $< -o $@ $(LDLIBS)
