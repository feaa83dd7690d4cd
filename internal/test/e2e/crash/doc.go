// Package crash tests that sow loses nothing when processes die, links break,
// disks fill up or state is damaged. It runs the built command, on Linux, with no hook in it.
//
// A quick sample runs by default. For the long run:
//
//	SOW_CRASH_RUNS=1000 go test -timeout 30m ./internal/test/e2e/crash
//
// SOW_CRASH_SEED draws another sample.
package crash
