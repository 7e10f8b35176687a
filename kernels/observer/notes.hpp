// The observer is preloaded into a suite's command, and tells rankproof.worker.command what each process has loaded.
// It acts only when MPI starts, and when a process ends or starts another, so it costs a timed call nothing.
#pragma once

#define RP_EXPORT extern "C" __attribute__((visibility("default")))

namespace observer {

// Holds the inode of the pipe that takes the notes, a colon, and a path to it.
constexpr char kPipeVariable[] = "RANKPROOF_NOTES";

// The setting of kPipeVariable that this process began with, as NAME=VALUE; empty if none.
const char* pipe_setting();

const char* own_file();

// The first definition that is not ours, even in a library that was opened privately, as Python opens its modules.
void* find_symbol(const char* name);

// `world` is the size of MPI_COMM_WORLD, or 0 if that is not known.
void send_note(const char* moment, int world);

}  // namespace observer
