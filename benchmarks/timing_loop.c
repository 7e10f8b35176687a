/* The yardstick of timing.py: a float sum all_reduce, timed by a plain C loop with the method of docs/timing.md. */
#include <mpi.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int ascending(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) - (*(const double*)left < *(const double*)right);
}

/* The median, over the samples, of the slowest rank's microseconds per call. A batch of 1 is an isolated call. */
double plain_loop(int count, int batch, int samples) {
  int ranks;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  /* Buffers lie as rankproof's do: on a 256-byte boundary, with a guard on either side. */
  const size_t guard = 64, stride = (count + guard - 1) / guard * guard + 2 * guard;
  const size_t bytes = 2 * batch * stride * sizeof(float);
  float* room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (bytes >= 4 << 20) madvise(room, bytes, MADV_HUGEPAGE);
  double* times = malloc(samples * sizeof *times);

  for (int sample = -2; sample < samples; ++sample) {
    const float value = sample + 3;
    for (int call = 0; call < batch; ++call) {
      float *send = room + guard + 2 * call * stride, *recv = send + stride;
      for (int index = 0; index < count; ++index) recv[index] = -value;
      for (int index = 0; index < count; ++index) send[index] = value;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    const double started = now_us();
    for (int call = 0; call < batch; ++call) {
      float* send = room + guard + 2 * call * stride;
      MPI_Allreduce(send, send + stride, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
    const double ended = now_us();
    if (sample >= 0) times[sample] = (ended - started) / batch;
    int wrong = 0;
    for (int call = 0; call < batch; ++call) {
      const float *send = room + guard + 2 * call * stride, *recv = send + stride;
      for (int index = 0; index < count; ++index) wrong |= recv[index] != value * ranks;
      for (int index = 0; index < count; ++index) wrong |= send[index] != value;
    }
    if (wrong) MPI_Abort(MPI_COMM_WORLD, 1);
  }

  MPI_Allreduce(MPI_IN_PLACE, times, samples, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  qsort(times, samples, sizeof *times, ascending);
  const double median = times[samples / 2];
  free(times);
  munmap(room, bytes);
  return median;
}
