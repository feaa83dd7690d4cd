// Package random holds the seeded random test of sow's first promise: whatever people and agents
// do on either side, between commands and during them, no work is lost and no secret leaves.
//
// Its oracle knows only the unique tags that each side wrote. SOW_RANDOM_RUNS sets the number
// of runs, and SOW_RANDOM_SEED the first seed. A run that fails prints its seed and all its steps.
//
//	SOW_RANDOM_RUNS=5000 go test -timeout 30m ./internal/test/e2e/random
package random
