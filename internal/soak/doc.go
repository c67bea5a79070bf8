// Package soak kills, starves and races the provider, and checks that no work
// is lost and that the next run finishes the job.
//
// By default it runs a quick slice with a fixed seed. These variables change that:
//
//	SANDBOX_SOAK=full     everything, with a random seed (`make soak`)
//	SANDBOX_SOAK_SEED=N   the seed, which every run prints
//	SANDBOX_SOAK_COUNT=N  how many trials, rounds or uses each test makes
//
// A trial's choices follow from the seed and its name alone, so -run repeats one.
// What a process had got to when it was hit still depends on the machine.
package soak
