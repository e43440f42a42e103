// Part of a stand-in for NVIDIA's driver, for tests with no GPU: the failures that a test asks for.
//
// With STAND_IN_FAIL="cuName status N [M]", that function works N times, and then gives that status
// M times or until `is_mended` is set. The status ILLEGAL_ADDRESS is a *fault*, which is sticky:
// every later call gives it. The capitalised names that start with STAND_IN are environment
// variables. With STAND_IN_LIST set, each call is named on standard output.
//
// `is_capturing` pretends that the application is capturing a stream. A call that allocates or
// waits then fails and spoils the capture, unless its thread's capture mode is relaxed.

#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RELAXED = 2 };

// The error that has stopped the GPU, or 0.
atomic_int fault;
atomic_size_t is_mended;

// What a call gives instead of doing its work, if anything.
int refusal(const char *function) {
  const char *wish = getenv("STAND_IN_FAIL");
  size_t length = strlen(function);
  if (getenv("STAND_IN_LIST"))
    puts(function);
  if (!fault && !is_mended && wish && !strncmp(wish, function, length) && wish[length] == ' ') {
    static atomic_long calls;
    char *rest;
    int status = (int)strtol(wish + length, &rest, 10);
    long failures = calls++ - strtol(rest, &rest, 10), most = strtol(rest, NULL, 10);
    if (failures < 0 || (most && failures >= most))
      return SUCCESS;
    if (status != ILLEGAL_ADDRESS)
      return status;
    fault = status;
  }
  return fault;
}

atomic_size_t is_capturing, is_capture_spoiled;
static _Thread_local int capture_mode;

// Whether a call that a capture forbids must fail now.
int spoils_capture(void) {
  if (!is_capturing || capture_mode == RELAXED)
    return 0;
  is_capture_spoiled = 1;
  return 1;
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
  int former = capture_mode;
  capture_mode = *mode;
  *mode = former;
  return SUCCESS;
}

int cuGetErrorString(int status, const char **text) {
  *text = status == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : NULL;
  return SUCCESS;
}
