#pragma once

// Workers for a process that has no OpenMP library. One thread at a time may use them.
namespace levada::runtime::native::pool {

/// From OMP_NUM_THREADS, or else the processors that this thread may run on. OMP_THREAD_LIMIT caps
/// it.
int wanted_size();

/// Has each worker run `body`, which the caller does not.
void start(void (*body)(void*), void* data);
/// Runs the part of each worker that has not begun, since it is asleep or has no processor.
void stand_in();
/// Waits for the others.
void end();
/// Between those two, with the caller counted as number 0.
int size();
int thread_number();

/// Ends the workers, before their code is unloaded.
void stop();
/// For a forked child, which has none of them.
void forget();

}  // namespace levada::runtime::native::pool
